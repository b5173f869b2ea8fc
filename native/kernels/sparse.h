// The int8 product for inputs that have been through ReLU, and so are mostly zero. It reads the weights of the
// other inputs only, and gives the very sums that the full product would.
#pragma once

#include "runs.h"

namespace dragoman {
namespace {

using Bytes = uint8_t __attribute__((vector_size(4 * kWidth)));
using Pairs = uint16_t __attribute__((vector_size(4 * kWidth)));
using EightPlaces = uint32_t __attribute__((vector_size(32)));

constexpr int kLinesAhead = 16;

// For each byte, the places of its set bits: as those of bytes, and as those of lines.
struct SetBits {
  uint32_t lines[256][8] = {};
  uint64_t bytes[256] = {};

  constexpr SetBits() {
    for (int byte = 0; byte < 256; ++byte) {
      for (int bit = 0, count = 0; bit < 8; ++bit) {
        if (!(byte >> bit & 1)) continue;
        bytes[byte] |= uint64_t(bit) << 8 * count;
        lines[byte][count++] = bit * kLineBytes;
      }
    }
  }
};
alignas(kLineBytes) constexpr SetBits kSetBits;

// AVX2 sums three steps in 16 bits, where the inputs are small enough for that to hold with any weights.
constexpr int kGroupSteps = 3, kGroupInputs = kGroupSteps * kStepBytes;

struct __attribute__((may_alias)) Group {
  uint32_t pairs[2 * kGroupSteps];  // Each has two inputs, twice.
  uint32_t fits;
};

// One row's inputs that are not zero, in the product's scratch, padded with zeros to whole groups.
struct Used {
  Used(const Product& product, int inputs, int row)
      : groups(product.scratch + row % kSparseRows * sparse_words(inputs)),
        lines(groups + 1),
        values(reinterpret_cast<uint8_t*>(lines + inputs + 2 * kLinesAhead)),
        narrow(reinterpret_cast<Group*>(values + inputs + 16)) {}

  uint32_t* groups;
  uint32_t* lines;  // Where each one's weights lie in a panel.
  uint8_t* values;
  Group* narrow;
};

// Without a branch, as none could be predicted.
INLINE void list_used(const uint8_t* input, int size, const Used used) {
  constexpr uint64_t kEachByte = 0x0101010101010101, kLowBits = 0x7f * kEachByte;
  const auto eight = [](const void* at) { return static_cast<Unaligned<EightPlaces>*>(const_cast<void*>(at)); };
  size_t count = 0;
  EightPlaces start = {};
  for (int i = 0; i < size; i += 8, start += 8 * kLineBytes) {
    const uint64_t bytes = load<uint64_t>(input + i) ^ (kInputShift * kEachByte);
    const uint64_t top_bits = (((bytes & kLowBits) + kLowBits) | bytes) & ~kLowBits;
    const unsigned mask = top_bits * 0x0002040810204081 >> 56;
    eight(used.lines + count)->value = eight(kSetBits.lines[mask])->value + start;
    store(used.values + count, pick_bytes(bytes, kSetBits.bytes[mask]));
    count += __builtin_popcount(mask);
  }
  __builtin_memset(used.lines + count, 0, kGroupInputs * sizeof(uint32_t));
  __builtin_memset(used.values + count, 0, kGroupInputs);
  *used.groups = (count + kGroupInputs - 1) / kGroupInputs;
#if defined(DRAGOMAN_avx2)
  Group* group = used.narrow;
  for (size_t i = 0; i < count; i += kGroupInputs, ++group) {
    const __m128i values = _mm_loadu_si128(reinterpret_cast<const __m128i*>(used.values + i));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(group->pairs), _mm_unpacklo_epi16(values, values));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(group->pairs + 4), _mm_unpackhi_epi16(values, values));
    const __m128i by_sum = _mm_setr_epi8(0, 1, 4, 5, 8, 9, -1, -1, 2, 3, 6, 7, 10, 11, -1, -1);
    const __m128i sums = _mm_sad_epu8(_mm_shuffle_epi8(values, by_sum), __m128i{});
    group->fits = !_mm_movemask_epi8(_mm_cmpgt_epi16(sums, _mm_set1_epi16(32767 / 63)));
  }
#endif
}

