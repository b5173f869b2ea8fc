// The `Backend` of decoding/backend.py: slots and single steps, for a search that runs in Python.
#pragma once

#include <map>

#include "batch.h"

namespace dragoman {

struct Step {
  Ids slots, parents, tokens, counts;
  std::map<int, Ids> scored;
  float* states = nullptr;  // If set, receives [rows][d_model].
};

// Bad arguments throw std::invalid_argument before anything changes. One caller at a time, who also computes.
class Stepper {
 public:
  explicit Stepper(const Resources& resources) : model_(resources.model), batch_(resources) {}

  Ids encode(std::vector<Source>);
  void release(int slot);
  // The rows and their answers last until the next call.
  const std::vector<TokenRow>& step(const Step&);
  void force(Scoring&);

  size_t cached_tokens() const { return batch_.cached_tokens(); }
  void take_profile(Profile& sum) { batch_.take_profile(sum); }

 private:
  void check_slot(int slot) const;
  void check_step(const Step&) const;

  const Model& model_;
  Batch batch_;
  std::vector<Source> slots_;  // A free one has no length.
  std::vector<Cache::Path> live_;
};

}  // namespace dragoman
