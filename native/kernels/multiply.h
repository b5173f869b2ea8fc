// The matrix product: one register tile, with rescaling, bias and the residual sum folded into its end.
#pragma once

#include "vectors.h"

namespace dragoman {
namespace {

// A step takes four input bytes against one cache line of each panel, at either precision.
constexpr int kStepBytes = 4, kLineBytes = kStepBytes * kLanes;
constexpr int kTileVectors = kTilePanels * kParts;

struct Int8 {
  using Vector = Words;
  static constexpr int kInputsPerStep = 4;

  static INLINE Words spread(const char* input) { return load<uint32_t>(input) + Words{}; }
  static INLINE void add(Words& sums, Words input, Words weights) { add_products(sums, input, weights); }
  static INLINE Floats finish(Words sums, const Matrix& matrix, int column, const Range* range) {
    const Words centred = sums - load<Words>(matrix.sums + column) * uint32_t(range->zero);
    return to_floats((Ints)centred) * (load(matrix.scales + column) * range->scale);
  }
};

struct Float32 {
  using Vector = Floats;
  static constexpr int kInputsPerStep = 1;

  static INLINE Floats spread(const char* input) { return splat(load<float>(input)); }
  static INLINE void add(Floats& sums, Floats input, Floats weights) { sums += input * weights; }
  static INLINE Floats finish(Floats sums, const Matrix&, int, const Range*) { return sums; }
};

// Memory to fetch during a tile, so that the next panels are in the cache by the time they are needed.
struct Ahead {
  uintptr_t address;
  size_t stride;
};

template <class Type, int Rows>
__attribute__((noinline)) void tile(const Matrix& shared_matrix, const Product& product, int row, int column,
                                    Ahead ahead) {
  using Vector = typename Type::Vector;
  const size_t steps = shared_matrix.inputs / Type::kInputsPerStep, panel_bytes = steps * kLineBytes;
  const size_t input_stride = product.input_stride;
  const char* weights = static_cast<const char*>(shared_matrix.data) + column / kLanes * panel_bytes;
  const char* input = static_cast<const char*>(product.input) + row * input_stride;

  Vector sums[Rows][kTileVectors];
  UNROLL for (int r = 0; r < Rows; ++r) {
    UNROLL for (int v = 0; v < kTileVectors; ++v) sums[r][v] = Vector{};
  }
  const char* const end = weights + panel_bytes;
  do {
    Vector line[kTileVectors];
    UNROLL for (int v = 0; v < kTileVectors; ++v) {
      line[v] = load<Vector>(weights + v / kParts * panel_bytes + v % kParts * sizeof(Vector));
    }
    __builtin_prefetch(reinterpret_cast<const void*>(ahead.address), 0, 2);
    ahead.address += ahead.stride;
    UNROLL for (int r = 0; r < Rows; ++r) {
      const Vector spread = Type::spread(input + r * input_stride);
      UNROLL for (int v = 0; v < kTileVectors; ++v) Type::add(sums[r][v], spread, line[v]);
    }
    input += kStepBytes;
    weights += kLineBytes;
  } while (weights != end);

  // Copies, since for all the compiler knows a store to the output could change the originals.
  const Matrix matrix = shared_matrix;
  const Product job = product;
  UNROLL for (int r = 0; r < Rows; ++r) {
    float* output = job.output + (row + r) * job.output_stride;
    const Range range = job.ranges[row + r];
    UNROLL for (int v = 0; v < kTileVectors; ++v) {
      const int at = column + v * kWidth;
      const Floats value = Type::finish(sums[r][v], matrix, at, &range) + load(matrix.bias + at);
      store(output + at, job.accumulate ? value + load(output + at) : value);
    }
  }
}

template <class Type, int Rows = kTileRows>
INLINE void tile_of(int rows, const Matrix& matrix, const Product& product, int row, int column, Ahead ahead) {
  if (rows == Rows) tile<Type, Rows>(matrix, product, row, column, ahead);
  else if constexpr (Rows > 1) tile_of<Type, Rows - 1>(rows, matrix, product, row, column, ahead);
}

template <class Type>
void multiply_as(const Matrix& matrix, const Product& product) {
  // Tiles of nearly equal height: a last tile of one row would take almost as long as a full one.
  const int tiles = (product.rows + kTileRows - 1) / kTileRows;
  const int height = product.rows / tiles, taller = product.rows % tiles;
  const size_t steps = matrix.inputs / Type::kInputsPerStep;
  const size_t share = (kTilePanels * kLineBytes + tiles - 1) / tiles;
  for (int column = product.first; column < product.last; column += kTilePanels * kLanes) {
    const size_t next = (column / kLanes + kTilePanels) * steps * kLineBytes;
    Ahead ahead = {reinterpret_cast<uintptr_t>(matrix.data) + next, share};
    for (int index = 0, row = 0; index < tiles; ++index) {
      const int rows = height + (index < taller);
      tile_of<Type>(rows, matrix, product, row, column, ahead);
      row += rows;
      ahead.address += steps * ahead.stride;
    }
  }
}

void multiply(const Matrix& matrix, const Product& product) {
  if (matrix.scales) multiply_as<Int8>(matrix, product);
  else multiply_as<Float32>(matrix, product);
}

}  // namespace
}  // namespace dragoman