// Within every 16 bytes, word j of words[i] is byte 4i + j of a, b, c and d.
INLINE void interleave_bytes(Bytes a, Bytes b, Bytes c, Bytes d, Words* words) {
  const Pairs ab[2] = {(Pairs)interleave<0>(a, b), (Pairs)interleave<1>(a, b)};
  const Pairs cd[2] = {(Pairs)interleave<0>(c, d), (Pairs)interleave<1>(c, d)};
  UNROLL for (int half = 0; half < 2; ++half) {
    words[2 * half] = (Words)interleave<0>(ab[half], cd[half]);
    words[2 * half + 1] = (Words)interleave<1>(ab[half], cd[half]);
  }
}

INLINE void add_unsigned_products(Words& sums, Words inputs, Words weights) {
  if constexpr (kInputShift) {  // Each half of an input fits a signed byte.
    const Words half = inputs >> 1 & 0x7f7f7f7fu;
    add_products(sums, half, weights);
    inputs -= half;
  }
  add_products(sums, inputs, weights);
}

// Four lines are interleaved into what the full product finds ready in its panels. Each row has four `values`.
template <int Rows = 1>
INLINE void add_step(const char* panel, const uint32_t* lines, const uint8_t* values, Words* sums) {
  UNROLL for (int p = 0; p < kParts; ++p) {
    const auto line = [&](int i) { return load<Bytes>(panel + lines[i] + p * sizeof(Bytes)); };
    Words steps[4];
    interleave_bytes(line(0), line(1), line(2), line(3), steps);
    UNROLL for (int r = 0; r < Rows; ++r) {
      const Words spread = load<uint32_t>(values + r * kStepBytes) + Words{};
      UNROLL for (int i = 0; i < 4; ++i) add_unsigned_products(sums[(4 * r + i) * kParts + p], spread, steps[i]);
    }
  }
}

#if defined(DRAGOMAN_avx2)
// The same for a group's steps, with the second interleaving put off until they are summed.
INLINE void add_narrow_group(const char* panel, const uint32_t* lines, const Group& group, Words* sums) {
  UNROLL for (int p = 0; p < kParts; ++p) {
    Pairs narrow[2][2];
    UNROLL for (int i = 0; i < 2 * kGroupSteps; ++i) {
      const auto line = [&](int at) { return settled(load<Bytes>(panel + lines[at] + p * sizeof(Bytes))); };
      const Bytes a = line(2 * i), b = line(2 * i + 1), both[2] = {interleave<0>(a, b), interleave<1>(a, b)};
      UNROLL for (int half = 0; half < 2; ++half) {
        const Pairs products = (Pairs)_mm256_maddubs_epi16(_mm256_set1_epi32(group.pairs[i]), (__m256i)both[half]);
        narrow[half][i % 2] = settled(i < 2 ? products : narrow[half][i % 2] + products);
      }
    }
    const auto widen = [](Pairs pairs) { return (Words)_mm256_madd_epi16((__m256i)pairs, _mm256_set1_epi16(1)); };
    UNROLL for (int half = 0; half < 2; ++half) {
      sums[2 * half * kParts + p] += widen(interleave<0>(narrow[half][0], narrow[half][1]));
      sums[(2 * half + 1) * kParts + p] += widen(interleave<1>(narrow[half][0], narrow[half][1]));
    }
    asm volatile("" ::: "memory");  // The inputs are read again, as no registers are left to keep them in.
  }
}
#endif

