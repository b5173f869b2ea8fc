// The parts of a training step on which PyTorch spends several passes over memory, each in one, and its products.
//
// Unlike the engine's kernels these use fused multiply-adds, so instruction sets differ in the last bits.
// Threads do not: each item is computed by itself.
#pragma once

#include <cstddef>
#include <cstdint>

namespace dragoman {

// A matrix of float32 or bfloat16, whose rows may lie apart.
struct Rows {
  char* data = nullptr;
  size_t stride = 0;  // In bytes.
  int64_t count = 0;
  int width = 0;
  bool bfloat16 = false;
};

struct Projections {
  Rows query, key, value;  // [tokens][heads · size]
};

// Equation 1 for sentences that lie end to end. An item is one head of one sentence.
struct SentenceAttention {
  Projections input;
  const int64_t *query_starts, *key_starts;  // Each sentence's first row, and then the end of the last.
  int heads;
  bool causal;
  float scale;
  Rows output;            // Written on the way forward. On the way back it is read, as the output's gradient,
  Projections gradients;  // and these are written.
};

// output = left · right + addend, in float32.
struct FloatProduct {
  Rows left, right;  // As they lie in memory.
  bool left_transposed, right_transposed;
  Rows addend;  // It may have no data, be one row over and over, or be the output itself.
  Rows output;
};

struct Interval {
  int begin, end;
};

struct TrainingKernels {
  size_t (*attention_scratch)(int longest, int head_size);  // In floats.
  void (*attend)(const SentenceAttention&, int64_t item, float* scratch);
  void (*attend_backward)(const SentenceAttention&, int64_t item, float* scratch);
  // The seed and an element's place decide, so the way back needs no stored mask.
  void (*dropout)(const Rows& x, const Rows& y, int64_t row, float chance, uint32_t seed);
  // Turns a row of logits into the smoothed loss's gradient, and returns the target's negative log-probability.
  // `share` is wanted of each logit that is not −∞. The scratch holds the width, and 16 more.
  float (*cross_entropy)(const Rows& logits, int64_t row, int target, float smoothing, float share, float* scratch);
  size_t product_scratch;  // In floats.
  // These rows and columns of the output. Each element is summed in one order, however the work is divided.
  void (*multiply)(const FloatProduct&, Interval rows, Interval columns, float* scratch);
};

}  // namespace dragoman
