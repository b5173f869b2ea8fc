#include "runner.h"

#include <algorithm>

namespace dragoman {
namespace {

constexpr int kUsualLength = 20;        // Of a source, and so the load of a row.
constexpr int kLoadForTheCaller = 300;  // More would keep it too long from hearing `interrupt`.
constexpr size_t kScoringsPerTurn = 4;  // Each costs as much as a step, so more would stall the searches.
constexpr size_t kOneCollectedIn = 4;   // The rest keep the threads busy while Python finds them more.

}  // namespace

class Runner::Worker final : public PoolTask {
 public:
  explicit Worker(Runner& runner) : batch(runner.resources_), runner_(runner) {}

  bool take_turn() noexcept override {
    take_share();
    attempt(arrived_, [&] { encode(); });
    searching_.splice(searching_.end(), arrived_);
    attempt(scoring_, [&] { score(); });
    attempt(searching_, [&] { step(); });
    return report();
  }

  Batch batch;
  bool active = false;
  int64_t load = 0;

 private:
  void take_share() {
    const std::lock_guard lock(runner_.mutex_);
    Requests& queued = runner_.queued_;
    while (!queued.empty() && load * runner_.active_workers_ < runner_.load_) {
      const Audio* audio = queued.front()->audio;
      const bool is_slow = audio && !audio->encoded;
      // Any other worker would only wait for this one to encode the audio.
      do take(queued);
      while (is_slow && !queued.empty() && queued.front()->audio == audio);
      if (is_slow) break;  // More would hold up the searches in hand, and another worker may be free sooner.
    }
    batch.use_threads(runner_.resources_.threads / runner_.active_workers_);
  }

  void take(Requests& queued) {
    load += queued.front()->load;
    Requests& kind = queued.front()->search ? arrived_ : scoring_;
    kind.splice(kind.end(), queued, queued.begin());
  }

  // Runs `work` on what is not cancelled of `requests`. They fail together if memory runs out.
  template <class Work>
  void attempt(Requests& requests, const Work& work) {
    retire(requests, [](Request& request) { return request.cancelled.load(); });
    try {
      if (!requests.empty()) work();
    } catch (const std::exception&) {
      retire(requests, [](Request& request) {
        request.failure = Failure::kOutOfMemory;
        return true;
      });
    }
  }

  template <class Condition>
  void retire(Requests& requests, const Condition& is_over) {
    for (auto next = requests.begin(); next != requests.end();) {
      const auto request = next++;
      if (!is_over(**request)) continue;
      if ((*request)->search) (*request)->search->release();
      over_.splice(over_.end(), requests, request);
    }
  }

  void encode() {
    std::vector<Source*> sources;
    for (const auto& request : arrived_) sources.push_back(&request->search->source());
    batch.encode(sources);
  }

  void score() {
    std::vector<Scoring*> scorings;
    for (const auto& request : scoring_) {
      if (scorings.size() < kScoringsPerTurn) scorings.push_back(&*request->scoring);
    }
    batch.score(scorings);
    for (const Scoring* scoring : scorings) {
      if (scoring->log_probs.empty()) scoring_.front()->failure = Failure::kNotFinite;
      over_.splice(over_.end(), scoring_, scoring_.begin());
    }
  }

  void step() {
    batch.start_step();
    for (const auto& request : searching_) request->search->add_rows(batch);
    batch.finish_step();
    retire(searching_, [&](Request& request) {
      if (!request.search->advance(batch.rows())) request.failure = Failure::kNotFinite;
      return request.failure != Failure::kNone || request.search->over();
    });
  }

  // Hands in what is over. False if nothing is left to do, and then the runner may be gone at once.
  bool report() {
    const std::lock_guard lock(runner_.mutex_);
    const bool any_over = !over_.empty();
    for (const auto& request : over_) {
      load -= request->load;
      runner_.load_ -= request->load;
      runner_.open_.erase(request->ticket);
    }
    over_.remove_if([](const auto& request) { return request->cancelled.load(); });
    runner_.over_.splice(runner_.over_.end(), over_);
    active = load > 0 || !runner_.queued_.empty();
    runner_.active_workers_ -= !active;
    if (runner_.active_workers_ == 0 || (any_over && runner_.worth_collecting())) runner_.changed_.notify_all();
    return active;
  }

