// AVX2's int8 product, which sums a run of eight steps in 16 bits before it widens them.
//
// Widening costs AVX2 twice as many operations as multiplying. A 16-bit sum may wrap on the way, and is still
// exact if its final value fits. With the zero point taken out, that value is a dot product of 16 inputs and 16
// weights, so it is at most the product of their lengths. The few runs where that might not fit are widened at
// every step, so the sums are always those of the plain product.
#pragma once

#include "multiply.h"

#if defined(DRAGOMAN_avx2)
namespace dragoman {
namespace {

// Three rows leave registers for both the narrow sums and the wide.
constexpr int kRunRows = 3;

// The sums are made with the zero point already out.
struct Centred : Int8 {
  static INLINE Floats finish(Words sums, const Matrix& matrix, int column, Range range) {
    return to_floats((Ints)sums) * (load(matrix.scales + column) * range.scale);
  }
};

// A tile's inputs to one run. They lie in the product's scratch, in the order in which a panel reads them.
template <int Rows>
struct __attribute__((may_alias)) Run {
  uint32_t steps[Rows][kRunSteps];
  uint32_t zeros[Rows];  // Minus the zero point, in both halves.
  int32_t length;        // Of the longest input to a 16-bit sum, as `Matrix::run_limits` counts it.
};

template <int Rows>
INLINE void gather_runs(const Product& product, int first, int count, Run<Rows>* runs) {
  const char* input = static_cast<const char*>(product.input) + first * product.input_stride;
  const size_t stride = product.input_stride;
  __m256i zeros[Rows];
  uint32_t negated[Rows];
  UNROLL for (int r = 0; r < Rows; ++r) {
    zeros[r] = _mm256_set1_epi8(char(product.ranges[first + r].zero));
    negated[r] = uint16_t(-product.ranges[first + r].zero) * 0x10001u;
  }
  for (Run<Rows>* run = runs; run != runs + count; ++run, input += kRun) {
    __m128i longest = {};
    UNROLL for (int r = 0; r < Rows; ++r) {
      const __m256i bytes = (__m256i)load<Words>(input + r * stride);
      const __m256i halved = _mm256_avg_epu8(_mm256_subs_epu8(bytes, zeros[r]), _mm256_subs_epu8(zeros[r], bytes));
      const __m256i squares = _mm256_maddubs_epi16(halved, halved);
      __m128i sum = _mm_adds_epu16(_mm256_castsi256_si128(squares), _mm256_extracti128_si256(squares, 1));
      sum = _mm_adds_epu16(sum, _mm_shuffle_epi32(sum, 0x4e));
      longest = _mm_max_epu16(longest, _mm_adds_epu16(sum, _mm_shuffle_epi32(sum, 0xb1)));
      store(run->steps[r], (Words)bytes);
      run->zeros[r] = negated[r];
    }
    run->length = _mm_extract_epi16(_mm_max_epu16(longest, _mm_srli_epi32(longest, 16)), 0);
  }
}

// The volatile assembly keeps GCC from regrouping the sums, for which it has too few registers.
template <int Rows>
INLINE void add_narrow_run(const Run<Rows>& run, const char* weights, const int16_t* totals, Words (*sums)[2]) {
  __m256i narrow[Rows][2];
  UNROLL for (int r = 0; r < Rows; ++r) {
    UNROLL for (int v = 0; v < 2; ++v) {
      narrow[r][v] = _mm256_mullo_epi16((__m256i)load<Words>(totals + v * kLanes), _mm256_set1_epi32(run.zeros[r]));
    }
  }
  UNROLL for (int step = 0; step < kRunSteps; ++step, weights += kLineBytes) {
    Words left = load<Words>(weights), right = load<Words>(weights + sizeof(Words)), first, second;
    asm volatile("" : "+x"(left), "+x"(right));
    UNROLL for (int r = 0; r < Rows; ++r) {
      asm volatile(
          "vpbroadcastd %[input], %[second]\n\t"
          "vpmaddubsw %[left], %[second], %[first]\n\t"
          "vpmaddubsw %[right], %[second], %[second]\n\t"
          "vpaddw %[first], %[sums0], %[sums0]\n\t"
          "vpaddw %[second], %[sums1], %[sums1]"
          : [sums0] "+x"(narrow[r][0]), [sums1] "+x"(narrow[r][1]), [first] "=&x"(first), [second] "=&x"(second)
          : [input] "m"(run.steps[r][step]), [left] "x"(left), [right] "x"(right));
    }
  }
  UNROLL for (int r = 0; r < Rows; ++r) {
    UNROLL for (int v = 0; v < 2; ++v) sums[r][v] += (Words)_mm256_madd_epi16(narrow[r][v], _mm256_set1_epi16(1));
  }
}

template <int Rows>
INLINE void add_wide_run(const Run<Rows>& run, const char* weights, const int16_t* totals, Words (*sums)[2]) {
  asm volatile("" ::: "memory");  // Or loads would be shared with the narrow run, and held in its registers.
  UNROLL for (int r = 0; r < Rows; ++r) {
    UNROLL for (int v = 0; v < 2; ++v) {
      const __m256i total = (__m256i)load<Words>(totals + v * kLanes);
      sums[r][v] += (Words)_mm256_madd_epi16(total, _mm256_set1_epi32(run.zeros[r]));
    }
  }
  _Pragma("GCC unroll 1") for (int step = 0; step < kRunSteps; ++step, weights += kLineBytes) {
    UNROLL for (int r = 0; r < Rows; ++r) {
      UNROLL for (int v = 0; v < 2; ++v) {
        add_products(sums[r][v], run.steps[r][step] + Words{}, load<Words>(weights + v * sizeof(Words)));
      }
    }
  }
}

// One panel, for `tiles` tiles from `row` on. Meanwhile it fetches `lines` lines of the next panel in each run.
template <int Rows>
__attribute__((noinline)) void multiply_panel(const Matrix matrix, const Product product, const Run<Rows>* run, int row,
                                              int tiles, int column, int lines) {
  const size_t runs = matrix.inputs / kRun, first_run = column / kLanes * runs;
  const char* panel = static_cast<const char*>(matrix.data) + first_run * kRun * kLanes;
  const int16_t* panel_totals = matrix.run_sums + first_run * 2 * kLanes;
  const int32_t *limits = matrix.run_limits + first_run, *end = limits + (*limits == kEmptyPanel ? 0 : runs);
  uintptr_t ahead = reinterpret_cast<uintptr_t>(panel) + runs * kRun * kLanes;
  fetch_finish(matrix, column, 1);
  for (; tiles > 0; --tiles, row += Rows) {
    Words sums[Rows][2];
    UNROLL for (int r = 0; r < Rows; ++r) {
      sums[r][0] = sums[r][1] = Words{};
      __builtin_prefetch(product.output + (row + r) * product.output_stride + column);
    }
    const char* weights = panel;
    const int16_t* totals = panel_totals;
    for (const int32_t* limit = limits; limit != end; ++limit, ++run, weights += kRun * kLanes, totals += 2 * kLanes) {
      for (int line = 0; line < lines; ++line, ahead += kLineBytes) fetch(ahead);
      fetch(reinterpret_cast<uintptr_t>(totals) + runs * kLineBytes);
      if (__builtin_expect(run->length <= *limit, 1)) add_narrow_run(*run, weights, totals, sums);
      else add_wide_run(*run, weights, totals, sums);
    }
    UNROLL for (int r = 0; r < Rows; ++r) {
      finish_row<Centred, 2>(matrix, product, row + r, column, sums[r], product.ranges[row + r]);
    }
  }
}

// Whole tiles, and then one of Rest rows.
template <int Rest = kRunRows - 1>
void multiply_runs(const Matrix& matrix, const Product& product, int first_row, int count) {
  if constexpr (Rest > 0) {
    if (count % kRunRows != Rest) return multiply_runs<Rest - 1>(matrix, product, first_row, count);
  }
  const int tiles = count / kRunRows, runs = matrix.inputs / kRun, last_row = first_row + tiles * kRunRows;
  auto* whole = reinterpret_cast<Run<kRunRows>*>(product.scratch);
  auto* rest = reinterpret_cast<Run<Rest ? Rest : 1>*>(whole + tiles * runs);
  for (int tile = 0; tile < tiles; ++tile) gather_runs(product, first_row + tile * kRunRows, runs, whole + tile * runs);
  if (Rest) gather_runs(product, last_row, runs, rest);
  const int lines = tiles ? (kRunSteps + tiles - 1) / tiles : kRunSteps;
  for (int column = product.first; column < product.last; column += kLanes) {
    if (tiles) multiply_panel(matrix, product, whole, first_row, tiles, column, lines);
    if (Rest) multiply_panel(matrix, product, rest, last_row, 1, column, tiles ? 0 : lines);
  }
}

}  // namespace
}  // namespace dragoman
#endif
