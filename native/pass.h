// One thread's part in taking some rows through the encoder or the decoder.
//
// A team of threads shares the rows. Each member runs the same code on its own share of every product's
// outputs and of the heads, and they meet at barriers. A team of one never waits.
#pragma once

#include <array>
#include <chrono>
#include <vector>

#include "model.h"
#include "pool.h"
#include "positions.h"

namespace dragoman {

struct Candidate {
  float log_prob;
  int32_t token;
};

// Where a row's attention weights go, if wanted: `data[(layer * heads + head) * stride + key]`.
struct Capture {
  float* data = nullptr;
  size_t stride = 0;
};

// Consecutive cached tokens that a row attends to.
struct Span {
  char* const* places = nullptr;
  int first = 0, count = 0;  // `first` is the position of places[0].
  Capture capture = {};
};

// The part of the output layer that a lexicon allows for one source, as `multiply_rows` takes it.
struct Allowed {
  Allowed() = default;
  Allowed(const Model&, const Lexicon&, const Ids& source, const Ids& also);

  int size() const { return int(bias.size()); }  // With padding.

  Ids tokens, sums;
  std::vector<float> scales, bias;
};

// One token on its way through a stack.
struct TokenRow {
  int token = 0, position = 0;
  Span self;    // What it attends to, itself included.
  Span memory;  // In the decoder, the source.

  // The decoder's answer: the `wanted` best tokens, then those in `scored`.
  int wanted = 0;
  const Screen* screen = nullptr;  // With neither of these two, the whole output layer is used.
  const Allowed* allowed = nullptr;
  const int32_t* scored = nullptr;
  int scored_count = 0;
  const int32_t* source = nullptr;  // `memory.count` tokens that the screen must let through, or null.
  float* state = nullptr;           // If set, receives the input of the output layer.
  Candidate* answer = nullptr;
  int answered = 0;  // Negative if the scores were not finite.

  bool finite() const { return answered >= 0; }
  char* place() const { return self.places[position - self.first]; }
};

// Seconds and multiply-adds by stage, for benchmarks.
struct alignas(kCacheLine) Profile {
  enum Stage { kEncoderProducts, kDecoderProducts, kOutputProducts, kAttention, kRows, kSelection, kWaiting, kStages };
  bool on = false;
  std::array<double, kStages> seconds = {}, multiply_adds = {};
};

// What a team shares.
struct Workspace {
  Buffer<float> stream, projected, mixed, logits;
  Barrier barrier;
};

// What a thread keeps to itself.
struct Scratch {
  Buffer<char> input;
  Buffer<Range> ranges;
  Buffer<uint32_t> steps;
  Buffer<float> row, weights, scores, estimates;
  Buffer<int32_t> ids, order;
  Buffer<Candidate> candidates;
};

// Distances between rows. The extra cache line keeps rows from falling into the same cache sets.
struct Strides {
  explicit Strides(const Model&);
  size_t stream, projected, mixed, logits, widest_input;
};

struct Context {
  const Model& model;
  const Kernels& kernels;
  const Sinusoids& sinusoids;
  Strides strides;

  // All allocation happens in these two, before a pass starts.
  void reserve(Workspace&, int rows, int rows_with_logits) const;
  void reserve(Scratch&, int rows, int longest_span, int most_allowed) const;
};

class Pass {
 public:
  Pass(const Context&, Workspace&, Scratch&, Profile&, int member, int members);

  // Leaves in each row's node the keys and values that every decoder layer reads. Takes whole sentences.
  void encode(TokenRow* rows, int count);
  void decode(TokenRow* rows, int count);

 private:
  static constexpr int kOutputRows = 24;  // Logits exist for this many rows at a time.
  static constexpr int kAllowedRows = 128;  // Likewise, where a lexicon allows few.
  friend struct Context;

  // layers.cpp
  void run_stack(const Stack&);
  void embed(const Stack&);
  void self_attention(const Stack&, int index);
  void ssru(const Layer&, int index);
  void cross_attention(const Layer&, int index);
  void feed_forward(const Layer&);
  void attend(Span TokenRow::*kind, size_t offset, const float* bias, int layer);
  void store_kv(const float* keys_and_values, char* place);
  void project(const Matrix&, const Norm& before);
  void add_to_stream(const Matrix&, const Norm& after);
  void normalise_stream(const Norm&);

  // output.cpp
  void answer();
  void answer(const Screen*, const int32_t* indices, int count);
  void answer_allowed(const int32_t* indices, int count);
  void estimate_allowed(const int32_t* indices, int count, float* estimates, bool shared);
  void choose_allowed(int index, const float* estimates);
  void choose(TokenRow&, const float* state, float* logits);
  void rescore(TokenRow&, const float* state, const Shortlist&);

  // pass.cpp
  template <class Source>
  void load_input(const Matrix&, int rows, const Source& row);
  void load_input(const Matrix&, const float* data, size_t stride, int rows);
  void multiply(const Matrix&, int rows, float* output, size_t stride, bool accumulate);
  size_t input_stride(const Matrix& matrix) const { return matrix.inputs * (matrix.scales ? 1 : 4) + kCacheLine; }
  std::pair<int, int> share(int count) const;
  void barrier();
  void record_time(Profile::Stage);

  float* stream(int row) const { return space_.stream.data() + row * strides_.stream; }
  float* projected(int row) const { return space_.projected.data() + row * strides_.projected; }

  const Model& model_;
  const Kernels& kernels_;
  const Sinusoids& sinusoids_;
  const Strides& strides_;
  Workspace& space_;
  Scratch& scratch_;
  Profile& profile_;
  int member_, members_;
  TokenRow* rows_ = nullptr;
  int count_ = 0;
  Profile::Stage products_ = Profile::kEncoderProducts;
  std::chrono::steady_clock::time_point timed_until_;
};

// Takes row(0), row(1)… as the input of the next products. Every member does so for itself, which is
// cheaper than another barrier.
template <class Source>
void Pass::load_input(const Matrix& matrix, int rows, const Source& row) {
  for (int r = 0; r < rows; ++r) {
    char* input = scratch_.input.data() + r * input_stride(matrix);
    if (matrix.scales) scratch_.ranges.data()[r] = kernels_.quantise(row(r), matrix.inputs, kEightBits, input);
    else std::memcpy(input, row(r), matrix.inputs * sizeof(float));
  }
  record_time(Profile::kRows);
}

}  // namespace dragoman
