// Compiled once per instruction set, like kernels.cpp.
#include "training.h"

#include "vectors.h"

namespace dragoman {
namespace {

using Shorts = uint16_t __attribute__((vector_size(2 * kWidth)));

constexpr int kRows = kWidth == 16 ? 8 : 4;  // Of a product's tile. It divides kLanes.
constexpr float kInfinity = __builtin_inff();

INLINE int smaller(int a, int b) { return a < b ? a : b; }
INLINE int size_of(Interval interval) { return interval.end - interval.begin; }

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

// A part of a matrix product, after Goto and van de Geijn (2008). A slab of the right side stays in the second
// cache, cut into panels as wide as a tile, while the left side passes by in strips.
class ProductPart {
 public:
  ProductPart(const FloatProduct& p, float* scratch) : p_(p), panels_(scratch), strip_(scratch + kDepth * kSlab) {}

  void compute(Interval rows, Interval columns) {
    const int inner = p_.left_transposed ? int(p_.left.count) : p_.left.width;
    for (int j = columns.begin; j < columns.end; j += kSlab) {
      const Interval slab{j, smaller(j + kSlab, columns.end)};
      for (int k = 0; k < inner; k += kDepth) {
        const Interval depth{k, smaller(k + kDepth, inner)};
        pack_panels(depth, slab);
        for (int i = rows.begin; i < rows.end; i += kStrip) multiply_strip({i, smaller(i + kStrip, rows.end)}, depth, slab);
      }
    }
  }

  static constexpr int kTile = 6, kVectors = kWidth == 16 ? 4 : 2, kPanel = kVectors * kWidth;
  static constexpr int kDepth = 256, kSlab = 256, kStrip = 48;
  static constexpr size_t kScratch = kDepth * (kSlab + kStrip);

 private:
  void copy_to_strip(const Rows x, Interval rows, Interval columns, int stride) const {
    for (int i = rows.begin; i < rows.end; ++i) {
      float* const to = strip_ + (i - rows.begin) * stride;
      for (int j = columns.begin; j < columns.end; j += kWidth) store(to + (j - columns.begin), read(x, i, j, columns.end));
    }
  }

  void pack_panels(Interval depth, Interval slab) const {
    const Rows x = p_.right;
    const auto place = [&](int k, int j) { return panels_ + j / kPanel * kPanel * kDepth + k * kPanel + j % kPanel; };
    if (p_.right_transposed) {
      for (int j = 0; j < size_of(slab); j += kWidth) {
        copy_to_strip(x, {slab.begin + j, smaller(slab.begin + j + kWidth, slab.end)}, depth, kDepth);
        for (int k = 0; k < size_of(depth); k += kWidth) transpose_square(strip_ + k, kDepth, place(k, j), kPanel);
      }
      return;
    }
    for (int k = 0; k < size_of(depth); ++k) {
      for (int j = 0; j < size_of(slab); j += kWidth) store(place(k, j), read(x, depth.begin + k, slab.begin + j, slab.end));
    }
  }

  void multiply_strip(Interval rows, Interval depth, Interval slab) const {
    const bool flipped = p_.left_transposed;
    copy_to_strip(p_.left, flipped ? depth : rows, flipped ? rows : depth, flipped ? kStrip : kDepth);
    const Rows y = p_.output, addend = depth.begin ? y : p_.addend;
    const auto multiply = flipped ? multiply_tile<1, kStrip> : multiply_tile<kDepth, 1>;
    const auto place = [](const Rows& x, int i, int j) { return x.data + i * x.stride + j * sizeof(float); };
    // The next strip is fetched meanwhile, a few cache lines with each tile.
    const char* const next = flipped ? place(p_.left, depth.begin, rows.end) : place(p_.left, rows.end, depth.begin);
    const int per_row = (flipped ? kStrip : kDepth) / 16;
    int line = 0;
    for (int i = rows.begin; i < rows.end; i += kTile) {
      for (int j = slab.begin; j < slab.end; j += kPanel) {
        for (const int end = line + kTile * kDepth / 16 * kPanel / kSlab; line < end; ++line) {
          __builtin_prefetch(next + line / per_row * p_.left.stride + line % per_row * 64, 0, 2);
        }
        const float* left = strip_ + (i - rows.begin) * (flipped ? 1 : kDepth);
        const float* right = panels_ + (j - slab.begin) * kDepth;
        if (i + kTile <= rows.end && j + kPanel <= slab.end) {
          multiply(left, right, size_of(depth), addend.data ? place(addend, i, j) : nullptr, addend.stride, place(y, i, j), y.stride);
          continue;
        }
        float tile[kTile][kPanel];
        multiply(left, right, size_of(depth), nullptr, 0, (char*)tile, sizeof tile[0]);
        for (int r = i; r < smaller(i + kTile, rows.end); ++r) {
          for (int c = j; c < smaller(j + kPanel, slab.end); c += kWidth) {
            const Floats sum = load(tile[r - i] + (c - j));
            write(y, r, c, slab.end, addend.data ? sum + read(addend, r, c, slab.end) : sum);
          }
        }
      }
    }
  }

  template <int RowStep, int ColumnStep>
  __attribute__((noinline)) static void multiply_tile(const float* left, const float* right, int depth,
                                                      const char* addend, size_t addend_stride, char* y, size_t stride) {
    UNROLL for (int r = 0; r < kTile; ++r) {
      UNROLL for (int c = 0; c < kPanel; c += 16) __builtin_prefetch(y + r * stride + 4 * c, 1, 2);
    }
    Floats sums[kTile][kVectors] = {};
    _Pragma("GCC unroll 4") for (int k = 0; k < depth; ++k, left += ColumnStep, right += kPanel) {
      UNROLL for (int r = 0; r < kTile; ++r) {
        UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] += left[r * RowStep] * load(right + v * kWidth);
      }
    }
    UNROLL for (int r = 0; r < kTile; ++r) {
      UNROLL for (int v = 0; v < kVectors; ++v) {
        if (addend) sums[r][v] += load(addend + r * addend_stride + v * sizeof(Floats));
        store(y + r * stride + v * sizeof(Floats), sums[r][v]);
      }
    }
  }

  const FloatProduct& p_;
  float *const panels_, *const strip_;
};

void multiply(const FloatProduct& p, Interval rows, Interval columns, float* scratch) { ProductPart(p, scratch).compute(rows, columns); }

}  // namespace

namespace training_sets {
extern const TrainingKernels KERNEL_SET;
const TrainingKernels KERNEL_SET = {Head::scratch, attend, attend_backward, dropout, cross_entropy,
                                    ProductPart::kScratch, multiply};
}  // namespace training_sets

}  // namespace dragoman
