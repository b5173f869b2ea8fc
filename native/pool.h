// The process's one set of threads. They spin briefly between calls, so that a step costs no wake-up, and then sleep.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "buffer.h"

namespace dragoman {

class Barrier {
 public:
  void wait(int members);

 private:
  alignas(kCacheLine) std::atomic<int> arrived_{0};
  alignas(kCacheLine) std::atomic<unsigned> round_{0};
};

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
  // The pool, grown to at least this many threads. It is never destroyed. One caller at a time.
  static Pool& with_threads(int threads);

  void post(PoolTask&);

  // True in the child of a fork, where the threads no longer exist.
  bool orphaned() const { return orphaned_; }

 private:
  friend class Team;
  struct Thread;

  void serve(Thread&);
  void run_tasks(Thread&);

  bool orphaned_ = false;
  std::deque<std::unique_ptr<Thread>> threads_;
  std::mutex mutex_;           // Guards the two below.
  std::vector<Thread*> idle_;  // The last has rested least, and is the first to be called.
  std::deque<PoolTask*> tasks_;
};

// The calling thread, and as many of the pool's as are idle now, up to `most` in all.
class Team {
 public:
  Team(Pool&, int most);
  Team(const Team&) = delete;
  ~Team();

  int size() const { return int(helpers_.size()) + 1; }

  // Calls work(i) on every member i, the caller being member 0. `work` must not throw.
  void run(const std::function<void(int)>& work);

 private:
  Pool& pool_;
  std::vector<Pool::Thread*> helpers_;
};

}  // namespace dragoman
