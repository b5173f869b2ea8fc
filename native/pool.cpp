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

struct Pool::Worker {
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
  while (int(pool->workers_.size()) < threads) {
    auto worker = std::make_unique<Worker>();
    worker->call = Worker::kRunTasks;
    std::thread(&Pool::serve, pool, std::ref(*worker)).detach();
    pool->workers_.push_back(std::move(worker));
  }
  return *pool;
}

void Pool::post(Task& task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(&task);
  if (idle_.empty()) return;
  idle_.back()->wake(Worker::kRunTasks);
  idle_.pop_back();
}

void Pool::serve(Worker& worker) {
  for (;;) {
    if (worker.await() == Worker::kRunTasks) {
      worker.call.store(Worker::kNone, std::memory_order_relaxed);
      run_tasks(worker);
    } else {
      (*worker.work)(worker.member);
      worker.call.store(Worker::kNone, std::memory_order_release);
    }
  }
}

void Pool::run_tasks(Worker& worker) {
  std::unique_lock lock(mutex_);
  while (!tasks_.empty()) {
    Task* task = tasks_.front();
    tasks_.pop_front();
    lock.unlock();
    const bool again = task->take_turn();
    lock.lock();
    if (again) tasks_.push_back(task);
  }
  idle_.push_back(&worker);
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
  for (Pool::Worker* helper : helpers_) {
    if (pool_.tasks_.empty()) pool_.idle_.push_back(helper);
    else helper->wake(Pool::Worker::kRunTasks);
  }
}

void Team::run(const std::function<void(int)>& work) {
  int member = 0;
  for (Pool::Worker* helper : helpers_) {
    helper->work = &work;
    helper->member = ++member;
    helper->wake(Pool::Worker::kHelp);
  }
  work(0);
  for (const Pool::Worker* helper : helpers_) spin_until([&] { return !helper->is_called(); });
}

}  // namespace dragoman
