// The output layer (§3.4): estimate every logit, then score the likely tokens with unrounded inputs.
//
// The estimate comes from the model's screen or from the whole matrix. Tokens that are not rescored still
// count, by their estimates, in the softmax's denominator.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "pass.h"

namespace dragoman {
namespace {

constexpr int kScreenedShortlist = 128, kFullShortlist = 16;

bool better(const Candidate& a, const Candidate& b) {
  return a.log_prob > b.log_prob || (a.log_prob == b.log_prob && a.token < b.token);
}

}  // namespace

// Rows of several directions share the decoder's products, and part only here.
void Pass::answer() {
  int32_t* order = scratch_.order.data();
  std::iota(order, order + count_, 0);
  for (int32_t *first = order, *end = order + count_; first < end;) {
    const Screen* screen = rows_[*first].screen;
    int32_t* last = std::partition(first, end, [&](int r) { return rows_[r].screen == screen; });
    answer(screen, first, int(last - first));
    first = last;
  }
}

void Pass::answer(const Screen* screen, const int32_t* indices, int count) {
  const int rounds = (count + kOutputRows - 1) / kOutputRows;
  float* logits = space_.logits.data();
  for (int round = 0, start = 0; round < rounds; ++round) {
    const int rows = (count - start) / (rounds - round);
    const auto state = [&](int r) { return stream(indices[start + r]); };
    const Matrix& estimate = screen ? screen->expand : model_.output;
    if (screen) {
      load_input(screen->reduce, rows, state);
      multiply(screen->reduce, rows, projected(0), strides_.projected, false);
      load_input(estimate, projected(0), strides_.projected, rows);
    } else {
      load_input(estimate, rows, state);
    }
    multiply(estimate, rows, logits, strides_.logits, false);
    const auto [first, last] = share(rows);
    for (int r = first; r < last; ++r) choose(rows_[indices[start + r]], state(r), logits + r * strides_.logits);
    record_time(Profile::kSelection);
    barrier();
    start += rows;
  }
}

void Pass::choose(Row& row, const float* state, float* logits) {
  const bool screened = row.screen;
  if (row.state) std::copy_n(state, model_.settings.d_model, row.state);
  const float* bias = model_.output.bias;
  int32_t* ids = scratch_.ids.data();
  float* scores = scratch_.scores.data();
  int size = 0;
  // Copied names are rare tokens, which a low-rank estimate knows least about.
  for (int i = 0; screened && row.source && i < row.memory.count; ++i) {
    const int token = row.source[i];
    if (logits[token] == kBanned) continue;
    ids[size++] = token;
    logits[token] = kBanned;
  }
  const int least = std::max(screened ? kScreenedShortlist : kFullShortlist, 2 * row.wanted);
  const Shortlist found = kernels_.shortlist(logits, model_.vocabulary, least, scores, ids + size);
  const auto unusable = [&](int token) { return token >= model_.settings.vocab_size || bias[token] == kBanned; };
  size = int(std::remove_if(ids, ids + size + found.size, unusable) - ids);
  kernels_.dot_rows(model_.output_rows, ids, size, state, scores);

  Candidate* candidates = scratch_.candidates.data();
  float peak = found.peak;
  for (int i = 0; i < size; ++i) {
    candidates[i] = {scores[i] + bias[ids[i]], ids[i]};
    peak = std::max(peak, candidates[i].log_prob);
  }
  float total = found.rest * std::exp(found.peak - peak);
  for (int i = 0; i < size; ++i) total += std::exp(candidates[i].log_prob - peak);
  const float normaliser = peak + std::log(total);
  if (size == 0 || !std::isfinite(normaliser)) {  // Checked before sorting, which NaN would derail.
    row.answered = -1;
    return;
  }

  row.answered = std::min(row.wanted, size);
  std::partial_sort_copy(candidates, candidates + size, row.answer, row.answer + row.answered, better);
  for (int i = 0; i < row.scored_count; ++i) {
    const int32_t token = row.scored[i];
    kernels_.dot_rows(model_.output_rows, &token, 1, state, scores);
    row.answer[row.answered++] = {bias[token] == kBanned ? -INFINITY : scores[0] + bias[token], token};
  }
  for (int i = 0; i < row.answered; ++i) {
    row.answer[i].log_prob = std::min(row.answer[i].log_prob - normaliser, 0.0f);
  }
}

}  // namespace dragoman
