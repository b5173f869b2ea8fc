// The votes of approved translations at one step: decoding/steering.py's `Steering`, which is the reference and has
// the reasons. Distances come from whole numbers, and the rest is done in double precision in the same order.
#pragma once

#include <cstdint>

#include "batch.h"

namespace dragoman {

// One token of an approved translation. Python passes these as rows of floats.
struct Vote {
  float token, log_prob, favourite, favourite_log_prob, previous, log_weight;
};

// In the order of `Tuning` in Python.
struct Tuning {
  double voters, sharpness, same_previous, per_nat, free_nats, per_further_nat;
};

class Steering {
 public:
  // `states` is [votes][d_model]. Throws std::invalid_argument for anything that a batch could not safely run.
  Steering(const Model&, std::vector<int8_t> states, std::vector<Vote>, const Tuning&);

  // What a row must score, whatever their rank.
  const Ids& tokens() const { return tokens_; }
  // The row's best tokens once the votes are counted. They last until the next call.
  const std::vector<Candidate>& steer(const TokenRow&);

 private:
  void find_nearest(const float* state);
  int place(float token) const;

  size_t width_;
  std::vector<int8_t> states_;
  std::vector<Vote> votes_;
  Tuning tuning_;
  Ids tokens_, squares_;
  std::vector<int16_t> state_;
  std::vector<std::pair<double, int>> nearest_;  // Distance and vote.
  std::vector<std::pair<int, double>> shares_;   // A place in `tokens_`, and the sum of its votes.
  std::vector<Candidate> best_;
};

}  // namespace dragoman