// With each group it fetches `pace` lines of the next panel from `ahead` on, or at a pace of 0, its own next lines.
INLINE void add_lines(const char* panel, const Used used, uintptr_t& ahead, int pace, Words* sums) {
  for (size_t group = 0, groups = *used.groups; group < groups; ++group) {
    const uint32_t* lines = used.lines + group * kGroupInputs;
    for (int i = 0; i < pace; ++i, ahead += kLineBytes) fetch(ahead);
    if (!pace) {
      UNROLL for (int i = 0; i < kGroupInputs; ++i) __builtin_prefetch(panel + lines[i + kLinesAhead]);
    }
#if defined(DRAGOMAN_avx2)
    if (__builtin_expect(used.narrow[group].fits, 1)) {
      add_narrow_group(panel, lines, used.narrow[group], sums);
      continue;
    }
#endif
    _Pragma("GCC unroll 1") for (int i = 0; i < kGroupInputs; i += kStepBytes) {
      add_step(panel, lines + i, used.values + group * kGroupInputs + i, sums);
    }
  }
}

void multiply_sparse(const Matrix matrix, const Product product, int first_row, int count) {
  const int last_row = first_row + count;
  int groups = 1;
  for (int row = first_row; row < last_row; ++row) {
    const uint8_t* input = static_cast<const uint8_t*>(product.input) + row * product.input_stride;
    const Used used(product, matrix.inputs, row);
    list_used(input, matrix.inputs, used);
    groups += *used.groups;
  }
  // Few inputs touch too little of the matrix to fetch it all.
  const int pace = groups * kGroupInputs < matrix.inputs ? 0 : (matrix.inputs + groups - 1) / groups;
  const size_t panel_bytes = size_t(matrix.inputs) * kLineBytes;
  for (int column = product.first; column < product.last; column += kBlock) {
    const char* panel = static_cast<const char*>(matrix.data) + column / kBlock * panel_bytes;
    fetch_finish(matrix, column, kBlock / kLanes);
    uintptr_t ahead = reinterpret_cast<uintptr_t>(panel) + panel_bytes;
    for (int row = first_row; row < last_row; ++row) {
      Words sums[4 * kParts] = {};
      add_lines(panel, Used(product, matrix.inputs, row), ahead, pace, sums);
      finish_row<Int8, 4 * kParts>(matrix, product, row, column, sums, {product.ranges[row].scale, 0});
    }
  }
}

#if defined(DRAGOMAN_avx512vnni)
// One row alone waits for the weights to come from the second-level cache. With this many registers, four rows can
// share them: they take every input that any of the four uses.
constexpr int kSharingRows = 4;

struct UsedByAny {
  UsedByAny(const Product& product, int inputs, int row)
      : steps(product.scratch + row % kSparseRows * sparse_words(inputs)),
        lines(steps + kLanes),
        values(lines + inputs + kLanes) {}

  uint32_t *steps, *lines;
  uint32_t* values;  // For each step, a word of each row.
};

INLINE void list_used(const char* input, size_t stride, int size, const UsedByAny used) {
  const auto compress = [](__mmask16 mask, auto words) {
    return (Words)_mm512_mask_compress_epi32((__m512i)words, mask, (__m512i)words);
  };
  const Ints lanes = lane_numbers(EachLane{});
  size_t count = 0;
  for (int block = 0; block < size; block += kBlock) {
    const auto row = [&](int r) { return load<Bytes>(input + r * stride + block); };
    Words inputs[4];
    interleave_bytes(row(0), row(1), row(2), row(3), inputs);
    UNROLL for (int i = 0; i < 4; ++i) {
      const __mmask16 mask = _mm512_test_epi32_mask((__m512i)inputs[i], (__m512i)inputs[i]);
      store(used.lines + count, compress(mask, (lanes / 4 * 16 + lanes % 4 + 4 * i) * kLineBytes + block * kLineBytes));
      store(used.values + count, compress(mask, inputs[i]));
      count += __builtin_popcount(mask);
    }
  }
  store(used.lines + count, Words{});
  store(used.values + count, Words{});
  const Ints by_row = 0x0c080400 + lanes % 4 * 0x01010101;
  for (size_t i = 0; i < count; i += kWidth) {
    store(used.values + i, (Words)_mm512_shuffle_epi8((__m512i)load<Words>(used.values + i), (__m512i)by_row));
  }
  *used.steps = (count + kStepBytes - 1) / kStepBytes;
}

