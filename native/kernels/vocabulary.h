// Kernels over the vocabulary: reading embeddings, and finding and rescoring the likely tokens.
#pragma once

#include "multiply.h"

namespace dragoman {
namespace {

INLINE const char* row_start(const Table& table, int row) {
  return static_cast<const char*>(table.data) + size_t(row) * table.width * (table.scales ? 1 : 4);
}

// Lanes `lane…` of one quarter of the 64 values from `block` on, before the row's scale.
template <bool Quantised>
INLINE Floats read_quarter(const char* row, int block, int quarter, int lane) {
  if constexpr (Quantised) {
    return to_floats((Ints)(load<Words>(row + block + 4 * lane) << (24 - 8 * quarter)) >> 24);
  } else {
    return load(row + 4 * (block + quarter * kLanes + lane));
  }
}

void look_up(const Table& table, int row, float scale, float* y) {
  const char* data = row_start(table, row);
  for (int i = 0; i < table.width; i += kWidth) {
    const int block = i / kBlock * kBlock, quarter = i % kBlock / kLanes, lane = i % kLanes;
    store(y + i, table.scales ? read_quarter<true>(data, block, quarter, lane) * (scale * table.scales[row])
                              : read_quarter<false>(data, block, quarter, lane) * scale);
  }
}

template <bool Quantised>
INLINE float dot(const char* row, const char* upcoming, const float* x, int width) {
  Sum sum;
  for (int block = 0; block < width; block += kBlock) {
    __builtin_prefetch(upcoming + block * (Quantised ? 1 : 4));
    UNROLL for (int p = 0; p < kParts; ++p) {
      const auto term = [&](int quarter) __attribute__((always_inline)) {
        return read_quarter<Quantised>(row, block, quarter, p * kWidth) *
               load(x + block + quarter * kLanes + p * kWidth);
      };
      sum.part[p] += (term(0) + term(1)) + (term(2) + term(3));
    }
  }
  return total(sum.narrowed());
}

void dot_rows(const Table& table, const int32_t* rows, int count, const float* x, float* y) {
  constexpr int kRowsAhead = 6;  // The rows are scattered, so each is a trip to memory.
  for (int i = 0; i < count; ++i) {
    const char* row = row_start(table, rows[i]);
    const char* upcoming = row_start(table, rows[i + kRowsAhead < count ? i + kRowsAhead : i]);
    y[i] = table.scales ? dot<true>(row, upcoming, x, table.width) * table.scales[rows[i]]
                        : dot<false>(row, upcoming, x, table.width);
  }
}

// Width is the table's where that is known when compiling, else 0.
template <int Width>
void multiply_rows_of(const Matrix matrix, const int32_t* rows, const char* input, Range range, float* y) {
  const char* table = static_cast<const char*>(matrix.data);
  const size_t width = Width ? Width : matrix.inputs;
  for (int first = 0; first < matrix.outputs; first += kWidth) {
    // These too are far from the CPU, and must not queue behind the rows.
    const void* const lists[] = {matrix.sums + first, matrix.scales + first, matrix.bias + first, y + first,
                                 rows + first + kLanes};
    UNROLL for (const void* list : lists) __builtin_prefetch(static_cast<const char*>(list) + kLineBytes);
    const Words sums = totals([&](int i) __attribute__((always_inline)) {
      const char *row = table + rows[first + i] * width, *upcoming = table + rows[first + i + kLanes] * width;
      Words sum = {};
      _Pragma("GCC unroll 6") for (size_t line = 0; line < width; line += kLineBytes) {
        __builtin_prefetch(upcoming + line);
        UNROLL for (size_t at = 0; at < kLineBytes; at += sizeof(Words)) {
          add_products(sum, load<Words>(input + line + at), load<Words>(row + line + at));
        }
      }
      return sum;
    });
    store(y + first, Int8::finish(sums, matrix, first, range) + load(matrix.bias + first));
  }
}

// The table's bytes use all eight bits, so the input gives one up to keep AVX2's pair sums from saturating.
void multiply_rows(const Matrix& matrix, const int32_t* rows, const void* input, Range range, float* y) {
  const auto multiply = matrix.inputs == 256   ? multiply_rows_of<256>
                        : matrix.inputs == 384 ? multiply_rows_of<384>
                                               : multiply_rows_of<0>;
  multiply(matrix, rows, static_cast<const char*>(input), range, y);
}

// A value that `wanted` of the maxima reach, found by bisection. Where too few are near the peak, any
// value that is not banned will do.
INLINE float threshold(const float* maxima, int size, int wanted, float peak) {
  const auto enough = [&](float value) {
    int count = 0;
    for (int i = 0; i < size; i += kWidth) count += __builtin_popcount(at_least(load(maxima + i), splat(value)));
    return count >= wanted;
  };
  float depth = 32;
  while (!enough(peak - depth)) {
    if ((depth *= 4) > 1e6f) return kBanned / 2;
  }
  float low = peak - depth;
  for (int round = 0; round < 10; ++round) {
    depth /= 2;
    if (enough(low + depth)) low += depth;
  }
  return low;
}

// The tokens are dealt into buckets. If n buckets reach a value then n tokens do, so a threshold found on
// the buckets' maxima needs no sorting and misses none of the best.
Shortlist shortlist(const float* logits, int size, int wanted, float* maxima, int32_t* ids) {
  int buckets = round_up(4 * wanted, kBlock);
  if (buckets > size) buckets = size;
  for (int i = 0; i < buckets; i += kWidth) store(maxima + i, load(logits + i));
  for (int start = buckets; start < size; start += buckets) {
    const int count = size - start < buckets ? size - start : buckets;
    for (int i = 0; i < count; i += kWidth) store(maxima + i, larger(load(maxima + i), load(logits + start + i)));
  }
  Floats peaks = splat(kBanned);
  for (int i = 0; i < buckets; i += kWidth) peaks = larger(peaks, load(maxima + i));
  const float peak = largest(peaks);
  const Floats least = splat(threshold(maxima, buckets, wanted, peak));
  int found = 0;
  const float rest = sum_over(size, [&](int i) {
    const Floats values = load(logits + i);
    const Floats share = exponential(values - peak);
    unsigned chosen = at_least(values, least);
    if (__builtin_expect(!chosen, 1)) return share;
    for (; chosen; chosen &= chosen - 1) ids[found++] = i + __builtin_ctz(chosen);
    return values >= least ? Floats{} : share;
  });
  return {found, peak, rest};
}

}  // namespace
}  // namespace dragoman
