#include "pool.h"

#include <pthread.h>
#include <time.h>

#include <algorithm>
#include <condition_variable>
#include <thread>
#include <utility>

#include "buffer.h"

namespace dragoman {
namespace {

using namespace std::chrono_literals;

constexpr auto kStayAwake = 200us;  // Longer than the gap between two steps.
constexpr auto kPatience = 50us;    // A part that is this much later than twice the leader's has lost its core.
constexpr auto kMostDebt = 5ms;     // More than one time slice, which an idle machine also takes now and then.
constexpr int kTeamworkSaves = 4;   // At least one part in this many of the time that it takes.
constexpr int kPausePerDebt = 40;   // So trying a larger team in vain costs one part in this many.

// False if the deadline came first. It never yields, which beside a busy process would cost a whole time slice.
template <class Condition>
bool spin_until(const Condition& done, Clock::time_point deadline) {
  for (int spins = 1; !done(); ++spins) {
    if (spins % 64 == 0 && Clock::now() > deadline) return false;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  return true;
}

Clock::duration cpu_time_of_thread() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// False if memory ran out.
bool attempt(Team::Job job, int part) noexcept {
  try {
    job.call(job.work, part);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

struct Pool::Thread {
  enum State { kIdle, kHasTasks, kOffered, kHelping, kEnding };

  std::thread running;

  alignas(kCacheLine) std::atomic<State> state{kHasTasks};
  Team::Job job = {};  // With `part`, what is offered.
  int part = 0;
  bool succeeded = true;

  alignas(kCacheLine) std::atomic<bool> asleep{false};
  std::mutex mutex;
  std::condition_variable woken;

  bool is(State wanted) const { return state.load(std::memory_order_acquire) == wanted; }

  // Both the helper and its leader try this, and one of them gets the part.
  bool take_offer(State next) {
    State offered = kOffered;
    return is(kOffered) && state.compare_exchange_strong(offered, next, std::memory_order_acquire);
  }

  // A thread that is just falling asleep may miss it, and is woken by the next.
  void offer(Team::Job offered_job, int offered_part) {
    job = offered_job;
    part = offered_part;
    state.store(kOffered, std::memory_order_release);
    if (asleep.load(std::memory_order_relaxed)) wake();
  }

  void call_to_tasks() {
    state.store(kHasTasks, std::memory_order_release);
    wake();
  }

  void wake() {
    {
      const std::lock_guard lock(mutex);
      asleep = false;
    }
    woken.notify_one();
  }

  void rest() {
    if (spin_until([&] { return !is(kIdle); }, Clock::now() + kStayAwake)) return;
    std::unique_lock lock(mutex);
    asleep = is(kIdle);
    woken.wait(lock, [&] { return !asleep; });
  }
};

Pool& Pool::with_threads(int threads, bool separate) {
  static Pool* pools[2] = {};
  const auto orphan_all = [] {
    for (Pool* each : pools) {
      if (each) each->orphaned_ = true;
    }
  };
  if (!pools[0] && !pools[1]) pthread_atfork(nullptr, nullptr, orphan_all);
  Pool*& pool = pools[separate];
  if (!pool || pool->orphaned()) pool = new Pool;  // An orphan is left alone: even taking its lock could hang.
  const std::lock_guard lock(pool->mutex_);
  pool->idle_.reserve(threads);
  while (int(pool->threads_.size()) < threads) {
    auto thread = std::make_unique<Thread>();
    thread->running = std::thread(&Pool::serve, pool, std::ref(*thread));
    pool->threads_.push_back(std::move(thread));
  }
  return *pool;
}

void Pool::end_threads() {
  std::unique_lock lock(mutex_);
  while (idle_.size() < threads_.size()) {  // No task is left, but a thread may be on its way from the last.
    lock.unlock();
    std::this_thread::sleep_for(kPatience);
    lock.lock();
  }
  for (const auto& thread : threads_) {
    thread->state.store(Thread::kEnding, std::memory_order_release);
    thread->wake();
  }
  for (const auto& thread : threads_) thread->running.join();
  idle_.clear();
  threads_.clear();
}

void Pool::post(PoolTask& task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(&task);
  if (idle_.empty()) return;
  idle_.back()->call_to_tasks();
  idle_.pop_back();
}

void Pool::serve(Thread& thread) {
  for (; !thread.is(Thread::kEnding); thread.rest()) {
    if (thread.take_offer(Thread::kHelping)) {
      thread.succeeded = attempt(thread.job, thread.part);
      thread.state.store(Thread::kIdle, std::memory_order_release);
    } else if (thread.is(Thread::kHasTasks)) {
      thread.state.store(Thread::kIdle, std::memory_order_relaxed);
      run_tasks(thread);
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

void Team::run(int parts, int spacing, Job job) const {
  const auto helper = [&](int part) -> Pool::Thread& { return *helpers_[part * spacing - 1]; };
  for (int part = 1; part < parts; ++part) helper(part).offer(job, part);
  const auto start = Clock::now();
  bool succeeded = attempt(job, 0);
  for (int part = 1; part < parts; ++part) {
    if (helper(part).take_offer(Pool::Thread::kIdle)) helper(part).succeeded = attempt(job, part);
  }
  const auto now = Clock::now(), deadline = now + (now - start) + kPatience;
  for (int part = 1; part < parts; ++part) {
    const auto done = [&] { return helper(part).is(Pool::Thread::kIdle); };
    while (!spin_until(done, deadline)) std::this_thread::sleep_for(kPatience);  // It can have this core.
    succeeded &= helper(part).succeeded;
  }
  if (!succeeded) throw std::bad_alloc();
}

Loan::Loan(Pool& pool, int most) : pool_(pool) {
  if (most <= 0) return;
  const std::lock_guard lock(pool_.mutex_);
  const auto first = pool_.idle_.end() - std::min<size_t>(most, pool_.idle_.size());
  threads_.assign(first, pool_.idle_.end());
  pool_.idle_.erase(first, pool_.idle_.end());
}

Loan::~Loan() {
  if (threads_.empty()) return;
  const std::lock_guard lock(pool_.mutex_);
  for (Pool::Thread* thread : threads_) {
    if (pool_.tasks_.empty()) pool_.idle_.push_back(thread);
    else thread->call_to_tasks();
  }
}

int Backoff::limit() {
  if (limit_ < threads_ && Clock::now() > grow_at_) {
    limit_ = std::min(2 * limit_, threads_);
    grow_at_ = Clock::now() + pause_;
  }
  return limit_;
}

void Backoff::start(const Team& team) {
  if (team.size() == 1) return;
  if (Clock::now() - stopped_ < kPatience && leader_ == std::this_thread::get_id()) return;
  leader_ = std::this_thread::get_id();
  cpu_at_start_ = cpu_time_of_thread();
  started_ = Clock::now();
}

void Backoff::stop(const Team& team) {
  if (team.size() == 1) return;
  const auto now = stopped_ = Clock::now();
  if (now - started_ < kStayAwake) return;
  const auto elapsed = now - std::exchange(started_, now);
  const auto worked = cpu_time_of_thread() - cpu_at_start_;
  cpu_at_start_ += worked;
  if (worked == 0s) return;  // Some sandboxes count it only in coarse ticks.
  // The cap keeps a process that was suspended from pausing for hours.
  const auto lost = std::min<Clock::duration>(elapsed - worked, 4 * kMostDebt);
  debt_ = std::max<Clock::duration>(debt_ + lost - worked / kTeamworkSaves, 0s);
  if (debt_ < kMostDebt) return;
  limit_ = team.size() / 2;
  pause_ = std::exchange(debt_, 0s) * kPausePerDebt;
  grow_at_ = now + pause_;
}

}  // namespace dragoman
