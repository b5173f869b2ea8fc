// Compiled once per instruction set, like kernels.cpp.
#include "training.h"

#include "vectors.h"

namespace dragoman {
namespace {

using Shorts = uint16_t __attribute__((vector_size(2 * kWidth)));

constexpr int kRows = kWidth == 16 ? 8 : 4;  // Of a product's tile. It divides kLanes.
constexpr float kInfinity = __builtin_inff();

INLINE int smaller(int a, int b) { return a < b ? a : b; }

// The elements from `column` on, with zeros past `end`.
INLINE Floats read(const Rows& x, int64_t row, int column, int end) {
  const int size = x.bfloat16 ? 2 : 4;
  const char* from = x.data + row * x.stride + size_t(column) * size;
  Floats tail = {};
  if (end - column < kWidth) from = (const char*)__builtin_memcpy(&tail, from, (end - column) * size);
  return x.bfloat16 ? (Floats)(__builtin_convertvector(load<Shorts>(from), Words) << 16) : load(from);
}

INLINE void write(const Rows& y, int64_t row, int column, int end, Floats values) {
  const int size = y.bfloat16 ? 2 : 4;
  char* const place = y.data + row * y.stride + size_t(column) * size;
  Floats tail;
  char* const to = end - column < kWidth ? (char*)&tail : place;
  if (y.bfloat16) {
    const Words bits = (Words)values, rounded = bits + 0x7fff + (bits >> 16 & 1);
    store(to, __builtin_convertvector((values == values ? rounded : bits) >> 16, Shorts));
  } else {
    store(to, values);
  }
  if (to != place) __builtin_memcpy(place, to, (end - column) * size);
}

INLINE void transpose_square(const float* x, size_t x_stride, float* y, size_t y_stride) {
  Floats rows[kWidth], next[kWidth];
  UNROLL for (int i = 0; i < kWidth; ++i) rows[i] = load(x + i * x_stride);
  UNROLL for (int round = 1; round < kWidth; round *= 2) {
    UNROLL for (int i = 0; i < kWidth / 2; ++i) {
      next[i] = halves<1, 0>(rows[2 * i], rows[2 * i + 1], EachLane{});
      next[i + kWidth / 2] = halves<1, 1>(rows[2 * i], rows[2 * i + 1], EachLane{});
    }
    UNROLL for (int i = 0; i < kWidth; ++i) rows[i] = next[i];
  }
  UNROLL for (int i = 0; i < kWidth; ++i) store(y + i * y_stride, rows[i]);
}

// exp(x) for x <= 0, but 0 where its products with small gradients would be slow denormals.
INLINE Floats probability(Floats x) { return x < -40.0f ? Floats{} : exponential(x); }

// A matrix in the scratch, with both sides padded to kLanes. The padding may hold anything.
struct Block {
  float* data;
  int rows, columns, stride;

  float* row(int index) const { return data + size_t(index) * stride; }
};

// A block as a product's left side, transposed or not.
struct Left {
  const float* data;
  int rows, row_step, column_step;
};

INLINE Left plain(const Block& a) { return {a.data, a.rows, a.stride, 1}; }
INLINE Left flipped(const Block& a) { return {a.data, a.columns, 1, a.stride}; }

template <int Vectors>
INLINE void multiply_tile(const Left& a, const Block& b, const Block& c, int row, int column) {
  Floats sums[kRows][Vectors] = {};
  const float* left = a.data + size_t(row) * a.row_step;
  for (int k = 0; k < b.rows; ++k, left += a.column_step) {
    UNROLL for (int r = 0; r < kRows; ++r) {
      UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] += left[r * a.row_step] * load(b.row(k) + column + v * kWidth);
    }
  }
  UNROLL for (int r = 0; r < kRows; ++r) {
    UNROLL for (int v = 0; v < Vectors; ++v) store(c.row(row + r) + column + v * kWidth, sums[r][v]);
  }
}

// One head of one sentence, copied into blocks that fit the nearest cache.
class Head {
 public:
  Head(const SentenceAttention& a, int64_t item, float* scratch)
      : a_(a), head_(int(item % a.heads)), queries_(a.query_starts + item / a.heads),
        keys_(a.key_starts + item / a.heads), free_(scratch) {}