// A function of its own, like `tile`. It fetches all of the next panel, or with few inputs only their lines.
template <bool Few>
__attribute__((noinline)) void shared_tile(const char* panel, const UsedByAny& used, Ahead ahead, Words* result) {
  Words sums[4 * kSharingRows];
  UNROLL for (int i = 0; i < 4 * kSharingRows; ++i) sums[i] = Words{};
  const uint32_t *lines = used.lines, *values = used.values, *const end = lines + *used.steps * kStepBytes;
  do {
    if constexpr (Few) {
      UNROLL for (int i = 0; i < kStepBytes; ++i) fetch(ahead.address + lines[i]);
    } else {
      fetch(ahead.address), fetch(ahead.address + kLineBytes);
      ahead.address += ahead.stride;
    }
    add_step<kSharingRows>(panel, lines, reinterpret_cast<const uint8_t*>(values), sums);
    lines += kStepBytes, values += kSharingRows;
  } while (lines < end);
  UNROLL for (int i = 0; i < 4 * kSharingRows; ++i) result[i] = settled(sums[i]);
}

void multiply_sparse_shared(const Matrix matrix, const Product product, int first_row, int count) {
  const int last_row = first_row + count / kSharingRows * kSharingRows;
  size_t steps = 1;
  for (int row = first_row; row < last_row; row += kSharingRows) {
    const UsedByAny used(product, matrix.inputs, row);
    list_used(static_cast<const char*>(product.input) + row * product.input_stride, product.input_stride,
              matrix.inputs, used);
    steps += *used.steps;
  }
  const size_t panel_bytes = size_t(matrix.inputs) * kLineBytes;
  const size_t pace = panel_bytes / steps < 2 * kLineBytes ? panel_bytes / steps + 1 : 0;
  for (int column = product.first; column < product.last; column += kBlock) {
    const char* panel = static_cast<const char*>(matrix.data) + column / kBlock * panel_bytes;
    fetch_finish(matrix, column, kBlock / kLanes);
    Ahead ahead = {reinterpret_cast<uintptr_t>(panel) + panel_bytes, pace};
    for (int row = first_row; row < last_row; row += kSharingRows) {
      const UsedByAny used(product, matrix.inputs, row);
      Words sums[4 * kSharingRows];
      (pace ? shared_tile<false> : shared_tile<true>)(panel, used, ahead, sums);
      ahead.address += *used.steps * pace;
      for (int r = 0; r < kSharingRows; ++r) {
        finish_row<Int8, 4>(matrix, product, row + r, column, sums + 4 * r, {product.ranges[row + r].scale, 0});
      }
    }
  }
  if (count % kSharingRows) multiply_sparse(matrix, product, last_row, count % kSharingRows);
}
#endif

void multiply(const Matrix& matrix, const Product& product) {
  const auto in_parts = [&](auto multiply_part) {
    for (int row = 0; row < product.rows; row += kSparseRows) {
      multiply_part(matrix, product, row, product.rows - row < kSparseRows ? product.rows - row : kSparseRows);
    }
  };
  if (!matrix.scales) return multiply_as<Float32>(matrix, product);
#if defined(DRAGOMAN_avx512vnni)
  if (matrix.sparse && product.rows >= kSharingRows) return in_parts(multiply_sparse_shared);
#endif
  if (matrix.sparse) return in_parts(multiply_sparse);
#if defined(DRAGOMAN_avx2)
  // Fewer rows wait for memory, of which the plain product reads less.
  if (product.rows >= kRunRows) return in_parts(multiply_runs<>);
#endif
  multiply_as<Int8>(matrix, product);
}

}  // namespace
}  // namespace dragoman
