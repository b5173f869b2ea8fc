// The int8 product for inputs that are mostly zero, as after ReLU. It skips the steps that would add
// nothing, one row at a time, and gives the very same sums.
#pragma once

#include "multiply.h"

namespace dragoman {
namespace {

constexpr int kSparsePanels = kWidth == 4 ? 2 : 4;
constexpr int kSparseVectors = kSparsePanels * kParts;
constexpr size_t kOneStepIn = kWidth == 16 ? 4 : 3;  // Denser than this, the full tile is faster.
constexpr int kRowsWorthFetching = 8;                // Fewer touch too little of the matrix to fetch it all.

// Writes for each row a count, and then the steps whose input is not zero. False if there are too many.
INLINE bool list_steps(const Product& product, size_t steps) {
  uint32_t* next = product.scratch;
  for (int row = 0; row < product.rows; ++row) {
    if (product.ranges[row].zero != 0 || kInputShift) return false;
    const char* input = static_cast<const char*>(product.input) + row * product.input_stride;
    uint32_t* count = next++;
    for (size_t step = 0; step < steps; step += kWidth) {
      const Floats used = to_floats(-(load<Ints>(input + step * kStepBytes) != 0));
      for (unsigned lanes = at_least(used, splat(1)); lanes; lanes &= lanes - 1) *next++ = step + __builtin_ctz(lanes);
    }
    *count = next - count - 1;
    if (size_t(next - product.scratch) * kOneStepIn > product.rows * steps) return false;
  }
  return true;
}

void multiply_sparse(const Matrix matrix, const Product product) {
  const size_t panel_bytes = matrix.inputs / Int8::kInputsPerStep * kLineBytes;
  const size_t share = product.rows < kRowsWorthFetching ? 0 : kSparsePanels * panel_bytes / product.rows;
  for (int column = product.first; column < product.last; column += kSparsePanels * kLanes) {
    const char* weights = static_cast<const char*>(matrix.data) + column / kLanes * panel_bytes;
    const uint32_t* next = product.scratch;
    for (int row = 0; row < product.rows; ++row) {
      const uintptr_t ahead = reinterpret_cast<uintptr_t>(weights) + kSparsePanels * panel_bytes + row * share;
      for (size_t i = 0; i < share; i += kLineBytes) __builtin_prefetch(reinterpret_cast<const void*>(ahead + i), 0, 2);
      const char* input = static_cast<const char*>(product.input) + row * product.input_stride;
      Words sums[kSparseVectors] = {};
      for (uint32_t count = *next++; count > 0; --count) {
        const size_t step = *next++;
        const Words spread = Int8::spread(input + step * kStepBytes);
        UNROLL for (int v = 0; v < kSparseVectors; ++v) {
          add_products(sums[v], spread, load<Words>(weights + step * kLineBytes + vector_offset(v, panel_bytes)));
        }
      }
      finish_row<Int8, kSparseVectors>(matrix, product, row, column, sums);
    }
  }
}

void multiply(const Matrix& matrix, const Product& product) {
  if (!matrix.scales) multiply_as<Float32>(matrix, product);
  else if (list_steps(product, matrix.inputs / Int8::kInputsPerStep)) multiply_sparse(matrix, product);
  else multiply_as<Int8>(matrix, product);
}

}  // namespace
}  // namespace dragoman