  void forward() {
    const Block query = fetch(a_.input.query, queries_), key = fetch(a_.input.key, keys_);
    put(product(plain(weights(query, key)), fetch(a_.input.value, keys_)), a_.output, queries_);
  }

  // The weights are computed again, which costs less than keeping them.
  void backward() {
    const Block query = fetch(a_.input.query, queries_), key = fetch(a_.input.key, keys_);
    const Block weight = weights(query, key), to_output = fetch(a_.output, queries_);
    put(product(flipped(weight), to_output), a_.gradients.value, keys_);
    const Block to_score = product(plain(to_output), transposed(fetch(a_.input.value, keys_)));
    for (int i = 0; i < weight.rows; ++i) {
      const float* p = weight.row(i);
      float* g = to_score.row(i);
      const float mean = sum_over(weight.stride, [&](int j) { return within(j, key.rows, load(p + j) * load(g + j), 0); });
      for (int j = 0; j < key.rows; j += kWidth) store(g + j, load(p + j) * (load(g + j) - mean) * a_.scale);
    }
    put(product(plain(to_score), key), a_.gradients.query, queries_);
    put(product(flipped(to_score), query), a_.gradients.key, keys_);
  }

  static size_t scratch(int longest, int head_size) {
    const size_t length = round_up(longest, kLanes), size = round_up(head_size, kLanes);
    return 9 * length * size + 2 * length * length;
  }

 private:
  Block block(int rows, int columns) {
    const Block made{free_, rows, columns, round_up(columns, kLanes)};
    free_ += size_t(round_up(rows, kLanes)) * made.stride;
    return made;
  }

  Block fetch(const Rows x, const int64_t* starts) {
    const int size = x.width / a_.heads, first = head_ * size;
    const Block y = block(int(starts[1] - starts[0]), size);
    for (int i = 0; i < y.rows; ++i) {
      for (int j = 0; j < size; j += kWidth) store(y.row(i) + j, read(x, starts[0] + i, first + j, first + size));
    }
    return y;
  }

  void put(const Block x, const Rows y, const int64_t* starts) const {
    const int first = head_ * x.columns;
    for (int i = 0; i < x.rows; ++i) {
      for (int j = 0; j < x.columns; j += kWidth) write(y, starts[0] + i, first + j, first + x.columns, load(x.row(i) + j));
    }
  }

  Block transposed(const Block x) {
    const Block y = block(x.columns, x.rows);
    for (int i = 0; i < x.rows; i += kWidth) {
      for (int j = 0; j < x.columns; j += kWidth) transpose_square(x.row(i) + j, x.stride, y.row(j) + i, y.stride);
    }
    return y;
  }

  Block product(const Left a, const Block b) {
    const Block c = block(a.rows, b.columns);
    for (int i = 0; i < c.rows; i += kRows) {
      int j = 0;
      for (; j + kWidth < c.columns; j += 2 * kWidth) multiply_tile<2>(a, b, c, i, j);
      if (j < c.columns) multiply_tile<1>(a, b, c, i, j);
    }
    return c;
  }

