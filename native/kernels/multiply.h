// The matrix product: one register tile, with rescaling, bias and the residual sum folded into its end.
#pragma once

#include "vectors.h"

namespace dragoman {
namespace {

// A step takes four input bytes against one cache line of each panel, at either precision.
constexpr int kStepBytes = 4, kLineBytes = kStepBytes * kLanes, kRunSteps = kRun / kStepBytes;
constexpr int kTileVectors = kTilePanels * kParts;

struct Int8 {
  using Vector = Words;
  static constexpr int kInputsPerStep = 4;

  static INLINE Words spread(const char* input) { return load<uint32_t>(input) + Words{}; }
  static INLINE void add(Words& sums, Words input, Words weights) { add_products(sums, input, weights); }
  static INLINE Floats finish(Words sums, const Matrix& matrix, int column, Range range) {
    const Words centred = sums - load<Words>(matrix.sums + column) * uint32_t(range.zero);
    return to_floats((Ints)centred) * (load(matrix.scales + column) * range.scale);
  }
};

struct Float32 {
  using Vector = Floats;
  static constexpr int kInputsPerStep = 1;

  static INLINE Floats spread(const char* input) { return splat(load<float>(input)); }
  static INLINE void add(Floats& sums, Floats input, Floats weights) { sums += input * weights; }
  static INLINE Floats finish(Floats sums, const Matrix&, int, Range) { return sums; }
};

// Where the v-th vector of a step lies, counted from the step's line in the first panel.
INLINE size_t vector_offset(int v, size_t panel_bytes) { return v / kParts * panel_bytes + v % kParts * sizeof(Words); }

template <class Type, int Vectors>
INLINE void finish_row(const Matrix& matrix, const Product& product, int row, int column,
                       const typename Type::Vector* sums, Range range) {
  float* output = product.output + row * product.output_stride;
  UNROLL for (int v = 0; v < Vectors; ++v) {
    const int at = column + v * kWidth;
    const Floats value = Type::finish(sums[v], matrix, at, range) + load(matrix.bias + at);
    store(output + at, product.accumulate ? value + load(output + at) : value);
  }
}

// What `finish_row` will read for some panels.
INLINE void fetch_finish(const Matrix& matrix, int column, int panels) {
  for (int at = column; at < column + panels * kLanes; at += kLanes) {
    __builtin_prefetch(matrix.bias + at);
    if (matrix.scales) __builtin_prefetch(matrix.scales + at), __builtin_prefetch(matrix.sums + at);
  }
}

// Memory to fetch during a tile, so that the next panels are in the cache by the time they are needed.
struct Ahead {
  uintptr_t address;
  size_t stride;
};

INLINE void fetch(uintptr_t address) { __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2); }

// A function of its own, so that nothing else competes with the sums for registers. The sums of any vectors
// after the first Used stay zero.
template <class Type, int Rows, int Fetches, int Used>
__attribute__((noinline)) void tile(const char* weights, size_t panel_bytes, const char* input,
                                    size_t input_stride, Ahead ahead, typename Type::Vector* result) {
  using Vector = typename Type::Vector;
  Vector sums[Rows][kTileVectors];
  UNROLL for (int r = 0; r < Rows; ++r) {
    UNROLL for (int v = 0; v < kTileVectors; ++v) sums[r][v] = Vector{};
  }
  const char* const end = weights + panel_bytes;
  do {
    Vector line[kTileVectors];
    UNROLL for (int v = 0; v < Used; ++v) {
      line[v] = load<Vector>(weights + vector_offset(v, panel_bytes));
    }
    UNROLL for (int i = 0; i < Fetches; ++i) fetch(ahead.address + i * kLineBytes);
    ahead.address += ahead.stride;
    UNROLL for (int r = 0; r < Rows; ++r) {
      const Vector spread = Type::spread(input + r * input_stride);
      UNROLL for (int v = 0; v < Used; ++v) Type::add(sums[r][v], spread, line[v]);
    }
    input += kStepBytes;
    weights += kLineBytes;
  } while (Used && weights != end);
  UNROLL for (int r = 0; r < Rows; ++r) {
    UNROLL for (int v = 0; v < kTileVectors; ++v) result[r * kTileVectors + v] = sums[r][v];
  }
}

template <class Type, int Fetches, int Used, int Rows = kTileRows, class... Arguments>
INLINE void tile_of(int rows, Arguments... arguments) {
  if (rows == Rows) tile<Type, Rows, Fetches, Used>(arguments...);
  else if constexpr (Rows > 1) tile_of<Type, Fetches, Used, Rows - 1>(rows, arguments...);
}

// By value: for all the compiler knows, a store to the output could change the originals.
template <class Type>
void multiply_as(const Matrix matrix, const Product product) {
  // Tiles of nearly equal height: a last tile of one row would take almost as long as a full one.
  const int tiles = (product.rows + kTileRows - 1) / kTileRows;
  const int height = product.rows / tiles, taller = product.rows % tiles;
  const size_t steps = matrix.inputs / Type::kInputsPerStep, panel_bytes = steps * kLineBytes;
  const size_t share = (kTilePanels * kLineBytes + tiles - 1) / tiles;
  typename Type::Vector sums[kTileRows * kTileVectors];
  for (int column = product.first; column < product.last; column += kTilePanels * kLanes) {
    const char* weights = static_cast<const char*>(matrix.data) + column / kLanes * panel_bytes;
    const size_t last_panel = column / kLanes + kTilePanels - 1;
    const bool last_is_empty = matrix.pads_heads && matrix.run_limits[last_panel * steps / kRunSteps] == kEmptyPanel;
    fetch_finish(matrix, column, kTilePanels);
    Ahead ahead = {reinterpret_cast<uintptr_t>(weights) + kTilePanels * panel_bytes, share};
    for (int index = 0, row = 0; index < tiles; ++index, ahead.address += steps * share) {
      const int rows = height + (index < taller);
      const char* input = static_cast<const char*>(product.input) + row * product.input_stride;
      const size_t stride = product.input_stride;
      const auto run = [&](auto... arguments) __attribute__((always_inline)) {
        if constexpr (Type::kInputsPerStep > 1) {
          if (last_is_empty) return tile_of<Type, kTilePanels, kTileVectors - kParts>(arguments...);
        }
        if (share <= kLineBytes) tile_of<Type, 1, kTileVectors>(arguments...);
        else tile_of<Type, kTilePanels, kTileVectors>(arguments...);
      };
      run(rows, weights, panel_bytes, input, stride, ahead, sums);
      for (int r = 0; r < rows; ++r, ++row) {
        finish_row<Type, kTileVectors>(matrix, product, row, column, sums + r * kTileVectors, product.ranges[row]);
      }
    }
  }
}

}  // namespace
}  // namespace dragoman
