// The output layer (§3.4): estimate every logit, then score the likely tokens with unrounded inputs.
//
// The estimate comes from the model's screen, from the whole matrix, or from the rows of it that a lexicon
// allows. Tokens that are estimated but not rescored still count in the softmax's denominator.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "pass.h"

namespace dragoman {
namespace {

constexpr int kScreenedShortlist = 128, kFullShortlist = 16, kAllowedShortlist = 6;
constexpr int kStretchBytes = 512 << 10;

bool better(const Candidate& a, const Candidate& b) {
  return a.log_prob > b.log_prob || (a.log_prob == b.log_prob && a.token < b.token);
}

}  // namespace

Allowed::Allowed(const Model& model, const Lexicon& lexicon, const Ids& source, const Ids& also) {
  const Settings& s = model.settings;
  std::vector<uint64_t> chosen(model.vocabulary / 64);
  const auto allow = [&](int32_t token) {
    if (token >= 0 && token < s.vocab_size) chosen[token / 64] |= uint64_t(1) << token % 64;
  };
  const auto allow_entry = [&](int entry) {
    std::for_each(lexicon.targets + lexicon.offsets[entry], lexicon.targets + lexicon.offsets[entry + 1], allow);
  };
  allow_entry(model.encoder.embedding.rows);
  for (int token : source) {
    allow_entry(token);
    if (!s.source_vocab_size) allow(token);
  }
  std::for_each(also.begin(), also.end(), allow);
  int count = 0;
  for (uint64_t bits : chosen) count += __builtin_popcountll(bits);
  const int size = padded(std::max(count, 1), kBlock);
  tokens.resize(size + kLanes), sums.resize(size), scales.resize(size), bias.resize(size, kBanned);
  for (int word = 0, i = 0; i < count; ++word) {
    for (uint64_t bits = chosen[word]; bits; bits &= bits - 1, ++i) {
      const int token = tokens[i] = word * 64 + __builtin_ctzll(bits);
      sums[i] = lexicon.sums[token];
      scales[i] = model.output_rows.scales[token];
      bias[i] = model.output.bias[token];
    }
  }
}

// Rows of several directions share the decoder's products, and part only here.
void Pass::answer() {
  int32_t *order = scratch_.order.data(), *end = order + count_;
  std::iota(order, end, 0);
  int32_t* first = std::partition(order, end, [&](int r) { return rows_[r].allowed; });
  if (first != order) answer_allowed(order, int(first - order));
  while (first < end) {
    const Screen* screen = rows_[*first].screen;
    int32_t* last = std::partition(first, end, [&](int r) { return rows_[r].screen == screen; });
    answer(screen, first, int(last - first));
    first = last;
  }
}

void Pass::answer_allowed(const int32_t* indices, int count) {
  const auto [first, last] = share(count);
  if (count < std::min(members_, kOutputRows)) {  // Too few rows to go round, so the members share each.
    const float* estimates = space_.logits.data();
    estimate_allowed(indices, count, space_.logits.data(), true);
    barrier();
    for (int r = 0; r < last; ++r) {
      if (r >= first) choose_allowed(indices[r], estimates);
      estimates += rows_[indices[r]].allowed->size();
    }
  } else {
    for (int start = first; start < last; start += kAllowedRows) {
      const int end = std::min(last, start + kAllowedRows);
      float* estimates = scratch_.estimates.data();
      estimate_allowed(indices + start, end - start, estimates, false);
      for (int r = start; r < end; ++r) {
        choose_allowed(indices[r], estimates);
        estimates += rows_[indices[r]].allowed->size();
      }
    }
  }
  record_time(Profile::kSelection);
  barrier();
}

void Pass::choose_allowed(int index, const float* estimates) {
  TokenRow& row = rows_[index];
  int32_t* ids = scratch_.ids.data();
  const int least = std::max(kAllowedShortlist, 2 * row.wanted);
  const Shortlist found = kernels_.shortlist(estimates, row.allowed->size(), least, scratch_.scores.data(), ids);
  std::transform(ids, ids + found.size, ids, [&](int place) { return row.allowed->tokens[place]; });
  rescore(row, stream(index), found);
}

// Leaves each row's estimates after those of the row before. Sentences allow many of the same tokens, so all
// go through one stretch of the table, while it is in the CPU's cache, before any goes on to the next.
void Pass::estimate_allowed(const int32_t* indices, int count, float* all_estimates, bool shared) {
  const auto input = [&](int r) { return scratch_.input.data() + r * (model_.width + kCacheLine); };
  Range* ranges = scratch_.ranges.data();
  std::array<std::pair<int, int>, kAllowedRows> left;  // Of each row, in groups of kLanes tokens.
  for (int r = 0; r < count; ++r) {
    const int groups = rows_[indices[r]].allowed->size() / kLanes;
    left[r] = shared ? share(groups) : std::pair(0, groups);
    ranges[r] = kernels_.quantise(stream(indices[r]), model_.width, kSevenBits, input(r));
  }
  const int stretch = count == 1 ? model_.vocabulary : kStretchBytes / model_.width + 1;
  for (int end = stretch; end < model_.vocabulary + stretch; end += stretch) {
    float* estimates = all_estimates;
    for (int r = 0; r < count; ++r) {
      const Allowed& allowed = *rows_[indices[r]].allowed;
      auto& [next, last] = left[r];
      const int first = next * kLanes;
      while (next < last && allowed.tokens[next * kLanes] < end) ++next;
      const Matrix part{model_.output_rows.data, allowed.scales.data() + first, allowed.sums.data() + first,
                        allowed.bias.data() + first, next * kLanes - first, model_.width};
      kernels_.multiply_rows(part, &allowed.tokens[first], input(r), ranges[r], estimates + first);
      profile_.multiply_adds[products_] += double(part.outputs) * part.inputs;
      estimates += allowed.size();
    }
  }
  record_time(products_);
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

void Pass::choose(TokenRow& row, const float* state, float* logits) {
  const bool screened = row.screen;
  int32_t* ids = scratch_.ids.data();
  int size = 0;
  // Copied names are rare tokens, which a low-rank estimate knows least about.
  for (int i = 0; screened && row.source && i < row.memory.count; ++i) {
    const int token = row.source[i];
    if (logits[token] == kBanned) continue;
    ids[size++] = token;
    logits[token] = kBanned;
  }
  const int least = std::max(screened ? kScreenedShortlist : kFullShortlist, 2 * row.wanted);
  Shortlist found = kernels_.shortlist(logits, model_.vocabulary, least, scratch_.scores.data(), ids + size);
  found.size += size;
  rescore(row, state, found);
}

// Answers a row from the tokens found, which are in the scratch's `ids`.
void Pass::rescore(TokenRow& row, const float* state, const Shortlist& found) {
  if (row.state) std::copy_n(state, model_.settings.d_model, row.state);
  const float* bias = model_.output.bias;
  int32_t* ids = scratch_.ids.data();
  float* scores = scratch_.scores.data();
  const auto unusable = [&](int token) { return token >= model_.settings.vocab_size || bias[token] == kBanned; };
  const int size = int(std::remove_if(ids, ids + found.size, unusable) - ids);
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
