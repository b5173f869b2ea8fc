// Sines and cosines of position (§3.5), computed as far as they have been needed.
#pragma once

#include <cmath>
#include <vector>

#include "model.h"

namespace dragoman {

class Sinusoids {
 public:
  explicit Sinusoids(const Settings& s)
      : size_(s.positions == Positions::kRotary ? s.d_k : s.d_model),
        first_(s.first_position),
        span_(s.positions == Positions::kSinusoidalMarian ? std::max(size_ - 2, 1) : size_),
        halves_(s.positions == Positions::kSinusoidalHalves || s.positions == Positions::kSinusoidalMarian),
        used_(s.positions != Positions::kLearned && s.positions != Positions::kRelative) {}

  void reach(int length) {
    if (!used_ || length <= length_) return;
    table_.resize(size_t(length) * size_);
    for (int i = 0; i < size_; ++i) {
      const double rate = std::pow(10000.0, -double(i - i % 2) / span_);
      const int column = halves_ ? i / 2 + i % 2 * ((size_ + 1) / 2) : i;
      for (int position = length_; position < length; ++position) {
        const double angle = (first_ + position) * rate;
        table_[size_t(position) * size_ + column] = float(i % 2 ? std::cos(angle) : std::sin(angle));
      }
    }
    length_ = length;
  }

  const float* at(int position) const { return &table_[size_t(position) * size_]; }

  // Rotary positions: turns each pair of one head's query or key.
  void rotate(float* head, int position) const {
    const float* turn = at(position);
    for (int i = 0; i + 1 < size_; i += 2) {
      const float x = head[i], y = head[i + 1], sine = turn[i], cosine = turn[i + 1];
      head[i] = x * cosine - y * sine;
      head[i + 1] = x * sine + y * cosine;
    }
  }

 private:
  int size_, first_, length_ = 0;
  int span_;  // Marian's last rate is exactly 1/10000; the paper's stops one step short of it.
  bool halves_, used_;
  std::vector<float> table_;
};

}  // namespace dragoman
