// The arithmetic of the engine, as a table of functions that is compiled once per instruction set.
//
// Every kernel computes a row from that row alone, and sums in a fixed order over 16 logical lanes with no
// fused multiply-add. So neither the batch, nor the threads, nor the instruction set changes a bit.
#pragma once

#include <cstddef>
#include <cstdint>

namespace dragoman {

constexpr int kLanes = 16;         // Columns in a weight panel, and lanes in every sum.
constexpr int kBlock = 64;         // Widths are padded with zeros to a multiple of this,
constexpr int kHeadBlock = 32;     // and the size of a head to a multiple of this.
constexpr int kRun = 32;           // Inputs that AVX2 multiplies before it widens their sums.
constexpr float kBanned = -1e30f;  // The output bias of a token that is never produced.

// Bytes are interleaved within each block of 64 values: word i holds values i, i+16, i+32 and i+48.
// That lets any vector unit pack and unpack them with shifts alone.

// int8: [outputs / 16][inputs / 4][16][4], within ±63 so that AVX2's 16-bit pair sums cannot saturate.
// sparse int8: [outputs / 64][inputs][64], where byte 16a + 4b + c of a line is output 16b + 4a + c.
// float32: [outputs / 16][inputs][16].
struct Matrix {
  const void* data = nullptr;
  const float* scales = nullptr;  // Per output. Null for float32.
  const int32_t* sums = nullptr;  // Each output's weights added up, to take out an input's zero point.
  const float* bias = nullptr;
  int outputs = 0, inputs = 0;
  bool sparse = false;  // It takes only inputs that are never negative, and skips their zeros.
  // Dense int8, for AVX2's 16-bit sums. Each takes the first or the last two weights of every step in a run.
  const int16_t* run_sums = nullptr;  // [outputs / 16][inputs / kRun][16][2]: those weights added up.
  // [outputs / 16][inputs / kRun]: the sums fit if the squares of half their inputs add up to no more than this.
  const int32_t* run_limits = nullptr;
  bool pads_heads = false;  // Only then is it worth looking for empty panels on every instruction set.
};

constexpr int32_t kEmptyPanel = 1 << 16;  // The limit throughout a panel of zeros, such as pads a head of 48.

// Rows that are read one at a time: embeddings, and the output layer for rescoring.
struct Table {
  const void* data = nullptr;
  const float* scales = nullptr;  // Per row. Null for float32.
  int rows = 0, width = 0;
};

struct Norm {
  const float* gain = nullptr;
  const float* bias = nullptr;  // Null for RMSNorm.
  int size = 0;                 // Without padding.
  float epsilon = 0;
};

enum class Activation { kRelu, kGelu, kGeluTanh, kSwish };

// How finely `quantise` divides a row's range. One step is spare, as the zero point and a value may both round up.
constexpr int kEightBits = 254, kSevenBits = 126;

// value = scale * (byte - zero)
struct Range {
  float scale;
  int32_t zero;
};

struct Product {
  const void* input;  // Bytes from `quantise` for an int8 matrix, else floats.
  size_t input_stride;  // In bytes.
  const Range* ranges;
  int rows;
  int first, last;  // The outputs to compute: multiples of kBlock.
  float* output;
  size_t output_stride;
  bool accumulate;
  uint32_t* scratch;  // For an int8 matrix: sparse_words(inputs) for each row, up to kSparseRows.
};

constexpr int kSparseRows = 128;
static constexpr size_t sparse_words(size_t inputs) { return 2 * inputs + 64; }

// One query against `count` positions, for a range of heads.
struct Attend {
  const float* query;
  const char* const* positions;
  int count;
  const char* const* upcoming;  // The next query's positions, to fetch ahead of time.
  int upcoming_count;
  size_t key_offset, value_offset;  // In bytes from a position's start.
  bool compact;                     // bfloat16 from `compress`, else float32.
  int first_head, last_head, key_size, value_size;
  const float* bias;  // [heads][bias_size] by distance, constant over 16 entries at each end. May be null.
  int bias_size, bias_start;
  float* weights;  // Written: [last_head - first_head][count rounded up to kLanes].
  float* output;
  int previous_count = 0;  // That of the query before, which has fetched as many of these values.
};

// Further queries for the same positions. With a bias, each stands one position after the one before.
struct Queried {
  int count;  // The first included.
  size_t query_stride, output_stride;
  float* scratch;  // [key_size + value_size + kQueriesAtOnce][the positions' count rounded up to kLanes]
};

constexpr int kQueriesAtOnce = 8;

// One head's keys and values in int8: two matrices for each kBlock positions, padded to multiples of kBlock.
static constexpr size_t int8_matrix_floats(size_t outputs, size_t inputs) { return outputs * (2 + inputs / 4); }
static constexpr size_t int8_head_floats(size_t count, size_t key_size, size_t value_size) {
  const size_t keys = key_size + key_size % kBlock, values = value_size + value_size % kBlock;
  return (count + kBlock - 1) / kBlock * (int8_matrix_floats(kBlock, keys) + int8_matrix_floats(values, kBlock));
}
// The scratch of `round_head`, and that which `attend_int8` needs in place of `Queried`'s.
static constexpr size_t rounding_floats(size_t key_size, size_t value_size) {
  const size_t keys = key_size + key_size % kBlock, values = value_size + value_size % kBlock;
  return keys + kBlock * (keys + values);
}
static constexpr size_t int8_attention_floats(size_t count, size_t key_size, size_t value_size) {
  return rounding_floats(key_size, value_size) + int8_head_floats(count, key_size, value_size);
}

// Up to kQueriesAtOnce queries of one head, against some of the positions that `round_head` has rounded.
struct AttendRounded {
  const float* head;
  int positions, first, last;
  int key_size, value_size, queries;
  const float* query;
  size_t query_stride;
  float* output;
  size_t output_stride;
  // `rounded_weights_floats` of scratch. Written from `first` to `last`: [queries][positions rounded up to kBlock].
  float* weights;
};

static constexpr size_t rounded_weights_floats(size_t positions, size_t key_size, size_t value_size) {
  return kQueriesAtOnce * (positions + key_size + value_size + 2 * kBlock);
}

struct Shortlist {
  int size;
  float peak;  // The largest logit.
  float rest;  // The sum of exp(logit - peak) over those left out.
};

struct Kernels {
  const char* name;
  void (*normalise)(const Norm&, const float* x, float* y);
  // y = activation(x) * factor, or activation(x) if `factor` is null.
  void (*activate)(Activation, const float* x, const float* factor, float* y, int size);
  // An SSRU's step: cell = f * before + (1 - f) * content with f = sigmoid(gate), and y += relu(cell). Null is zeros.
  void (*recur)(const float* content, const float* gate, const float* before, float* cell, float* y, int size);
  Range (*quantise)(const float* x, int size, int steps, void* bytes);
  void (*multiply)(const Matrix&, const Product&);
  void (*compress)(const float* x, int size, void* halves);
  void (*attend)(const Attend&);
  void (*attend_shared)(const Attend&, const Queried&);  // It does not write `weights`.
  void (*attend_int8)(const Attend&, const Queried&);    // It needs a compact cache, and `weights` as scratch.
  // Fills `int8_head_floats` from a compact cache. The job's `weights` are the scratch.
  void (*round_head)(const Attend&, int head, float* rounded);
  void (*attend_rounded)(const AttendRounded&);
  void (*look_up)(const Table&, int row, float scale, float* y);
  void (*dot_rows)(const Table&, const int32_t* rows, int count, const float* x, float* y);
  // The product of a seven-bit input with some rows of an int8 table. The matrix has the table's data, and all
  // else by place in `rows`, which has kLanes more entries than the matrix has outputs.
  void (*multiply_rows)(const Matrix&, const int32_t* rows, const void* input, Range, float* y);
  // Lists at least the `wanted` largest logits that are not banned. `scratch` and `ids` hold `size` each.
  Shortlist (*shortlist)(const float* logits, int size, int wanted, float* scratch, int32_t* ids);
};

}  // namespace dragoman
