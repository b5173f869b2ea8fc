#include "stepper.h"

namespace dragoman {

void Stepper::check_slot(int slot) const {
  require(slot >= 0 && size_t(slot) < slots_.size() && slots_[slot].length(), "a slot is not in use");
}

Ids Stepper::encode(std::vector<Source> sources) {
  std::vector<Source*> all;
  for (Source& source : sources) {
    source.check(model_);
    all.push_back(&source);
  }
  batch_.encode(all);

  Ids slots;
  size_t slot = 0;
  for (Source& source : sources) {
    while (slot < slots_.size() && slots_[slot].length()) ++slot;
    if (slot == slots_.size()) slots_.emplace_back();
    slots_[slot] = std::move(source);
    slots.push_back(int(slot));
  }
  return slots;
}

void Stepper::release(int slot) {
  check_slot(slot);
  slots_[slot] = Source();
}

void Stepper::check_step(const Step& step) const {
  const size_t count = step.tokens.size();
  require(step.slots.size() == count && step.parents.size() == count && step.counts.size() == count,
          "the lists of a step differ in length");
  check_tokens(step.tokens, model_.decoder.embedding);
  for (size_t r = 0; r < count; ++r) {
    const int parent = step.parents[r];
    check_slot(step.slots[r]);
    require(parent >= -1 && parent < int(live_.size()), "a parent is not a row of the previous step");
    require(step.counts[r] >= 0, "a count is negative");
    if (parent >= 0) check_length(model_, live_[parent].length() + 1);
  }
  for (const auto& [row, tokens] : step.scored) {
    require(row >= 0 && size_t(row) < count, "tokens are to be scored for a row that does not exist");
    check_tokens(tokens, model_.decoder.embedding);
  }
}

const std::vector<TokenRow>& Stepper::step(const Step& step) {
  check_step(step);
  const Cache::Path empty;
  std::vector<Cache::Path> paths;
  std::vector<TokenRow>& rows = batch_.rows();
  batch_.start_step();
  for (size_t r = 0; r < step.tokens.size(); ++r) {
    const Cache::Path& parent = step.parents[r] < 0 ? empty : live_[step.parents[r]];
    paths.push_back(batch_.add_row(slots_[step.slots[r]], parent, step.tokens[r], step.counts[r]));
    if (step.states) rows[r].state = step.states + r * model_.settings.d_model;
  }
  live_ = std::move(paths);
  for (const auto& [r, tokens] : step.scored) {
    rows[r].scored = tokens.data();
    rows[r].scored_count = int(tokens.size());
  }
  batch_.finish_step();
  for (const TokenRow& row : rows) require(row.finite(), kNotFiniteMessage);
  return rows;
}

void Stepper::force(Scoring& scoring) {
  scoring.check(model_);
  batch_.score({&scoring});
  require(!scoring.log_probs.empty(), kNotFiniteMessage);
}

}  // namespace dragoman
