// Takes some rows through the encoder or the decoder.
//
// The code runs on a team's leader, who hands out whatever is large enough. `by_rows` gives many rows to smaller
// teams, and within a team `share` divides a product by its outputs, and attention by its heads.
#pragma once

#include <array>
#include <thread>
#include <vector>

#include "audio.h"
#include "buffer.h"
#include "model.h"
#include "partitioner.h"
#include "pool.h"
#include "positions.h"

namespace dragoman {

struct Candidate {
  float log_prob;
  int32_t token;
};

// The likelier first, and of two that are equal the lower token.
inline bool ranks_before(const Candidate& a, const Candidate& b) {
  return a.log_prob > b.log_prob || (a.log_prob == b.log_prob && a.token < b.token);
}

// Where a row's attention weights go, if wanted: `data[(layer * heads + head) * stride + key]`.
struct Capture {
  float* data = nullptr;
  size_t stride = 0;
  const int32_t* chosen = nullptr;  // If set, only some heads are kept: each one's place in `data`, or -1.

  float* of(size_t layer_and_head) const {
    if (!data || (chosen && chosen[layer_and_head] < 0)) return nullptr;
    return data + (chosen ? chosen[layer_and_head] : layer_and_head) * stride;
  }
};

// Consecutive cached tokens that a row attends to.
struct Span {
  char* const* places = nullptr;
  int first = 0, count = 0;  // `first` is the position of places[0].
  Capture capture = {};
  const Audio* rounded = nullptr;  // In place of `places`: audio whose keys and values are int8.
};

// The part of the output layer that a lexicon allows for one source, as `multiply_rows` takes it.
struct Allowed {
  Allowed() = default;
  Allowed(const Model&, const Lexicon&, const Ids& source);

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
  bool given = false;              // The next token is known and needs no score, so there is no answer.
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
  Clock::time_point timed_until;
};

// What a team shares. It serves one model, whose padding stays zero in it.
struct Workspace {
  Buffer<float> stream, projected, mixed;
  Buffer<char> input;
  Buffer<Range> ranges;
  Buffer<int32_t> order;
};

// Distances between rows. The extra cache line keeps rows from falling into the same cache sets.
struct Strides {
  explicit Strides(const Model&);
  size_t stream, projected, mixed, logits;
  size_t input;  // In bytes, and the most that any product needs.
};

struct Context {
  const Model& model;
  const Kernels& kernels;
  const Sinusoids& sinusoids;
  Strides strides;
};

class alignas(kCacheLine) Pass {
 public:
  // It takes one profile for each member. Any method may throw std::bad_alloc.
  Pass(const Context&, Workspace&, Profile*, Team, TokenRow* rows, int count);

  // Leaves in each row's node the keys and values that every decoder layer reads. Takes whole sentences.
  void encode();
  // The same for audio, whose positions the rows are. An int8 model only borrows their nodes, and rounds into it.
  void encode(Audio&);
  void decode();

 private:
  // What a member must get for it to be worth the hand-over, which takes a microsecond or two.
  static constexpr int kMultiplyAddsWorthSharing = 64 << 10;
  static constexpr int kRowsWorthSharing = 4;  // In work as light as a norm.

  // layers.cpp
  void run_stack(const Stack&, const Audio* = nullptr);
  void convolve(const Audio&);
  void embed(const Stack&, bool looks_up);
  void cache_keys_and_values(const Stack&, int index);
  void add_attention(const Matrix& output, const Norm&);
  void recur(int index);
  void cache_memory();
  void round_memory(Audio&);
  void cross_attention(const Layer&, int index);
  void feed_forward(const Layer&);
  void attend(Span TokenRow::*kind, size_t offset, const float* bias, int layer);
  void attend(Span TokenRow::*kind, size_t offset, const float* bias, int layer, int first_head, int last_head);
  void attend_rounded(int row, int queries, int layer, int first_head, int last_head);
  void store_kv(const float* keys_and_values, char* place);
  size_t self_offset(const Stack&, int index) const;
  void project(const Matrix&, const Norm& before);
  void add_to_stream(const Matrix&, const Norm& after);
  void normalise_stream(const Norm&);

