// Runs searches and scorings from start to end on the pool's threads, for `begin` in decoding/backend.py.
//
// The work is divided among workers, at most one for each thread. A worker has a batch of its own, takes new
// requests between its steps, and never waits for another worker. With little work there is one worker, and idle
// threads help it. If that work is also urgent, the thread that would wait for it in `collect` runs the worker,
// which saves two wake-ups.
#pragma once

#include <condition_variable>
#include <list>
#include <optional>
#include <unordered_map>

#include "search.h"

namespace dragoman {

enum class Failure { kNone, kNotFinite, kOutOfMemory };

// A search or a scoring.
struct Request {
  Request(int64_t ticket, bool urgent) : ticket(ticket), urgent(urgent) {}

  const int64_t ticket;
  const bool urgent;  // Its outcome is reported at once, and does not wait for others.
  std::optional<BeamSearch> search;
  std::optional<Scoring> scoring;
  const Audio* audio = nullptr;  // If that is its source, which lasts until the search is over.
  int64_t load = 0;  // Rows times source tokens.
  std::atomic<bool> cancelled{false};
  Failure failure = Failure::kNone;
};

// A list, because moving between lists cannot run out of memory.
using Requests = std::list<std::unique_ptr<Request>>;

// Safe across threads, but `begin` and `collect` have one caller at a time.
class Runner {
 public:
  explicit Runner(const Resources&);
  ~Runner();

  void begin(Requests);
  // Those that are over. To `wait` is to sleep until they are worth a trip to Python, or until `interrupt`.
  Requests collect(bool wait);
  void cancel(int64_t ticket);
  void interrupt();

  // These two wait until the work in hand is done.
  size_t cached_tokens();
  void take_profile(Profile& sum);

 private:
  class Worker;

  void post_held();
  bool worth_collecting() const;
  std::unique_lock<std::mutex> wait_until_idle();

  const Resources& resources_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::mutex mutex_;  // Guards all below, and each worker's `active` and `load`.
  std::condition_variable changed_;
  Requests queued_, over_;
  std::unordered_map<int64_t, Request*> open_;  // Begun, and not yet over.
  int64_t load_ = 0;                            // Of those.
  int active_workers_ = 0;
  Worker* held_ = nullptr;  // Active, but kept from the pool until the next `collect`.
  bool interrupted_ = false;
};

}  // namespace dragoman
