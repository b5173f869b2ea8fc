// All that differs between instruction sets: the vector width, the tile, a byte product and a lane test.
#pragma once

#include "kernels.h"

#if defined(DRAGOMAN_avx512vnni) || defined(DRAGOMAN_avxvnni) || defined(DRAGOMAN_avx2)
#include <immintrin.h>
#elif defined(DRAGOMAN_neon)
#include <arm_neon.h>
#endif

#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")

// Nothing here may have outside linkage: the linker could pick an AVX-512 copy for every CPU.
namespace dragoman {
namespace {

#if defined(DRAGOMAN_avx512vnni)
constexpr int kWidth = 16, kTileRows = 6, kTilePanels = 4;
#elif defined(DRAGOMAN_avxvnni)
constexpr int kWidth = 8, kTileRows = 6, kTilePanels = 1;
#elif defined(DRAGOMAN_avx2)
constexpr int kWidth = 8, kTileRows = 4, kTilePanels = 1;
#elif defined(DRAGOMAN_neon)
constexpr int kWidth = 4, kTileRows = 6, kTilePanels = 1;
#else
constexpr int kWidth = 4, kTileRows = 2, kTilePanels = 1;
#endif

using Floats = float __attribute__((vector_size(4 * kWidth)));
using Ints = int32_t __attribute__((vector_size(4 * kWidth)));
using Words = uint32_t __attribute__((vector_size(4 * kWidth)));

// NEON multiplies signed by signed bytes, so its inputs and their zero point are stored 128 lower.
#if defined(DRAGOMAN_neon)
constexpr uint32_t kInputShift = 128;
#else
constexpr uint32_t kInputShift = 0;
#endif

// To each lane of `sums`, add the four products of that lane's input and weight bytes.
// The x86 forms are assembly because GCC copies every accumulator around the intrinsics.
INLINE void add_products(Words& sums, Words inputs, Words weights) {
  Words sum = sums;  // An array stays in memory if assembly names one of its elements.
#if defined(DRAGOMAN_avx512vnni)
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights));
#elif defined(DRAGOMAN_avxvnni)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(inputs), "x"(weights));
#elif defined(DRAGOMAN_avx2)
  Words pairs;
  asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
      : "+x"(sum), "=&x"(pairs)
      : "x"(inputs), "x"(weights), "x"(_mm256_set1_epi16(1)));
#elif defined(DRAGOMAN_neon)
  sum = (Words)vdotq_s32((int32x4_t)sum, (int8x16_t)inputs, (int8x16_t)weights);
#else
  using Halves = uint16_t __attribute__((vector_size(4 * kWidth)));
  using SignedHalves = int16_t __attribute__((vector_size(4 * kWidth)));
  const Halves even = (Halves)((SignedHalves)((Halves)weights << 8) >> 8);
  const Halves odd = (Halves)((SignedHalves)weights >> 8);
  const Words pairs = (Words)(((Halves)inputs & 255) * even + ((Halves)inputs >> 8) * odd);
  sum += (Words)((Ints)(pairs << 16) >> 16) + (Words)((Ints)pairs >> 16);
#endif
  sums = sum;
}

// Byte i of the result is the one of `bytes` that byte i of `places` names.
INLINE uint64_t pick_bytes(uint64_t bytes, uint64_t places) {
#if defined(DRAGOMAN_avx512vnni) || defined(DRAGOMAN_avxvnni) || defined(DRAGOMAN_avx2)
  return _mm_cvtsi128_si64(_mm_shuffle_epi8(_mm_cvtsi64_si128(bytes), _mm_cvtsi64_si128(places)));
#elif defined(DRAGOMAN_neon)
  return vget_lane_u64(vreinterpret_u64_u8(vtbl1_u8(vcreate_u8(bytes), vcreate_u8(places))), 0);
#else
  uint64_t picked = 0;
  for (int shift = 0; shift < 64; shift += 8) picked |= (bytes >> 8 * (places >> shift & 7) & 255) << shift;
  return picked;
#endif
}

// Bit i is set where a[i] >= b[i].
INLINE unsigned at_least(Floats a, Floats b) {
#if defined(DRAGOMAN_avx512vnni)
  return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ);
#elif defined(DRAGOMAN_avxvnni) || defined(DRAGOMAN_avx2)
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GE_OQ));
#else
  const Ints bits = (a >= b) & Ints{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

INLINE Floats larger(Floats a, Floats b) {
#if defined(DRAGOMAN_avx512vnni)
  return _mm512_maskz_max_ps(0xffff, a, b);
#elif defined(DRAGOMAN_avxvnni) || defined(DRAGOMAN_avx2)
  return _mm256_max_ps(a, b);
#else
  return a > b ? a : b;
#endif
}

}  // namespace
}  // namespace dragoman
