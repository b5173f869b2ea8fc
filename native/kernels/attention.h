// softmax(q Kᵀ + bias) V for one query, reading keys and values wherever the cache holds them.
#pragma once

#include "vectors.h"

namespace dragoman {
namespace {

// Lanes `lane…` of the two halves of a block of 32 cached values.
struct Halves {
  Floats low, high;
};

template <bool Compact>
INLINE Halves read_block(const char* block, int lane) {
  if constexpr (Compact) {
    const Words both = load<Words>(block + 4 * lane);
    return {(Floats)(both << 16), (Floats)(both & 0xffff0000u)};
  } else {
    return {load(block + 4 * lane), load(block + 4 * (kLanes + lane))};
  }
}

template <bool Compact>
constexpr size_t kValueBytes = Compact ? 2 : 4;

// Mixing fetches at most this many of the next query's values. More would leave the CPU's cache before their turn.
constexpr int kValuesFetched = 128;

// Blocks is the head's size in blocks of 32 where that is known when compiling, else 0.
template <bool Compact, int Blocks>
INLINE Floats score_keys(const Attend& job, const char* const* positions, const char* const* ahead, bool values_too,
                         int head) {
  const int size = Blocks ? Blocks * kHeadBlock : job.key_size;
  const float* query = job.query + head * size;
  const size_t offset = job.key_offset + head * size * kValueBytes<Compact>;
  const size_t to_value = job.value_offset + head * job.value_size * kValueBytes<Compact>;
  return totals([&](int index) __attribute__((always_inline)) {
    const char* position = positions[index];
    Sum sum;
    for (int block = 0; block < size; block += kHeadBlock) {
      __builtin_prefetch(ahead[index] + offset + block * kValueBytes<Compact>, 0, 2);
      if (values_too) __builtin_prefetch(ahead[index] + to_value + block * kValueBytes<Compact>, 0, 2);
      UNROLL for (int p = 0; p < kParts; ++p) {
        const Halves key = read_block<Compact>(position + offset + block * kValueBytes<Compact>, p * kWidth);
        const float* q = query + block + p * kWidth;
        const Floats term = key.low * load(q) + key.high * load(q + kLanes);
        sum.part[p] = block ? sum.part[p] + term : term;
      }
    }
    return sum.narrowed();
  });
}

// The bias of kWidth keys, from the one at `start` on.
INLINE Floats load_bias(const Attend& job, int head, int start) {
  const int distance = job.bias_start + start, furthest = job.bias_size - kWidth;
  return load(job.bias + head * size_t(job.bias_size) + (distance < 0 ? 0 : distance > furthest ? furthest : distance));
}

template <bool Compact, int Blocks>
void score_all(const Attend& job, int padded) {
  const int fetched = job.previous_count < kValuesFetched ? job.previous_count : kValuesFetched;
  for (int start = 0; start < job.count; start += kWidth) {
    // The cache is far larger than the CPU's, so each round fetches the keys of the next, and any values that
    // the query before has left.
    const char *positions[kWidth], *ahead[kWidth];
    const bool last = start + kWidth >= job.count;
    const char* const* next = last ? job.upcoming : job.positions + start + kWidth;
    const int coming = last ? job.upcoming_count : job.count - start - kWidth;
    const bool values_too = !last && start + kWidth + (coming < kWidth ? coming : kWidth) > fetched;
    for (int i = 0; i < kWidth; ++i) {
      positions[i] = job.positions[start + i < job.count ? start + i : start];
      ahead[i] = next[i < coming ? i : 0];
    }
    for (int head = job.first_head; head < job.last_head; ++head) {
      Floats scores = score_keys<Compact, Blocks>(job, positions, ahead, values_too, head);
      if (job.bias) scores += load_bias(job, head, start);
      store(job.weights + (head - job.first_head) * size_t(padded) + start, scores);
    }
  }
}

// Each stage is done for several rows before the next, as a short row's stages would only wait for each other.
INLINE void softmax(float* all, int rows, int count, int padded) {
  constexpr int kAtOnce = 8;
  const int whole = count / kWidth * kWidth;
  for (; rows > 0; rows -= kAtOnce, all += kAtOnce * size_t(padded)) {
    const auto each_row = [&](const auto& stage) __attribute__((always_inline)) {
      for (int r = 0; r < rows && r < kAtOnce; ++r) stage(r, all + r * size_t(padded));
    };
    float peaks[kAtOnce], inverses[kAtOnce];
    each_row([&](int r, const float* scores) {
      Floats peak = whole < count ? within(whole, count, load(scores + whole), kBanned) : splat(kBanned);
      for (int i = 0; i < whole; i += kWidth) peak = larger(peak, load(scores + i));
      peaks[r] = largest(peak);
    });
    each_row([&](int r, float* scores) {
      inverses[r] = 1 / sum_over(padded, [&](int i) {
        Floats weight = i < count ? exponential(load(scores + i) - peaks[r]) : Floats{};
        if (i == whole) weight = within(i, count, weight, 0);
        store(scores + i, weight);
        return weight;
      });
    });
    each_row([&](int r, float* scores) {
      for (int i = 0; i < count; i += kWidth) store(scores + i, load(scores + i) * inverses[r]);
    });
  }
}

template <bool Compact, int Blocks>
INLINE void mix_values(const Attend& job, const float* weights, int start) {
  const size_t offset = job.value_offset + start * kValueBytes<Compact>;
  const int coming = job.upcoming_count < kValuesFetched ? job.upcoming_count : kValuesFetched;
  Halves sums[Blocks * kParts] = {};
  for (int i = 0; i < job.count; ++i) {
    const char* values = job.positions[i] + offset;
    const char* ahead = job.upcoming[i < coming ? i : 0] + offset;
    UNROLL for (int b = 0; b < Blocks; ++b) __builtin_prefetch(ahead + b * kHeadBlock * kValueBytes<Compact>, 0, 2);
    const Floats weight = splat(weights[i]);
    UNROLL for (int s = 0; s < Blocks * kParts; ++s) {
      const Halves value =
          read_block<Compact>(values + s / kParts * kHeadBlock * kValueBytes<Compact>, s % kParts * kWidth);
      sums[s].low += weight * value.low;
      sums[s].high += weight * value.high;
    }
  }
  UNROLL for (int s = 0; s < Blocks * kParts; ++s) {
    float* output = job.output + start + s / kParts * kHeadBlock + s % kParts * kWidth;
    store(output, sums[s].low);
    store(output + kLanes, sums[s].high);
  }
}

template <bool Compact>
void attend_as(const Attend& shared_job) {
  const Attend job = shared_job;
  const int padded = round_up(job.count, kLanes), heads = job.last_head - job.first_head;
  if (job.key_size == 2 * kHeadBlock) score_all<Compact, 2>(job, padded);
  else if (job.key_size == kHeadBlock) score_all<Compact, 1>(job, padded);
  else score_all<Compact, 0>(job, padded);
  softmax(job.weights, heads, job.count, padded);
  for (int h = 0; h < heads; ++h) {
    const float* weights = job.weights + h * size_t(padded);
    int start = (job.first_head + h) * job.value_size;
    const int end = start + job.value_size;
    for (; start + 2 * kHeadBlock <= end; start += 2 * kHeadBlock) mix_values<Compact, 2>(job, weights, start);
    if (start < end) mix_values<Compact, 1>(job, weights, start);
  }
}

void attend(const Attend& job) { job.compact ? attend_as<true>(job) : attend_as<false>(job); }

}  // namespace
}  // namespace dragoman
