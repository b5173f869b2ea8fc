// Vector operations written once, on the compiler's vector types.
#pragma once

#include <utility>

#include "isa.h"

// The elements of a and then b at the given places. `Places` is an integer vector with elements of their size.
#if defined(__clang__)
#define SHUFFLE(Places, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(Places, a, b, ...) __builtin_shuffle(a, b, Places{__VA_ARGS__})
#endif

namespace dragoman {
namespace {

constexpr int kParts = kLanes / kWidth;  // Hardware vectors in the 16 logical lanes.
using EachLane = std::make_integer_sequence<int, kWidth>;

template <class T>
struct __attribute__((packed, may_alias)) Unaligned {
  T value;
};

template <class T = Floats>
INLINE T load(const void* from) {
  return static_cast<const Unaligned<T>*>(from)->value;
}

template <class T>
INLINE void store(void* to, T value) {
  static_cast<Unaligned<T>*>(to)->value = value;
}

INLINE Floats splat(float value) { return value - Floats{}; }
INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

template <int... I>
INLINE Ints lane_numbers(std::integer_sequence<int, I...>) {
  return Ints{I...};
}

// `values` in the lanes whose index, counted from `start`, is below `size`; `other` in the rest.
INLINE Floats within(int start, int size, Floats values, float other) {
  return lane_numbers(EachLane{}) < size - start ? values : splat(other);
}

// Makes the compiler work a value out here. GCC would put off a long sum until its end, and spill all the terms.
template <class Vector>
INLINE Vector settled(Vector value) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(value));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(value));
#endif
  return value;
}

// Of every 2·Half lanes in a and then b, the first half (Shift = 0) or the second (Shift = Half).
template <int Half, int Shift, class Vector, int... I>
INLINE Vector halves(Vector a, Vector b, std::integer_sequence<int, I...>) {
  return SHUFFLE(Ints, a, b, (I / Half * 2 * Half + I % Half + Shift)...);
}

// The same, but halves of fewer than four lanes stay within their own four, as a shuffle that leaves them is slow.
template <int Half, int Shift, class Vector, int... I>
INLINE Vector near_halves(Vector a, Vector b, std::integer_sequence<int, I...>) {
  if constexpr (Half >= 4) return halves<Half, Shift>(a, b, EachLane{});
  else return SHUFFLE(Ints, a, b, (I / 4 * 4 + I % 4 / 2 * kWidth + I % 2 * (3 - Half) + Shift)...);
}

// Lane i of the result is the total of vector(i). Sharing shuffles makes each total cost three operations.
template <int Count = kWidth, int First = 0, class Source>
INLINE auto totals(const Source& vector) {
  constexpr int kFours = kWidth / 4, kHalf = kWidth / Count;
  if constexpr (Count == 1) {
    return settled(vector(First % kFours * 4 + First / kFours));
  } else {
    const auto low = totals<Count / 2, First>(vector);
    const auto high = totals<Count / 2, First + Count / 2>(vector);
    return settled(near_halves<kHalf, 0>(low, high, EachLane{}) + near_halves<kHalf, kHalf>(low, high, EachLane{}));
  }
}

template <int Half, int... I>
INLINE Floats swapped(Floats values, std::integer_sequence<int, I...>) {
  return SHUFFLE(Ints, values, values, (I ^ Half)...);
}

template <int Half = kWidth / 2>
INLINE float total(Floats values) {
  if constexpr (Half == 0) return values[0];
  else return total<Half / 2>(values + swapped<Half>(values, EachLane{}));
}

template <int Half = kWidth / 2>
INLINE float largest(Floats values) {
  if constexpr (Half == 0) return values[0];
  else return largest<Half / 2>(larger(values, swapped<Half>(values, EachLane{})));
}

// Within every 16 bytes, the first (High = 0) or second (High = 1) halves of a and b, element by element.
template <int High, class Vector, int... I>
INLINE Vector interleave(Vector a, Vector b, std::integer_sequence<int, I...>) {
  constexpr int kCount = sizeof...(I), kEach = 16 / sizeof(a[0]);
  return SHUFFLE(Vector, a, b, (I / kEach * kEach + High * kEach / 2 + I % kEach / 2 + I % 2 * kCount)...);
}

template <int High, class Vector>
INLINE Vector interleave(Vector a, Vector b) {
  return interleave<High>(a, b, std::make_integer_sequence<int, sizeof(a) / sizeof(a[0])>{});
}

// Sixteen running sums, added up in the same order at any hardware width.
struct Sum {
  Floats part[kParts] = {};

  INLINE Floats narrowed() const {
    if constexpr (kParts == 1) return part[0];
    else if constexpr (kParts == 2) return part[0] + part[1 % kParts];
    else return (part[0] + part[2 % kParts]) + (part[1 % kParts] + part[3 % kParts]);
  }
};

// The total of term(i) for i = 0, kWidth, 2·kWidth… below `size`, a multiple of kLanes.
template <class Term>
INLINE float sum_over(int size, const Term& term) {
  Sum sum;
  for (int i = 0; i < size; i += kLanes) {
    UNROLL for (int p = 0; p < kParts; ++p) sum.part[p] += term(i + p * kWidth);
  }
  return total(sum.narrowed());
}

// Adding this to a small float leaves the nearest integer in the low bits.
constexpr float kRounder = 12582912.0f;

// exp(x) for x <= 0, within 3e-7 near zero. It stops falling at 1e-26, well clear of slow denormals.
INLINE Floats exponential(Floats x) {
  const Floats power = larger(x, splat(-60.0f)) * 1.44269504f;
  const Floats rounded = power + kRounder;
  const Floats f = power - (rounded - kRounder);
  const Floats f2 = f * f;
  const Floats low = 1.0f + f * 0.69314718f, middle = 0.24022651f + f * 0.05550411f;
  const Floats high = 0.00961813f + f * 0.00133336f + f2 * 0.00015404f;
  return (Floats)((Words)(low + f2 * (middle + f2 * high)) + ((Words)rounded << 23));
}

constexpr int round_up(int size, int step) { return (size + step - 1) / step * step; }

}  // namespace
}  // namespace dragoman
