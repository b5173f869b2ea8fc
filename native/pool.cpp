#include "pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <thread>

namespace dragoman {
namespace {

constexpr auto kStayAwake = std::chrono::microseconds(1000);  // Longer than Python takes between steps or lines.
constexpr int kSpinsBeforeYield = 200;

// Spins, but soon offers the core to others: the awaited thread may be waiting for this very core.
template <class Condition>
void spin_until(const Condition& done) {
  for (int spins = 0; !done();) {
    if (spins == kSpinsBeforeYield) {
      std::this_thread::yield();
      continue;
    }
    ++spins;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
}

}  // namespace

void Barrier::wait(int members) {
  if (members == 1) return;
  const unsigned round = round_.load(std::memory_order_acquire);
  if (arrived_.fetch_add(1, std::memory_order_acq_rel) + 1 == members) {
    arrived_.store(0, std::memory_order_relaxed);
    round_.store(round + 1, std::memory_order_release);
  } else {
    spin_until([&] { return round_.load(std::memory_order_acquire) != round; });
  }
}

struct Pool::Thread {
  enum Call { kNone, kRunTasks, kHelp };

  alignas(kCacheLine) std::atomic<Call> call{kNone};
  const std::function<void(int)>* work = nullptr;  // With `member`, what kHelp asks for.
  int member = 0;
  std::mutex mutex;
  std::condition_variable called;

  void wake(Call reason) {
    {
      const std::lock_guard lock(mutex);
      call.store(reason, std::memory_order_release);
    }
    called.notify_one();
  }

  bool is_called() const { return call.load(std::memory_order_acquire) != kNone; }

  Call await() {
    const auto bedtime = std::chrono::steady_clock::now() + kStayAwake;
    spin_until([&] { return is_called() || std::chrono::steady_clock::now() > bedtime; });
    if (!is_called()) {
      std::unique_lock lock(mutex);
      called.wait(lock, [&] { return is_called(); });
    }
    return call.load(std::memory_order_relaxed);
  }
};

Pool& Pool::with_threads(int threads) {
  static Pool* pool = nullptr;
  if (!pool) pthread_atfork(nullptr, nullptr, [] { pool->orphaned_ = true; });
  if (!pool || pool->orphaned()) pool = new Pool;  // An orphan is left alone: even taking its lock could hang.
  const std::lock_guard lock(pool->mutex_);
  pool->idle_.reserve(threads);
  while (int(pool->threads_.size()) < threads) {
    auto thread = std::make_unique<Thread>();
    thread->call = Thread::kRunTasks;
    std::thread(&Pool::serve, pool, std::ref(*thread)).detach();
    pool->threads_.push_back(std::move(thread));
  }
  return *pool;
}

void Pool::post(PoolTask& task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(&task);
  if (idle_.empty()) return;
  idle_.back()->wake(Thread::kRunTasks);
  idle_.pop_back();
}

void Pool::serve(Thread& thread) {
  for (;;) {
    if (thread.await() == Thread::kRunTasks) {
      thread.call.store(Thread::kNone, std::memory_order_relaxed);
      run_tasks(thread);
    } else {
      (*thread.work)(thread.member);
      thread.call.store(Thread::kNone, std::memory_order_release);
    }
  }
}

void Pool::run_tasks(Thread& thread) {
  std::unique_lock lock(mutex_);
  while (!tasks_.empty()) {
    PoolTask* task = tasks_.front();
    tasks_.pop_front();
    lock.unlock();
    const bool again = task->take_turn();
    lock.lock();
    if (again) tasks_.push_back(task);
  }
  idle_.push_back(&thread);
}

Team::Team(Pool& pool, int most) : pool_(pool) {
  if (most <= 1) return;
  const std::lock_guard lock(pool_.mutex_);
  const auto first = pool_.idle_.end() - std::min<size_t>(most - 1, pool_.idle_.size());
  helpers_.assign(first, pool_.idle_.end());
  pool_.idle_.erase(first, pool_.idle_.end());
}

Team::~Team() {
  if (helpers_.empty()) return;
  const std::lock_guard lock(pool_.mutex_);
  for (Pool::Thread* helper : helpers_) {
    if (pool_.tasks_.empty()) pool_.idle_.push_back(helper);
    else helper->wake(Pool::Thread::kRunTasks);
  }
}

void Team::run(const std::function<void(int)>& work) {
  int member = 0;
  for (Pool::Thread* helper : helpers_) {
    helper->work = &work;
    helper->member = ++member;
    helper->wake(Pool::Thread::kHelp);
  }
  work(0);
  for (const Pool::Thread* helper : helpers_) spin_until([&] { return !helper->is_called(); });
}

}  // namespace dragoman
