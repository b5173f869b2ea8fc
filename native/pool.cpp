#include "pool.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace dragoman {
namespace {

constexpr auto kStayAwake = std::chrono::microseconds(1000);  // Longer than the search takes between steps.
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

struct Pool::Shared {
  std::mutex mutex;
  std::condition_variable wake;
  std::vector<std::thread> threads;
  const std::function<void(int)>* work = nullptr;  // Null tells the threads to end.
  alignas(kCacheLine) std::atomic<unsigned> round{0};
  alignas(kCacheLine) std::atomic<int> busy{0};

  void announce(const std::function<void(int)>* next) {
    work = next;
    busy.store(int(threads.size()), std::memory_order_relaxed);
    {
      const std::lock_guard<std::mutex> lock(mutex);
      round.fetch_add(1, std::memory_order_release);
    }
    wake.notify_all();
  }

  void serve(int index) {
    for (unsigned seen = 0;; ++seen) {
      const auto called = [&] { return round.load(std::memory_order_acquire) != seen; };
      const auto bedtime = std::chrono::steady_clock::now() + kStayAwake;
      spin_until([&] { return called() || std::chrono::steady_clock::now() > bedtime; });
      if (!called()) {
        std::unique_lock<std::mutex> lock(mutex);
        wake.wait(lock, called);
      }
      if (!work) return;
      (*work)(index);
      busy.fetch_sub(1, std::memory_order_release);
    }
  }

  ~Shared() {
    announce(nullptr);
    for (std::thread& thread : threads) thread.join();
  }
};

Pool::Pool(int threads) : size_(threads), process_(getpid()), shared_(new Shared) {
  for (int index = 1; index < threads; ++index) {
    shared_->threads.emplace_back(&Shared::serve, shared_.get(), index);
  }
}

Pool::~Pool() {
  if (orphaned()) static_cast<void>(shared_.release());  // Joining, or even taking the lock, could hang.
}

bool Pool::orphaned() const { return getpid() != process_; }

void Pool::run(const std::function<void(int)>& work) {
  if (size_ > 1) shared_->announce(&work);
  work(0);
  spin_until([&] { return shared_->busy.load(std::memory_order_acquire) == 0; });
}

}  // namespace dragoman