  // output.cpp
  void answer();
  void answer(const Screen*, const int32_t* indices, int count);
  void answer_allowed(const int32_t* indices, int count);
  void estimate_allowed(const int32_t* indices, int count, float* estimates);
  void load_state(int index);
  void estimate_groups(int index, int first, int last, float* estimates);
  void choose_allowed(int index, const float* estimates);
  void choose(TokenRow&, const float* state, float* logits);
  void rescore(TokenRow&, const float* state, const Shortlist&, int32_t* ids);

  // pass.cpp
  Pass part(int index, int parts, Team) const;
  template <class Work>
  void by_rows(const Work& work);
  template <class Work>
  void in_chunks(const Work& work);
  template <class Work>
  void share(int count, int least, const Work& work);
  template <class Source>
  void load_input(const Matrix&, int rows, const Source& row);
  void load_input(const Matrix&, const float* data, size_t stride, int rows);
  void multiply(const Matrix&, int rows, float* output, size_t stride, bool accumulate);
  size_t input_stride(const Matrix& matrix) const { return matrix.inputs * (matrix.scales ? 1 : 4) + kCacheLine; }
  void start_timing();
  void record_time(Profile::Stage);

  float* stream(int row) const { return space_.stream.data() + (first_ + row) * strides_.stream; }
  float* projected(int row) const { return space_.projected.data() + (first_projected_ + row) * strides_.projected; }
  float* mixed(int row) const { return space_.mixed.data() + (first_ + row) * strides_.mixed; }
  char* input(int row, size_t stride) const {
    return space_.input.data() + first_input_ * strides_.input + row * stride;
  }
  char* state_input(int row) const { return input(row, model_.width + kCacheLine); }
  Range* ranges() const { return space_.ranges.data() + first_; }

  const Model& model_;
  const Kernels& kernels_;
  const Sinusoids& sinusoids_;
  const Strides& strides_;
  Workspace& space_;
  Profile* profile_;
  Team team_;
  std::thread::id timed_thread_;  // The leader, if the profile is on.
  TokenRow* rows_;
  int count_;
  int first_ = 0, first_input_ = 0, first_projected_ = 0;  // Where its rows begin in the workspace.
  Profile::Stage products_ = Profile::kEncoderProducts;
};

// Calls work(pass) for passes that have all the rows between them. Each may rely only on what earlier calls have done.
template <class Work>
void Pass::by_rows(const Work& work) {
  const int teams = teams_for(model_, count_, team_.size());
  if (teams == 1) return work(*this);
  team_.split(teams, [&](int index, Team team) {
    Pass pass = part(index, teams, team);
    work(pass);
  });
  record_time(Profile::kWaiting);
}

// Calls work(pass) for a few rows at a time, so that a long source's rows stay in the CPU's cache from one product
// to the next. All use the room that the first has for its input and, unless `work` moves that, its projections.
template <class Work>
void Pass::in_chunks(const Work& work) {
  const int chunks = count_ > 2 * kRowsAtOnce ? (count_ + kRowsAtOnce - 1) / kRowsAtOnce : 1;
  for (int index = 0; index < chunks; ++index) {
    Pass chunk = *this;
    const int first = count_ * index / chunks;
    chunk.rows_ += first;
    chunk.first_ += first;
    chunk.count_ = count_ * (index + 1) / chunks - first;
    work(chunk);
  }
}

// Calls work(first, last) on equal ranges that cover 0 to `count`. None is split to be shorter than `least`.
template <class Work>
void Pass::share(int count, int least, const Work& work) {
  const int parts = std::clamp(count / least, 1, team_.size());
  team_.run(parts, [=](int part) { work(count * part / parts, count * (part + 1) / parts); });
  if (parts > 1) record_time(Profile::kWaiting);
}

// Takes row(0, spare), row(1, spare)… as the input of the next products. Each may be made in `spare`.
template <class Source>
void Pass::load_input(const Matrix& matrix, int rows, const Source& row) {
  share(rows, kRowsWorthSharing, [&](int first, int last) {
    thread_local Buffer<float> scratch;
    float* spare = scratch.reserve(matrix.inputs);
    for (int r = first; r < last; ++r) {
      char* target = input(r, input_stride(matrix));
      if (matrix.scales) ranges()[r] = kernels_.quantise(row(r, spare), matrix.inputs, kEightBits, target);
      else std::memcpy(target, row(r, spare), matrix.inputs * sizeof(float));
    }
    record_time(Profile::kRows);
  });
}

}  // namespace dragoman
