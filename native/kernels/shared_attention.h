// Attention for several queries that see the same keys: a sentence's tokens in the encoder, or its beams.
//
// Each head's keys and values are read from the cache once, widened, and laid out so that a vector holds one
// dimension of several keys. Every sum has the order of attention.h, so the two give the same bits.
#pragma once

#include "attention.h"

namespace dragoman {
namespace {

template <int Half, int High, int... I>
INLINE Words exchanged(Words a, Words b, std::integer_sequence<int, I...>) {
  return SHUFFLE(Words, a, b, (I & Half ? kWidth + I - Half + High * Half : I + High * Half)...);
}

// It exchanges ever smaller squares, and then turns those of four by four.
template <int Half = kWidth / 2>
INLINE void transpose(Words* rows) {
  if constexpr (Half >= 4) {
    UNROLL for (int i = 0; i < kWidth; ++i) {
      if (i & Half) continue;
      const Words a = rows[i], b = rows[i + Half];
      rows[i] = exchanged<Half, 0>(a, b, EachLane{});
      rows[i + Half] = exchanged<Half, 1>(a, b, EachLane{});
    }
    transpose<Half / 2>(rows);
  } else {
    UNROLL for (int i = 0; i < kWidth; i += 4) {
      const Words a = interleave<0>(rows[i], rows[i + 2]), b = interleave<0>(rows[i + 1], rows[i + 3]);
      const Words c = interleave<1>(rows[i], rows[i + 2]), d = interleave<1>(rows[i + 1], rows[i + 3]);
      rows[i] = interleave<0>(a, b), rows[i + 1] = interleave<1>(a, b);
      rows[i + 2] = interleave<0>(c, d), rows[i + 3] = interleave<1>(c, d);
    }
  }
}

// Writes keys as [count / kWidth][key_size][kWidth], and values as [count][value_size].
template <bool Compact>
INLINE void widen_head(const Attend& job, int head, float* keys, float* values) {
  constexpr size_t kBytes = kValueBytes<Compact>;
  const size_t key_offset = job.key_offset + head * job.key_size * kBytes;
  const size_t value_offset = job.value_offset + head * job.value_size * kBytes;
  for (int start = 0; start < job.count; start += kWidth) {
    const char* positions[kWidth];
    for (int i = 0; i < kWidth; ++i) {
      positions[i] = job.positions[start + i < job.count ? start + i : start] + key_offset;
    }
    for (int block = 0; block < job.key_size; block += kHeadBlock, keys += kHeadBlock * kWidth) {
      UNROLL for (int lane = 0; lane < (Compact ? kLanes : kHeadBlock); lane += kWidth) {
        Words words[kWidth];
        UNROLL for (int i = 0; i < kWidth; ++i) words[i] = load<Words>(positions[i] + block * kBytes + 4 * lane);
        transpose(words);
        UNROLL for (int i = 0; i < kWidth; ++i) {
          store(keys + (lane + i) * kWidth, Compact ? words[i] << 16 : words[i]);
          if (Compact) store(keys + (kLanes + lane + i) * kWidth, words[i] & 0xffff0000u);
        }
      }
    }
  }
  for (int i = 0; i < job.count; ++i) {
    for (int block = 0; block < job.value_size; block += kHeadBlock, values += kHeadBlock) {
      UNROLL for (int lane = 0; lane < kLanes; lane += kWidth) {
        const Halves value = read_block<Compact>(job.positions[i] + value_offset + block * kBytes, lane);
        store(values + lane, value.low);
        store(values + kLanes + lane, value.high);
      }
    }
  }
}

// Fetches what `widen_head` reads next, a part at a time: the next head, or the first of the upcoming positions.
template <bool Compact>
INLINE void fetch_next_head(const Attend& job, int head, int part, int parts) {
  const bool last = head + 1 == job.last_head;
  const char* const* positions = last ? job.upcoming : job.positions;
  const int next = last ? job.first_head : head + 1, count = last ? job.upcoming_count : job.count;
  const size_t key_bytes = job.key_size * kValueBytes<Compact>, value_bytes = job.value_size * kValueBytes<Compact>;
  for (int i = part; i < count; i += parts) {
    for (size_t at = 0; at < key_bytes; at += 64) {
      __builtin_prefetch(positions[i] + job.key_offset + next * key_bytes + at, 0, 2);
      __builtin_prefetch(positions[i] + job.value_offset + next * value_bytes + at, 0, 2);
    }
  }
}

template <int Count>
struct Scores {
  Floats of[Count];
};

// The sum of the logical lanes Lane, Lane + Step, Lane + 2·Step…, each of them over Vectors · kWidth keys at once.
template <int Queries, int Vectors, int Lane = 0, int Step = 1>
INLINE Scores<Queries * Vectors> score_lanes(const float* keys, int size, const float* query, size_t stride) {
  Scores<Queries * Vectors> sum;
  if constexpr (Step < kLanes) {
    sum = score_lanes<Queries, Vectors, Lane, 2 * Step>(keys, size, query, stride);
    const auto other = score_lanes<Queries, Vectors, Lane + Step, 2 * Step>(keys, size, query, stride);
    UNROLL for (int i = 0; i < Queries * Vectors; ++i) sum.of[i] = settled(sum.of[i] + other.of[i]);
  } else {
    const auto add_block = [&](int at, bool first) __attribute__((always_inline)) {
      Floats low[Vectors], high[Vectors];
      UNROLL for (int v = 0; v < Vectors; ++v) {
        low[v] = settled(load(keys + (v * size + at) * kWidth));
        high[v] = settled(load(keys + (v * size + at + kLanes) * kWidth));
      }
      UNROLL for (int i = 0; i < Queries * Vectors; ++i) {
        const float* values = query + i / Vectors * stride + at;
        const Floats term = low[i % Vectors] * values[0] + high[i % Vectors] * values[kLanes];
        sum.of[i] = settled(first ? term : sum.of[i] + term);
      }
    };
    add_block(Lane, true);
    for (int block = kHeadBlock; block < size; block += kHeadBlock) add_block(block + Lane, false);
  }
  return sum;
}

// A function of its own, or the compiler would hoist the queries out of the loop and onto the stack.
template <int Queries, int Vectors, int Blocks>
__attribute__((noinline)) void score_widened(const float* keys, int size, const float* query, size_t stride,
                                             float* scores, size_t padded) {
  const auto found = score_lanes<Queries, Vectors>(keys, Blocks ? Blocks * kHeadBlock : size, query, stride);
  UNROLL for (int i = 0; i < Queries * Vectors; ++i) {
    store(scores + i / Vectors * padded + i % Vectors * kWidth, found.of[i]);
  }
}

template <int Queries>
INLINE void mix_widened(const Attend& job, const float* values, const float* weights, size_t padded, float* output,
                        size_t stride) {
  constexpr int kVectors = kHeadBlock / kWidth;
  for (int block = 0; block < job.value_size; block += kHeadBlock) {
    Floats sums[Queries][kVectors] = {};
    for (int i = 0; i < job.count; ++i) {
      UNROLL for (int v = 0; v < kVectors; ++v) {
        const Floats value = load(values + size_t(i) * job.value_size + block + v * kWidth);
        UNROLL for (int q = 0; q < Queries; ++q) sums[q][v] += splat(weights[q * padded + i]) * value;
      }
    }
    UNROLL for (int q = 0; q < Queries; ++q) {
      UNROLL for (int v = 0; v < kVectors; ++v) store(output + q * stride + block + v * kWidth, sums[q][v]);
    }
  }
}

template <int Queries, int Vectors>
INLINE auto scorer(int size) {
  return size == kHeadBlock       ? score_widened<Queries, Vectors, 1>
         : size == 2 * kHeadBlock ? score_widened<Queries, Vectors, 2>
                                  : score_widened<Queries, Vectors, 0>;
}

template <int Queries>
INLINE void score_queries(const Attend& job, const Queried& all, int head, int first, float* weights, size_t padded) {
  const float* query = job.query + first * all.query_stride + head * job.key_size;
  for (int start = 0; start < job.count; start += 2 * kWidth) {
    const auto score = start + kWidth < job.count ? scorer<Queries, 2>(job.key_size) : scorer<Queries, 1>(job.key_size);
    score(all.scratch + size_t(start) * job.key_size, job.key_size, query, all.query_stride, weights + start, padded);
  }
  for (int q = 0; job.bias && q < Queries; ++q) {
    for (int start = 0; start < job.count; start += kWidth) {
      float* scores = weights + q * padded + start;
      store(scores, load(scores) + load_bias(job, head, start - first - q));
    }
  }
}

template <bool Compact>
void attend_shared_as(const Attend job, const Queried all) {
  const size_t padded = round_up(job.count, kLanes);
  float* values = all.scratch + padded * job.key_size;
  float* weights = values + padded * job.value_size;
  const int groups = (all.count + kQueriesAtOnce - 1) / kQueriesAtOnce;
  for (int head = job.first_head; head < job.last_head; ++head) {
    widen_head<Compact>(job, head, all.scratch, values);
    for (int first = 0; first < all.count; first += kQueriesAtOnce) {
      const int count = all.count - first < kQueriesAtOnce ? all.count - first : kQueriesAtOnce, paired = count & ~1;
      float* output = job.output + first * all.output_stride + head * job.value_size;
      fetch_next_head<Compact>(job, head, first / kQueriesAtOnce, groups);
      for (int q = 0; q < paired; q += 2) score_queries<2>(job, all, head, first + q, weights + q * padded, padded);
      if (paired < count) score_queries<1>(job, all, head, first + paired, weights + paired * padded, padded);
      softmax(weights, count, job.count, int(padded));
      for (int q = 0; q < count; q += 2) {
        const auto mix = q < paired ? mix_widened<2> : mix_widened<1>;
        mix(job, values, weights + q * padded, padded, output + q * all.output_stride, all.output_stride);
      }
    }
  }
}

void attend_shared(const Attend& job, const Queried& all) {
  job.compact ? attend_shared_as<true>(job, all) : attend_shared_as<false>(job, all);
}

}  // namespace
}  // namespace dragoman
