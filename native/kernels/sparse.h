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
constexpr int kRowsWorthFetching = 8;  // Fewer touch too little of the matrix to fetch it all.

// For each byte, the places of its set bits.
struct SetBits {
  uint32_t places[256][8] = {};

  constexpr SetBits() {
    for (int byte = 0; byte < 256; ++byte) {
      for (int bit = 0, count = 0; bit < 8; ++bit) {
        if (byte >> bit & 1) places[byte][count++] = bit * kLineBytes;
      }
    }
  }
};
alignas(kLineBytes) constexpr SetBits kSetBits;

// One row's inputs that are not zero, in the product's scratch, padded with zeros to whole steps.
struct Used {
  Used(const Product& product, int inputs, int row)
      : steps(product.scratch + row % kSparseRows * sparse_words(inputs)),
        lines(steps + 1),
        values(reinterpret_cast<uint8_t*>(lines + inputs + kLinesAhead)) {}

  uint32_t* steps;
  uint32_t* lines;  // Where each one's weights lie in a panel.
  uint8_t* values;
};

// Without a branch, as none could be predicted.
INLINE void list_used(const uint8_t* input, int size, const Used used) {
  constexpr uint64_t kEachByte = 0x0101010101010101, kLowBits = 0x7f * kEachByte;
  int count = 0;
  for (int i = 0; i < size; i += 8) {
    const uint64_t bytes = load<uint64_t>(input + i) ^ (kInputShift * kEachByte);
    const uint64_t top_bits = (((bytes & kLowBits) + kLowBits) | bytes) & ~kLowBits;
    const unsigned mask = top_bits * 0x0002040810204081 >> 56;
    const EightPlaces lines = static_cast<const Unaligned<EightPlaces>*>((const void*)kSetBits.places[mask])->value;
    static_cast<Unaligned<EightPlaces>*>((void*)(used.lines + count))->value = lines + uint32_t(i * kLineBytes);
    count += __builtin_popcount(mask);
  }
  for (int i = 0; i < count; ++i) used.values[i] = input[used.lines[i] / kLineBytes] ^ kInputShift;
  for (; count % 4; ++count) used.lines[count] = used.values[count] = 0;
  *used.steps = count / 4;
}

INLINE void add_unsigned_products(Words& sums, Words inputs, Words weights) {
  if constexpr (kInputShift) {  // Each half of an input fits a signed byte.
    const Words half = inputs >> 1 & 0x7f7f7f7fu;
    add_products(sums, half, weights);
    inputs -= half;
  }
  add_products(sums, inputs, weights);
}

// Four lines at a time are interleaved into what the full product finds ready in its panels. Meanwhile the next
// panel is fetched, from `ahead` on.
INLINE void add_lines(const char* panel, const Used used, uintptr_t& ahead, size_t stride, Words* sums) {
  const uint32_t* lines = used.lines;
  const uint8_t* values = used.values;
  for (const uint8_t* end = values + 4 * *used.steps; values != end; values += 4, lines += 4) {
    const Words spread = load<uint32_t>(values) + Words{};
    UNROLL for (int i = 0; i < 4; ++i) __builtin_prefetch(panel + lines[i + kLinesAhead]);
    fetch(ahead);
    ahead += stride;
    UNROLL for (int p = 0; p < kParts; ++p) {
      const auto line = [&](int i) { return load<Bytes>(panel + lines[i] + p * sizeof(Bytes)); };
      const Bytes a = line(0), b = line(1), c = line(2), d = line(3);
      const Pairs ab[2] = {(Pairs)interleave<0>(a, b), (Pairs)interleave<1>(a, b)};
      const Pairs cd[2] = {(Pairs)interleave<0>(c, d), (Pairs)interleave<1>(c, d)};
      UNROLL for (int half = 0; half < 2; ++half) {
        add_unsigned_products(sums[2 * half * kParts + p], spread, (Words)interleave<0>(ab[half], cd[half]));
        add_unsigned_products(sums[(2 * half + 1) * kParts + p], spread, (Words)interleave<1>(ab[half], cd[half]));
      }
    }
  }
}

void multiply_sparse(const Matrix matrix, const Product product, int first_row, int count) {
  const int last_row = first_row + count;
  for (int row = first_row; row < last_row; ++row) {
    const uint8_t* input = static_cast<const uint8_t*>(product.input) + row * product.input_stride;
    list_used(input, matrix.inputs, Used(product, matrix.inputs, row));
  }
  const size_t panel_bytes = size_t(matrix.inputs) * kLineBytes;
  for (int column = product.first; column < product.last; column += kBlock) {
    const char* panel = static_cast<const char*>(matrix.data) + column / kBlock * panel_bytes;
    uintptr_t ahead = reinterpret_cast<uintptr_t>(panel) + panel_bytes;
    const uintptr_t end = product.rows < kRowsWorthFetching ? 0 : ahead + panel_bytes;
    for (int row = first_row; row < last_row; ++row) {
      Words sums[4 * kParts] = {};
      add_lines(panel, Used(product, matrix.inputs, row), ahead, ahead < end ? kLineBytes : 0, sums);
      finish_row<Int8, 4 * kParts>(matrix, product, row, column, sums, {product.ranges[row].scale, 0});
    }
  }
}

void multiply(const Matrix& matrix, const Product& product) {
  const auto in_parts = [&](auto multiply_part) {
    for (int row = 0; row < product.rows; row += kSparseRows) {
      multiply_part(matrix, product, row, product.rows - row < kSparseRows ? product.rows - row : kSparseRows);
    }
  };
  if (!matrix.scales) return multiply_as<Float32>(matrix, product);
  if (matrix.sparse) return in_parts(multiply_sparse);
#if defined(DRAGOMAN_avx2)
  // Fewer rows wait for memory, of which the plain product reads less.
  if (product.rows >= kRunRows) return in_parts(multiply_runs<>);
#endif
  multiply_as<Int8>(matrix, product);
}

}  // namespace
}  // namespace dragoman