  Runner& runner_;
  Requests arrived_, searching_, scoring_, over_;
};

Runner::Runner(const Resources& resources) : resources_(resources) {
  for (int i = 0; i < resources.threads; ++i) workers_.push_back(std::make_unique<Worker>(*this));
}

Runner::~Runner() {
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [ticket, request] : open_) request->cancelled = true;
  }
  wait_until_idle();
}

void Runner::begin(Requests requests) {
  const std::lock_guard lock(mutex_);
  size_t followers = 0;  // Requests that go wherever the one before them goes.
  while (!requests.empty()) {
    Request& request = *requests.front();
    request.audio = request.search ? request.search->source().audio.get() : nullptr;
    followers += request.audio && !request.audio->encoded && !queued_.empty() && queued_.back()->audio == request.audio;
    request.load = request.search ? request.search->width() * request.search->source().length()
                                  : request.scoring->source.size() + request.scoring->target.size();
    open_[request.ticket] = &request;
    load_ += request.load;
    queued_.splice(queued_.end(), requests, requests.begin());
  }
  const int worth_a_worker = rows_worth_a_team(resources_.model) * kUsualLength;
  const int64_t wanted = std::min<int64_t>(std::max<int64_t>(load_ / worth_a_worker, 1), open_.size() - followers);
  const bool for_caller = active_workers_ == 0 && load_ < kLoadForTheCaller && wanted && queued_.back()->urgent;
  for (const auto& worker : workers_) {
    if (worker->active || active_workers_ >= wanted) continue;
    post_held();
    held_ = worker.get();
    worker->active = true;
    ++active_workers_;
  }
  if (!for_caller) post_held();
}

void Runner::post_held() {
  if (held_) resources_.pool.post(*held_);
  held_ = nullptr;
}

bool Runner::worth_collecting() const {
  const auto urgent = [](const auto& request) { return request->urgent; };
  return over_.size() * kOneCollectedIn >= over_.size() + open_.size() ||
         std::any_of(over_.begin(), over_.end(), urgent);
}

Requests Runner::collect(bool wait) {
  std::unique_lock lock(mutex_);
  const auto done = [&] { return !wait || interrupted_ || worth_collecting(); };
  while (held_ && !done()) {
    const Loan replaced(resources_.pool, 1);  // So that no more threads compute than the pool has.
    if (replaced.empty()) break;
    Worker* worker = std::exchange(held_, nullptr);
    lock.unlock();
    const bool again = worker->take_turn();
    lock.lock();
    if (again) held_ = worker;
  }
  post_held();
  changed_.wait(lock, done);
  interrupted_ = false;
  return std::exchange(over_, {});
}

void Runner::cancel(int64_t ticket) {
  const std::lock_guard lock(mutex_);
  if (const auto found = open_.find(ticket); found != open_.end()) found->second->cancelled = true;
}

void Runner::interrupt() {
  const std::lock_guard lock(mutex_);
  interrupted_ = true;
  changed_.notify_all();
}

std::unique_lock<std::mutex> Runner::wait_until_idle() {
  std::unique_lock lock(mutex_);
  post_held();
  changed_.wait(lock, [&] { return active_workers_ == 0; });
  return lock;
}

size_t Runner::cached_tokens() {
  const auto lock = wait_until_idle();
  size_t count = 0;
  for (const auto& worker : workers_) count += worker->batch.cached_tokens();
  return count;
}

void Runner::take_profile(Profile& sum) {
  const auto lock = wait_until_idle();
  for (const auto& worker : workers_) worker->batch.take_profile(sum);
}

}  // namespace dragoman
