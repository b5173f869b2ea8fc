// Kernels that turn one row of numbers into another: norms, activations and changes of precision.
#pragma once

#include "vectors.h"

namespace dragoman {
namespace {

void normalise(const Norm& norm, const float* x, float* y) {
  const int size = norm.size, padded = round_up(size, kBlock);
  const float mean = norm.bias ? sum_over(padded, [&](int i) { return load(x + i); }) / size : 0.0f;
  const float squares = sum_over(padded, [&](int i) {
    const Floats centred = within(i, size, load(x + i) - mean, 0);
    return centred * centred;
  });
  const float scale = 1 / __builtin_sqrtf(squares / size + norm.epsilon);
  const float *gain = norm.gain, *bias = norm.bias;
  for (int i = 0; i < padded; i += kWidth) {
    const Floats scaled = (load(x + i) - mean) * scale * load(gain + i);
    store(y + i, bias ? scaled + load(bias + i) : scaled);
  }
}

INLINE Floats magnitude(Floats x) { return (Floats)((Words)x & 0x7fffffffu); }

INLINE Floats sigmoid(Floats x) {
  const Floats small = exponential(-magnitude(x));
  return (x < 0 ? small : splat(1)) / (1.0f + small);
}

// The normal distribution function, by formula 7.1.26 of Abramowitz and Stegun (error under 1e-7).
INLINE Floats normal_share(Floats x) {
  const Floats z = magnitude(x) * 0.70710678f, t = 1.0f / (1.0f + 0.3275911f * z);
  const Floats series =
      t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
  const Floats tail = 0.5f * series * exponential(-z * z);
  return x < 0 ? tail : 1.0f - tail;
}

void activate(Activation activation, const float* x, const float* factor, float* y, int size) {
  const auto apply = [&](auto function) {
    for (int i = 0; i < size; i += kWidth) {
      const Floats value = function(load(x + i));
      store(y + i, factor ? value * load(factor + i) : value);
    }
  };
  switch (activation) {
    case Activation::kRelu:
      return apply([](Floats v) { return larger(Floats{}, v); });
    case Activation::kGelu:
      return apply([](Floats v) { return v * normal_share(v); });
    case Activation::kGeluTanh:
      return apply([](Floats v) { return v * sigmoid(1.59576912f * (v + 0.044715f * v * v * v)); });
    case Activation::kSwish:
      return apply([](Floats v) { return v * sigmoid(v); });
  }
}

void recur(const float* content, const float* gate, const float* before, float* cell, float* y, int size) {
  for (int i = 0; i < size; i += kWidth) {
    const Floats kept = sigmoid(load(gate + i));
    const Floats value = kept * (before ? load(before + i) : Floats{}) + (1.0f - kept) * load(content + i);
    store(cell + i, value);
    store(y + i, load(y + i) + larger(Floats{}, value));
  }
}

// The lowest bytes of rounded(0) to rounded(3), side by side in each word.
template <class Source>
INLINE Words to_bytes(const Source& rounded) {
  Words packed = {};
  UNROLL for (int byte = 0; byte < 4; ++byte) packed |= ((Words)rounded(byte) & 255) << (8 * byte);
  return packed;
}

// The range is the row's own and need not be centred, so a row after ReLU uses all eight bits.
Range quantise(const float* x, int size, int steps, void* bytes) {
  Floats above[2] = {}, below[2] = {};
  for (int i = 0; i < size; i += 2 * kWidth) {
    UNROLL for (int j = 0; j < 2; ++j) {
      const Floats value = load(x + i + j * kWidth);
      above[j] = larger(above[j], value);
      below[j] = larger(below[j], -value);
    }
  }
  const float depth = largest(larger(below[0], below[1]));
  const float span = largest(larger(above[0], above[1])) + depth + 1e-20f;
  const float inverse = steps / span;
  const float shift = depth * inverse + kRounder;
  for (int block = 0; block < size; block += kBlock) {
    UNROLL for (int lane = 0; lane < kLanes; lane += kWidth) {
      const Words packed = to_bytes([&](int byte) { return load(x + block + byte * kLanes + lane) * inverse + shift; });
      store(static_cast<char*>(bytes) + block + 4 * lane, packed ^ (kInputShift * 0x01010101u));
    }
  }
  return {span / steps, int32_t(load<uint32_t>(&shift) & 255) - int32_t(kInputShift)};
}

// bfloat16, which has float32's range. In each 32 values, word i holds value i (low) and value i+16 (high).
void compress(const float* x, int size, void* halves) {
  for (int block = 0; block < size; block += kHeadBlock) {
    UNROLL for (int lane = 0; lane < kLanes; lane += kWidth) {
      const Words low = load<Words>(x + block + lane) + 0x8000u;
      const Words high = load<Words>(x + block + kLanes + lane) + 0x8000u;
      store(static_cast<char*>(halves) + 2 * block + 4 * lane, low >> 16 | (high & 0xffff0000u));
    }
  }
}

}  // namespace
}  // namespace dragoman
