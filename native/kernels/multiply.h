// The matrix product: one register tile, with rescaling, bias and the residual sum folded into its end.
#pragma once

#include <type_traits>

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

// Memory to fetch during a tile, so that the next panels are in the cache by the time they are needed.
struct Ahead {
  uintptr_t address;
  size_t stride;
};

INLINE void fetch(uintptr_t address) { __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2); }

// A function of its own, so that nothing else competes with the sums for registers.
template <class Type, int Rows, int Fetches>
__attribute__((noinline)) void tile(const char* weights, size_t panel_bytes, const char* input,
                                    size_t input_stride, Ahead ahead, const int8_t*, typename Type::Vector* result) {
  using Vector = typename Type::Vector;
  Vector sums[Rows][kTileVectors];
  UNROLL for (int r = 0; r < Rows; ++r) {
    UNROLL for (int v = 0; v < kTileVectors; ++v) sums[r][v] = Vector{};
  }
  const char* const end = weights + panel_bytes;
  do {
    Vector line[kTileVectors];
    UNROLL for (int v = 0; v < kTileVectors; ++v) {
      line[v] = load<Vector>(weights + vector_offset(v, panel_bytes));
    }
    UNROLL for (int i = 0; i < Fetches; ++i) fetch(ahead.address + i * kLineBytes);
    ahead.address += ahead.stride;
    UNROLL for (int r = 0; r < Rows; ++r) {
      const Vector spread = Type::spread(input + r * input_stride);
      UNROLL for (int v = 0; v < kTileVectors; ++v) Type::add(sums[r][v], spread, line[v]);
    }
    input += kStepBytes;
    weights += kLineBytes;
  } while (weights != end);
  UNROLL for (int r = 0; r < Rows; ++r) {
    UNROLL for (int v = 0; v < kTileVectors; ++v) result[r * kTileVectors + v] = sums[r][v];
  }
}

#if defined(DRAGOMAN_avx2)
// The int8 tile, taking each four steps as the two pairs that the matrix names.
template <int Rows>
__attribute__((noinline)) void paired_tile(const char* weights, size_t panel_bytes, const char* input,
                                           size_t input_stride, Ahead ahead, const int8_t* partners, Words* result) {
  static constexpr size_t kOthers[4][2] = {{}, {2, 3}, {1, 3}, {1, 2}};
  Words sums[Rows][2];
  const char* inputs[Rows];
  UNROLL for (int r = 0; r < Rows; ++r) sums[r][0] = sums[r][1] = Words{}, inputs[r] = input + r * input_stride;
  const auto line = [&](size_t at, int v) { return load<Words>(weights + at * kLanes + v * sizeof(Words)); };
  const auto add_pair = [&](size_t at, size_t other) __attribute__((always_inline)) {
    const Words first[2] = {line(at, 0), line(at, 1)}, second[2] = {line(other, 0), line(other, 1)};
    UNROLL for (int r = 0; r < Rows; ++r) add_two_steps(sums[r], inputs[r] + at, first, inputs[r] + other, second);
  };
  for (size_t at = 0; at < panel_bytes / kLanes; at += 4 * kStepBytes, ahead.address += 4 * ahead.stride) {
    fetch(ahead.address);
    if (4 * ahead.stride > kLineBytes) {
      UNROLL for (int i = 1; i < 4; ++i) fetch(ahead.address + i * kLineBytes);
    }
    const size_t partner = *partners++ & 3;
    if (__builtin_expect(partner != 0, 1)) {
      add_pair(at, at + partner * kStepBytes);
      add_pair(at + kOthers[partner][0] * kStepBytes, at + kOthers[partner][1] * kStepBytes);
      continue;
    }
    UNROLL for (size_t step = 0; step < 4 * kStepBytes; step += kStepBytes) {
      UNROLL for (int r = 0; r < Rows; ++r) {
        const Words spread = Int8::spread(inputs[r] + at + step);
        UNROLL for (int v = 0; v < 2; ++v) add_products(sums[r][v], spread, line(at + step, v));
      }
    }
  }
  UNROLL for (int r = 0; r < Rows; ++r) result[2 * r] = sums[r][0], result[2 * r + 1] = sums[r][1];
}
#endif

template <class Type, int Fetches, int Rows = kTileRows, class... Arguments>
INLINE void tile_of(int rows, Arguments... arguments) {
#if defined(DRAGOMAN_avx2)
  if constexpr (std::is_same_v<Type, Int8>) {
    if (rows == Rows) return paired_tile<Rows>(arguments...);
  }
#endif
  if (rows == Rows) tile<Type, Rows, Fetches>(arguments...);
  else if constexpr (Rows > 1) tile_of<Type, Fetches, Rows - 1>(rows, arguments...);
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
    const int8_t* partners = matrix.partners ? matrix.partners + column / kLanes * steps / 4 : nullptr;
    Ahead ahead = {reinterpret_cast<uintptr_t>(weights) + kTilePanels * panel_bytes, share};
    for (int index = 0, row = 0; index < tiles; ++index, ahead.address += steps * share) {
      const int rows = height + (index < taller);
      const char* input = static_cast<const char*>(product.input) + row * product.input_stride;
      const size_t stride = product.input_stride;
      if (share <= kLineBytes) tile_of<Type, 1>(rows, weights, panel_bytes, input, stride, ahead, partners, sums);
      else tile_of<Type, kTilePanels>(rows, weights, panel_bytes, input, stride, ahead, partners, sums);
      for (int r = 0; r < rows; ++r, ++row) {
        finish_row<Type, kTileVectors>(matrix, product, row, column, sums + r * kTileVectors, product.ranges[row]);
      }
    }
  }
}

}  // namespace
}  // namespace dragoman
