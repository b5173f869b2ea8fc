#include "steering.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace dragoman {
namespace {

template <class A, class B>
int dot(const A* a, const B* b, size_t size) {
  int sum = 0;
  for (size_t i = 0; i < size; ++i) sum += int16_t(a[i]) * int16_t(b[i]);
  return sum;
}

}  // namespace

Steering::Steering(const Model& model, std::vector<int8_t> states, std::vector<Vote> votes, const Tuning& tuning)
    : width_(model.settings.d_model), states_(std::move(states)), votes_(std::move(votes)), tuning_(tuning) {
  require(states_.size() == votes_.size() * width_, "the states and their votes differ in number");
  require(tuning_.voters >= 1 && tuning_.voters <= 1 << 20, "the number of voters is out of range");
  for (size_t i = 0; i < votes_.size(); ++i) {
    for (float token : {votes_[i].token, votes_[i].favourite}) {
      require(token >= 0 && token < model.settings.vocab_size, "a vote is for a token outside the vocabulary");
      tokens_.push_back(int(token));
    }
    squares_.push_back(std::max(dot(&states_[i * width_], &states_[i * width_], width_), 1));
  }
  std::sort(tokens_.begin(), tokens_.end());
  tokens_.erase(std::unique(tokens_.begin(), tokens_.end()), tokens_.end());
  state_.resize(width_);
}

int Steering::place(float token) const {
  return int(std::lower_bound(tokens_.begin(), tokens_.end(), int(token)) - tokens_.begin());
}

void Steering::find_nearest(const float* state) {
  float peak = 1e-20f;
  for (size_t i = 0; i < width_; ++i) peak = std::max(peak, std::fabs(state[i]));
  const float scale = 127.0f / peak;
  for (size_t i = 0; i < width_; ++i) state_[i] = int16_t(state[i] * scale);
  const double square = std::max(dot(state_.data(), state_.data(), width_), 1);
  nearest_.clear();
  for (size_t i = 0; i < votes_.size(); ++i) {
    nearest_.emplace_back(1 - dot(&states_[i * width_], state_.data(), width_) / std::sqrt(square * squares_[i]), i);
  }
  const size_t kept = std::min(nearest_.size(), size_t(tuning_.voters));
  std::partial_sort(nearest_.begin(), nearest_.begin() + kept, nearest_.end());
  nearest_.resize(kept);
}

const std::vector<Candidate>& Steering::steer(const TokenRow& row) {
  const Candidate* scored = row.answer + row.answered - row.scored_count;
  find_nearest(row.state);
  shares_.clear();
  const auto share_of = [&](int token) {
    return std::find_if(shares_.begin(), shares_.end(), [&](auto& each) { return tokens_[each.first] == token; });
  };
  double total = 1;
  for (const auto& [distance, index] : nearest_) {
    const Vote& vote = votes_[index];
    const int at = place(vote.token);
    const double fall = std::max(double(vote.log_prob) - scored[at].log_prob, 0.0);
    const double favourites_fall = double(vote.favourite_log_prob) - scored[place(vote.favourite)].log_prob;
    const double further = std::max(std::max(fall, favourites_fall) - tuning_.free_nats, 0.0);
    const double weight =
        std::exp(vote.log_weight - tuning_.sharpness * distance + tuning_.same_previous * (vote.previous == row.token) -
                 tuning_.per_nat * fall - tuning_.per_further_nat * further);
    if (!(weight > 0)) continue;
    total += weight;
    if (const auto share = share_of(tokens_[at]); share != shares_.end()) share->second += weight;
    else shares_.emplace_back(at, weight);
  }

  const double normaliser = std::log(total);
  best_.clear();
  for (const Candidate* next = row.answer; next < scored; ++next) {
    if (share_of(next->token) == shares_.end()) best_.push_back({float(next->log_prob - normaliser), next->token});
  }
  for (const auto& [at, share] : shares_) {
    const double log_prob = std::log(std::exp(double(scored[at].log_prob)) + share) - normaliser;
    best_.push_back({float(std::min(log_prob, 0.0)), tokens_[at]});
  }
  std::sort(best_.begin(), best_.end(), ranks_before);
  best_.resize(std::min<size_t>(best_.size(), row.wanted));
  return best_;
}

}  // namespace dragoman
