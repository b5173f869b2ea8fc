// Attention for a few queries over keys and values that were rounded to int8 beforehand: a decoder's, over audio.
//
// Reading them is nearly all of the cost, so a beam's queries go through each tile together. Here the lanes are
// keys, and then the values' dimensions, as in any product. Weights are rounded against their own tile's largest.
#pragma once

#include "int8_attention.h"
#include "multiply.h"

namespace dragoman {
namespace {

// Calls finish(row, output, products) for all rows and outputs, and meanwhile fetches a matrix that is further on.
template <class Finish>
INLINE void multiply_rounded(const Rounded rounded, const char* input, size_t stride, const Range* ranges, int rows,
                             const Finish& finish) {
  const Matrix matrix{rounded.data, rounded.scales, reinterpret_cast<const int32_t*>(rounded.sums)};
  const size_t panel_bytes = size_t(rounded.inputs) * kLanes;
  const size_t distance = 4 * int8_matrix_floats(rounded.outputs, rounded.inputs);
  for (int i = 0; i < 2 * rounded.outputs; i += kLanes) fetch(uintptr_t(rounded.scales + i) + distance);
  Words sums[kTileRows * kTileVectors];
  for (int column = 0; column < rounded.outputs; column += kTilePanels * kLanes) {
    const char* weights = reinterpret_cast<const char*>(rounded.data) + column / kLanes * panel_bytes;
    const Ahead ahead = {uintptr_t(weights) + distance, kTilePanels * kLineBytes};
    for (int first = 0; first < rows; first += kTileRows) {
      const int height = rows - first < kTileRows ? rows - first : kTileRows;
      const char* part = input + first * stride;
      tile_of<Int8, kTilePanels, kTileVectors>(height, weights, panel_bytes, part, stride, ahead, sums);
      for (int r = 0; r < height; ++r) {
        UNROLL for (int v = 0; v < kTileVectors; ++v) {
          const int output = column + v * kWidth;
          finish(first + r, output, Int8::finish(sums[r * kTileVectors + v], matrix, output, ranges[first + r]));
        }
      }
    }
  }
}

void attend_rounded(const AttendRounded& shared_job) {
  const AttendRounded job = shared_job;
  const RoundedHead head(const_cast<float*>(job.head), job.positions, job.key_size, job.value_size);
  const int first = job.first / kBlock * kBlock, last = round_up(job.last, kBlock);
  const size_t padded = round_up(job.positions, kBlock);
  const int width = head.key_width > head.value_width ? head.key_width : head.value_width;
  float* rows = job.weights + kQueriesAtOnce * padded;  // The queries and their bytes, and later the sums.
  Range ranges[kQueriesAtOnce];

  for (int q = 0; q < job.queries; ++q) {
    const float* query = job.query + q * job.query_stride;
    float* row = rows + q * width;
    for (int i = 0; i < head.key_width; i += kWidth) store(row + i, i < job.key_size ? load(query + i) : Floats{});
    ranges[q] = quantise(row, head.key_width, kEightBits, row);
  }
  for (int start = first; start < last; start += kBlock) {
    multiply_rounded(head.keys(start), reinterpret_cast<char*>(rows), 4 * width, ranges, job.queries,
                     [&](int q, int key, Floats scores) { store(job.weights + q * padded + start + key, scores); });
  }
  for (int q = 0; q < job.queries; ++q) {
    float* scores = job.weights + q * padded;
    for (int i = first; i < job.first; ++i) scores[i] = kBanned;
    softmax(scores + first, 1, job.last - first, last - first);
    for (int i = first; i < job.first; ++i) scores[i] = 0;
    for (int i = 0; i < head.value_width; i += kWidth) store(rows + q * width + i, Floats{});
  }
  for (int start = first; start < last; start += kBlock) {
    char bytes[kQueriesAtOnce][kBlock];
    for (int q = 0; q < job.queries; ++q) {
      ranges[q] = quantise(job.weights + q * padded + start, kBlock, kEightBits, bytes[q]);
    }
    multiply_rounded(head.values(start), bytes[0], kBlock, ranges, job.queries, [&](int q, int i, Floats mixed) {
      store(rows + q * width + i, load(rows + q * width + i) + mixed);
    });
  }
  for (int q = 0; q < job.queries; ++q) {
    for (int i = 0; i < job.value_size; i += kWidth) {
      store(job.output + q * job.output_stride + i, load(rows + q * width + i));
    }
  }
}

}  // namespace
}  // namespace dragoman
