// The threads that a process's engines share, and the teams that idle ones form.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace dragoman {

using Clock = std::chrono::steady_clock;

// Work that comes in turns, so that many engines can share a few threads.
class PoolTask {
 public:
  // True to be given another turn.
  virtual bool take_turn() noexcept = 0;

 protected:
  ~PoolTask() = default;
};

class Pool {
 public:
  struct Thread;

  // An engine's hold on the pool, which grows to at least this many threads. They end with the last hold.
  // A `separate` pool is for an engine whose turns are long, such as speech, where others must not wait for them.
  // Only one thread at a time may make or destroy a hold.
  struct Hold {
    Hold(int threads, bool separate) : pool(with_threads(threads, separate)) { ++pool.holds_; }
    Hold(const Hold&) = delete;
    ~Hold() {
      if (--pool.holds_ == 0 && !pool.orphaned()) pool.end_threads();
    }

    Pool& pool;
  };

  void post(PoolTask&);

  // True in the child of a fork, where the threads no longer exist.
  bool orphaned() const { return orphaned_; }

 private:
  friend class Loan;

  static Pool& with_threads(int threads, bool separate);  // It is never destroyed.
  void end_threads();
  void serve(Thread&);
  void run_tasks(Thread&);

  bool orphaned_ = false;
  int holds_ = 0;
  std::deque<std::unique_ptr<Thread>> threads_;
  std::mutex mutex_;           // Guards the two below.
  std::vector<Thread*> idle_;  // The last has rested least, and is the first to be called.
  std::deque<PoolTask*> tasks_;
};

// The calling thread, which leads, and its helpers.
class Team {
 public:
  Team(Pool::Thread* const* helpers, int size) : helpers_(helpers), size_(size) {}

  int size() const { return size_; }

  // Calls work(0) to work(parts - 1), at most one for each member. Part i is offered to member i, whose cache may
  // still hold its data, and the leader does those that nobody has begun when it has done its own.
  // `work` may throw only for lack of memory, and then std::bad_alloc follows once all parts are over.
  template <class Work>
  void run(int parts, const Work& work) const {
    if (parts == 1) work(0);
    else run(parts, 1, erase(work));
  }

  // Calls work(i, team) for each of some equal, smaller teams.
  template <class Work>
  void split(int teams, const Work& work) const {
    const int members = size_ / teams;
    const auto lead = [&](int team) { work(team, Team(helpers_ + team * members, members)); };
    run(teams, members, erase(lead));
  }

  // Unlike a std::function it never allocates.
  struct Job {
    void (*call)(const void* work, int part);
    const void* work;
  };

 private:
  template <class Work>
  static Job erase(const Work& work) {
    return {[](const void* erased, int part) { (*static_cast<const Work*>(erased))(part); }, &work};
  }
  void run(int parts, int spacing, Job) const;

  Pool::Thread* const* helpers_;
  int size_;
};

// As many of the pool's threads as are idle now, up to `most`. They take no task while it lasts.
class Loan {
 public:
  Loan(Pool&, int most);
  Loan(const Loan&) = delete;
  ~Loan();

  bool empty() const { return threads_.empty(); }
  Team team() const { return {threads_.data(), int(threads_.size()) + 1}; }

 private:
  Pool& pool_;
  std::vector<Pool::Thread*> threads_;
};

// Finds how large a team the machine has cores for. With too few, the system stops a member in the middle of a
// part, or stops the leader for a helper's sake. Either way the leader spends that time off its core.
class Backoff {
 public:
  explicit Backoff(int threads) : threads_(threads), limit_(threads) {}

  int limit();

  // The leader calls these two around a team's work.
  void start(const Team&);
  void stop(const Team&);

 private:
  const int threads_;
  int limit_;
  Clock::time_point grow_at_;
  Clock::duration debt_{}, pause_{};
  // A thread's CPU time is slow to read, so short passes that follow each other closely are measured as one.
  std::thread::id leader_;
  Clock::time_point started_, stopped_;
  Clock::duration cpu_at_start_{};
};

}  // namespace dragoman
