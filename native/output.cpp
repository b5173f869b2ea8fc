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
constexpr int kOutputRows = 24;    // Logits exist for this many rows at a time.
constexpr int kAllowedRows = 128;  // Likewise, where a lexicon allows few.

// What a thread keeps to itself. It serves every model that the thread works for.
struct Scratch {
  Buffer<float> logits, scores, estimates;
  Buffer<int32_t> ids;
  Buffer<Candidate> candidates;
};
thread_local Scratch scratch;

}  // namespace

Allowed::Allowed(const Model& model, const Lexicon& lexicon, const Ids& source) {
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
  int32_t *order = space_.order.data() + first_, *end = order + count_;
  std::iota(order, end, 0);
  end = std::partition(order, end, [&](int r) { return !rows_[r].given; });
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
  const auto size = [&](int r) { return rows_[indices[r]].allowed->size(); };
  for (int r = 0; r < count; ++r) profile_->multiply_adds[products_] += double(size(r)) * model_.width;
  if (count == 1) {  // Too few rows to go round, so the members share its tokens.
    const int index = indices[0];
    float* estimates = scratch.logits.reserve(strides_.logits);
    load_state(index);
    share(size(0) / kLanes, kMultiplyAddsWorthSharing / kLanes / model_.width + 1, [=](int first, int last) {
      estimate_groups(index, first, last, estimates);
      record_time(products_);
    });
    return choose_allowed(index, estimates);
  }
  share(count, 1, [&](int first, int last) {
    for (int start = first; start < last; start += kAllowedRows) {
      const int end = std::min(last, start + kAllowedRows);
      int total = 0;
      for (int r = start; r < end; ++r) total += size(r);
      float* estimates = scratch.estimates.reserve(padded(total, 1 << 14));
      estimate_allowed(indices + start, end - start, estimates);
      for (int r = start; r < end; estimates += size(r++)) choose_allowed(indices[r], estimates);
    }
  });
}

void Pass::choose_allowed(int index, const float* estimates) {
  TokenRow& row = rows_[index];
  const int size = row.allowed->size(), least = std::max(kAllowedShortlist, 2 * row.wanted);
  int32_t* ids = scratch.ids.reserve(size);
  const Shortlist found = kernels_.shortlist(estimates, size, least, scratch.scores.reserve(size), ids);
  std::transform(ids, ids + found.size, ids, [&](int place) { return row.allowed->tokens[place]; });
  rescore(row, stream(index), found, ids);
  record_time(Profile::kSelection);
}

// Leaves each row's estimates after those of the row before. Sentences allow many of the same tokens, so all
// go through one stretch of the table, while it is in the CPU's cache, before any goes on to the next.
void Pass::estimate_allowed(const int32_t* indices, int count, float* all_estimates) {
  std::for_each(indices, indices + count, [&](int index) { load_state(index); });
  std::array<int, kAllowedRows> done = {};  // Of each row, in groups.
  const int stretch = count == 1 ? model_.vocabulary : kStretchBytes / model_.width + 1;
  for (int end = stretch; end < model_.vocabulary + stretch; end += stretch) {
    float* estimates = all_estimates;
    for (int r = 0; r < count; ++r) {
      const Allowed& allowed = *rows_[indices[r]].allowed;
      const int first = done[r];
      while (done[r] < allowed.size() / kLanes && allowed.tokens[done[r] * kLanes] < end) ++done[r];
      estimate_groups(indices[r], first, done[r], estimates);
      estimates += allowed.size();
    }
  }
  record_time(products_);
}

// Takes a row's state as the input of `estimate_groups`.
void Pass::load_state(int index) {
  ranges()[index] = kernels_.quantise(stream(index), model_.width, kSevenBits, state_input(index));
}

// Estimates some groups of kLanes among a row's allowed tokens.
void Pass::estimate_groups(int index, int first, int last, float* estimates) {
  const Allowed& allowed = *rows_[index].allowed;
  const int start = first * kLanes;
  const Matrix part{model_.output_rows.data, allowed.scales.data() + start, allowed.sums.data() + start,
                    allowed.bias.data() + start, last * kLanes - start, model_.width};
  const Range range = ranges()[index];
  kernels_.multiply_rows(part, &allowed.tokens[start], state_input(index), range, estimates + start);
}

void Pass::answer(const Screen* screen, const int32_t* indices, int count) {
  const int rounds = (count + kOutputRows - 1) / kOutputRows;
  float* logits = scratch.logits.reserve(std::min(count, kOutputRows) * strides_.logits);
  for (int round = 0, start = 0; round < rounds; ++round) {
    const int rows = (count - start) / (rounds - round);
    const auto state = [&](int r, float* = nullptr) { return stream(indices[start + r]); };
    const Matrix& estimate = screen ? screen->expand : model_.output;
    if (screen) {
      load_input(screen->reduce, rows, state);
      multiply(screen->reduce, rows, projected(0), strides_.projected, false);
      load_input(estimate, projected(0), strides_.projected, rows);
    } else {
      load_input(estimate, rows, state);
    }
    multiply(estimate, rows, logits, strides_.logits, false);
    share(rows, 1, [&](int first, int last) {
      for (int r = first; r < last; ++r) choose(rows_[indices[start + r]], state(r), logits + r * strides_.logits);
      record_time(Profile::kSelection);
    });
    start += rows;
  }
}

void Pass::choose(TokenRow& row, const float* state, float* logits) {
  const bool screened = row.screen;
  int32_t* ids = scratch.ids.reserve(2 * model_.vocabulary);  // The source's, and the shortlist.
  float* maxima = scratch.scores.reserve(model_.vocabulary);
  if (row.wanted) std::fill(logits + model_.settings.written_tokens, logits + model_.settings.vocab_size, kBanned);
  int size = 0;
  // Copied names are rare tokens, which a low-rank estimate knows least about.
  for (int i = 0; screened && row.source && i < row.memory.count; ++i) {
    const int token = row.source[i];
    if (logits[token] == kBanned) continue;
    ids[size++] = token;
    logits[token] = kBanned;
  }
  const int least = std::max(screened ? kScreenedShortlist : kFullShortlist, 2 * row.wanted);
  Shortlist found = kernels_.shortlist(logits, model_.vocabulary, least, maxima, ids + size);
  found.size += size;
  rescore(row, state, found, ids);
}

// Answers a row from the tokens found, which are in `ids`.
void Pass::rescore(TokenRow& row, const float* state, const Shortlist& found, int32_t* ids) {
  if (row.state) std::copy_n(state, model_.settings.d_model, row.state);
  const float* bias = model_.output.bias;
  float* scores = scratch.scores.reserve(found.size);
  const auto unusable = [&](int token) { return token >= model_.settings.vocab_size || bias[token] == kBanned; };
  const int size = int(std::remove_if(ids, ids + found.size, unusable) - ids);
  kernels_.dot_rows(model_.output_rows, ids, size, state, scores);

  Candidate* candidates = scratch.candidates.reserve(size);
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
  std::partial_sort_copy(candidates, candidates + size, row.answer, row.answer + row.answered, ranks_before);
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