  // softmax(scale · Q Kᵀ), with zeros where masked.
  Block weights(const Block& query, const Block& key) {
    const Block scores = product(plain(query), transposed(key));
    const float scale = a_.scale;
    for (int i = 0; i < scores.rows; ++i) {
      float* const s = scores.row(i);
      const int seen = a_.causal ? smaller(i + 1, key.rows) : key.rows;
      Floats peaks = splat(-kInfinity), sums = {};
      for (int j = 0; j < seen; j += kWidth) peaks = larger(peaks, within(j, seen, load(s + j), -kInfinity));
      const float peak = largest(peaks);
      for (int j = 0; j < scores.stride; j += kWidth) {
        const Floats p = j < seen ? within(j, seen, probability((load(s + j) - peak) * scale), 0) : Floats{};
        store(s + j, p);
        sums += p;
      }
      const float factor = 1 / total(sums);
      for (int j = 0; j < seen; j += kWidth) store(s + j, load(s + j) * factor);
    }
    return scores;
  }

  const SentenceAttention& a_;
  const int head_;
  const int64_t *const queries_, *const keys_;
  float* free_;
};

void attend(const SentenceAttention& a, int64_t item, float* scratch) { Head(a, item, scratch).forward(); }
void attend_backward(const SentenceAttention& a, int64_t item, float* scratch) { Head(a, item, scratch).backward(); }

void dropout(const Rows& input, const Rows& output, int64_t row, float chance, uint32_t seed) {
  const Rows x = input, y = output;
  const uint32_t threshold = uint32_t(chance * 4294967295.0);
  const float factor = 1 / (1 - chance);
  for (int j = 0; j < x.width; j += kWidth) {
    Words bits = (Words)lane_numbers(EachLane{}) + uint32_t(seed + row * x.width + j);
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;  // MurmurHash3's final mix.
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    write(y, row, j, x.width, bits >= threshold ? read(x, row, j, x.width) * factor : Floats{});
  }
}

float cross_entropy(const Rows& logits, int64_t row, int target, float smoothing, float share, float* scratch) {
  const Rows x = logits;
  Floats peaks = splat(-kInfinity), sums = {}, faults = {};
  for (int j = 0; j < x.width; j += kWidth) {
    const Floats logit = within(j, x.width, read(x, row, j, x.width), -kInfinity);
    store(scratch + j, logit);
    peaks = larger(peaks, logit);
    faults = logit < kInfinity ? faults : logit;
  }
  const float peak = largest(peaks), wanted = scratch[target] - peak;
  for (int j = 0; j < x.width; j += kWidth) {
    const Floats logit = load(scratch + j), p = probability(logit - peak);
    store(scratch + j, logit == -kInfinity ? splat(-1) : p);
    sums += p;
  }
  const float sum = total(sums) + 0 * total(faults), factor = 1 / sum;  // NaN if the run has diverged.
  for (int j = 0; j < x.width; j += kWidth) {
    const Floats p = load(scratch + j);
    const Floats own = lane_numbers(EachLane{}) == target - j ? splat(1 - smoothing) : Floats{};
    write(x, row, j, x.width, p < 0 ? Floats{} : p * factor - share - own);
  }
  return __builtin_logf(sum) - (wanted == -kInfinity ? -85.0f : wanted);  // A banned target costs much, but not ∞.
}

void transpose(const Rows& x, const Rows& y, int64_t row) {
  const size_t across = x.stride / 4, down = y.stride / 4;
  const float* from = (const float*)x.data + row * across;
  float* to = (float*)y.data + row;
  const int rows = x.count - row < kLanes ? int(x.count - row) : kLanes;
  const int whole = rows == kLanes ? x.width / kWidth * kWidth : 0;
  for (int j = 0; j < whole; j += kWidth) {
    for (int i = 0; i < kLanes; i += kWidth) transpose_square(from + i * across + j, across, to + j * down + i, down);
  }
  for (int j = whole; j < x.width; ++j) {
    for (int i = 0; i < rows; ++i) to[j * down + i] = from[i * across + j];
  }
}

}  // namespace

namespace training_sets {
extern const TrainingKernels KERNEL_SET;
const TrainingKernels KERNEL_SET = {Head::scratch, attend, attend_backward, dropout, cross_entropy, transpose};
}  // namespace training_sets

}  // namespace dragoman
