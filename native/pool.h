// Threads that spin briefly between calls, so that a step costs no wake-up, and then sleep.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>

#include "buffer.h"

namespace dragoman {

class Barrier {
 public:
  void wait(int members);

 private:
  alignas(kCacheLine) std::atomic<int> arrived_{0};
  alignas(kCacheLine) std::atomic<unsigned> round_{0};
};

class Pool {
 public:
  explicit Pool(int threads);
  ~Pool();

  // Calls work(i) on thread i for every thread, the caller being thread 0. `work` must not throw.
  void run(const std::function<void(int)>& work);

  int size() const { return size_; }

  // True in the child of a fork, where the threads no longer exist.
  bool orphaned() const;

 private:
  struct Shared;
  int size_;
  pid_t process_;
  std::unique_ptr<Shared> shared_;
};

}  // namespace dragoman
