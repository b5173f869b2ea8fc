// Attention for many queries over many keys, as int8 products. It is close to the float32 form, and not equal to it.
//
// A head's keys and values are rounded once, into a pair of small matrices for each tile of 64 positions. A group
// of queries then goes through the tiles with a running softmax, so no row of scores is ever stored whole. Weights
// are rounded against their own tile's largest, or one dominant key would turn all the others to zero. Each query
// has a lane of its own throughout, so the softmax never has to combine the lanes of a vector.
#pragma once

#include "rows.h"
#include "shared_attention.h"

namespace dragoman {
namespace {

// A matrix in the scratch. Both of its sides are multiples of kBlock.
struct Rounded {
  INLINE Rounded(float* place, int outputs, int inputs)
      : scales(place), sums(scales + outputs), data(sums + outputs), outputs(outputs), inputs(inputs) {}

  // An output's first four weights. Each further four lie kLanes words on.
  INLINE float* first_step(int output) const { return data + output / kLanes * kLanes * inputs / 4 + output % kLanes; }

  // `weights(input, output)` gives those of kWidth outputs. It is not asked for any that all lie past `used`.
  template <class Weights>
  INLINE void round(int used, const Weights& weights) const {
    for (int output = 0; output < outputs; output += kWidth) {
      const auto weight = [&](int input) { return output < used ? weights(input, output) : Floats{}; };
      Floats peak = splat(1e-20f);
      for (int input = 0; input < inputs; input += 2) {
        peak = larger(peak, larger(magnitude(weight(input)), magnitude(weight(input + 1))));
      }
      const Floats inverse = 63.0f / peak;
      float* step = first_step(output);
      Words sum = {};
      for (int block = 0; block < inputs; block += kBlock) {
        for (int input = block; input < block + kLanes; ++input, step += kLanes) {
          const Words bytes = to_bytes([&](int byte) { return weight(input + byte * kLanes) * inverse + kRounder; });
          add_products(sum, 0x01010101u + Words{}, bytes);
          store(step, bytes);
        }
      }
      store(scales + output, peak / 63.0f);
      store(sums + output, sum);
    }
  }

  float *scales, *sums, *data;
  int outputs, inputs;
};

// The keys of all tiles, and then their values.
struct RoundedHead {
  INLINE RoundedHead(float* place, int count, int key_size, int value_size)
      : key_width(round_up(key_size, kBlock)),
        value_width(round_up(value_size, kBlock)),
        first_keys(place),
        first_values(place + round_up(count, kBlock) / kBlock * int8_matrix_floats(kBlock, key_width)) {}

  INLINE Rounded keys(int start) const {
    return {first_keys + start / kBlock * int8_matrix_floats(kBlock, key_width), kBlock, key_width};
  }
  INLINE Rounded values(int start) const {
    return {first_values + start / kBlock * int8_matrix_floats(value_width, kBlock), value_width, kBlock};
  }

  int key_width, value_width;
  float *first_keys, *first_values;
};

// The keys lose their mean, which changes no softmax and leaves more of a byte for what tells them apart.
void round_head(const Attend& shared_job, int head, float* place) {
  const Attend job = shared_job;
  const int key_size = job.key_size, value_size = job.value_size;
  const RoundedHead rounded(place, job.count, key_size, value_size);
  float *mean = job.weights, *wide_keys = mean + rounded.key_width, *wide_values = wide_keys + kBlock * key_size;
  for (int block = 0; block < key_size; block += kHeadBlock) {
    const size_t offset = job.key_offset + (head * key_size + block) * kValueBytes<true>;
    Halves sums[kParts] = {};
    for (int i = 0; i < job.count; ++i) {
      UNROLL for (int p = 0; p < kParts; ++p) {
        const Halves key = read_block<true>(job.positions[i] + offset, p * kWidth);
        sums[p].low += key.low, sums[p].high += key.high;
      }
    }
    UNROLL for (int p = 0; p < kParts; ++p) {
      store(mean + block + p * kWidth, sums[p].low / float(job.count));
      store(mean + block + kLanes + p * kWidth, sums[p].high / float(job.count));
    }
  }
  for (int start = 0; start < job.count; start += kBlock) {
    Attend part = job;
    part.positions += start;
    const int count = part.count = job.count - start < kBlock ? job.count - start : kBlock;
    widen_head<true>(part, head, wide_keys, wide_values);
    rounded.keys(start).round(count, [=](int i, int key) {
      return i < key_size ? load(wide_keys + key * key_size + i * kWidth) - mean[i] : Floats{};
    });
    rounded.values(start).round(value_size, [=](int key, int i) {
      return key < count ? load(wide_values + key * value_size + i) : Floats{};
    });
  }
}

// 254 times 2 to the power of x, for x <= 0, within 0.2%. That is half a step of the byte that it becomes.
INLINE Floats rough_power(Floats x) {
  const Floats power = larger(x, splat(-16.0f)), rounded = power + kRounder, f = power - (rounded - kRounder);
  return (Floats)((Words)(254.1125f + f * (178.6758f + f * 60.56097f)) + ((Words)rounded << 23));
}

class Int8Attention {
 public:
  INLINE Int8Attention(const Attend& job, const Queried& all)
      : job_(job),
        all_(all),
        key_width_(round_up(job.key_size, kBlock)),
        value_width_(round_up(job.value_size, kBlock)),
        row_(all.scratch),
        work_(row_ + key_width_),
        head_(row_ + rounding_floats(job.key_size, job.value_size), job.count, job.key_size, job.value_size) {}

  INLINE void run() {
    for (int head = job_.first_head; head < job_.last_head; ++head) {
      round_head(job_, head, head_.first_keys);
      for (int first = 0; first < all_.count; first += kGroup) attend_group(head, first + kGroup - 1);
    }
  }

 private:
  // The registers hold the sums of kOutputs outputs for a group, whose queries fill kVectors vectors.
  static constexpr int kVectors = 2, kGroup = kVectors * kWidth, kOutputs = kWidth == 8 ? 4 : 8;
  static constexpr float kLog2E = 1.44269504f, kLn2 = 0.69314718f;  // Scores are kept as powers of two.
  using GroupFloats = Floats[kVectors];
  using GroupWords = Words[kVectors];

  // Calls finish(output, v, sums) with the products of each output, less `zeros` times the sum of its weights.
  template <class Finish>
  static INLINE void multiply(const Rounded matrix, int outputs, const GroupWords* inputs, const GroupWords& zeros,
                              const Finish& finish) {
    for (int first = 0; first < outputs; first += kOutputs) {
      GroupWords sums[kOutputs];
      UNROLL for (int o = 0; o < kOutputs; ++o) {
        UNROLL for (int v = 0; v < kVectors; ++v) sums[o][v] = -zeros[v] * load<uint32_t>(matrix.sums + first + o);
      }
      const float* step = matrix.first_step(first);
      const GroupWords *input = inputs, *const end = inputs + matrix.inputs / 4;
      do {
        UNROLL for (int o = 0; o < kOutputs; ++o) {
          const Words weights = load<uint32_t>(step + o) + Words{};
          UNROLL for (int v = 0; v < kVectors; ++v) add_products(sums[o][v], load<Words>(*input + v), weights);
        }
        step += kLanes;
      } while (++input != end);
      UNROLL for (int o = 0; o < kOutputs; ++o) {
        UNROLL for (int v = 0; v < kVectors; ++v) finish(first + o, v, to_floats((Ints)settled(sums[o][v])));
      }
    }
  }

  // Lane i takes the query `last - i`. In that order the lanes' biases for a key lie side by side.
  INLINE void round_queries(int head, int last, GroupWords* queries, GroupFloats& scales, GroupWords& zeros) const {
    for (int lane = 0; lane < kGroup; ++lane) {
      const int index = last - lane < all_.count ? last - lane : all_.count - 1, v = lane / kWidth;
      const float* query = job_.query + index * all_.query_stride + head * job_.key_size;
      for (int i = 0; i < key_width_; i += kWidth) store(row_ + i, i < job_.key_size ? load(query + i) : Floats{});
      const Range range = quantise(row_, key_width_, kEightBits, row_);
      for (int i = 0; i < key_width_ / 4; ++i) {
        store(reinterpret_cast<float*>(queries + i) + lane, load<uint32_t>(row_ + i));
      }
      scales[v][lane % kWidth] = range.scale * kLog2E;
      zeros[v][lane % kWidth] = range.zero;
    }
  }

  __attribute__((noinline)) void attend_group(int head, int last) const {
    auto* mixed = reinterpret_cast<GroupFloats*>(work_);
    auto* queries = reinterpret_cast<GroupWords*>(work_ + kGroup * value_width_);
    GroupFloats scales = {}, scores[kBlock];
    GroupFloats peaks, masses = {};  // So far: the largest score, and the sum of the weights against that.
    GroupWords zeros = {}, shifts, weights[kBlock / 4];
    round_queries(head, last, queries, scales, zeros);
    for (int i = 0; i < kGroup * job_.value_size; i += kWidth) store(work_ + i, Floats{});
    UNROLL for (int v = 0; v < kVectors; ++v) peaks[v] = splat(kBanned), shifts[v] = Words{} - kInputShift;
    for (int start = 0; start < job_.count; start += kBlock) {
      const Rounded key = head_.keys(start), value = head_.values(start);
      GroupFloats tile_peaks, kept, shares;
      UNROLL for (int v = 0; v < kVectors; ++v) tile_peaks[v] = splat(kBanned);
      multiply(key, kBlock, queries, zeros, [&](int i, int v, Floats sums) __attribute__((always_inline)) {
        scores[i][v] = sums * (key.scales[i] * scales[v]);
        tile_peaks[v] = larger(tile_peaks[v], scores[i][v]);
      });
      UNROLL for (int v = 0; v < kVectors; ++v) {
        if (job_.bias || start + kBlock > job_.count) tile_peaks[v] = add_bias(scores, v, head, start, last);
        const Floats peak = larger(peaks[v], tile_peaks[v]);
        kept[v] = exponential((peaks[v] - peak) * kLn2);
        shares[v] = exponential((tile_peaks[v] - peak) * kLn2);
        peaks[v] = peak;
        masses[v] = masses[v] * kept[v] + shares[v] * weigh(scores, v, tile_peaks[v], weights);
      }
      multiply(value, job_.value_size, weights, shifts, [&](int i, int v, Floats sums) __attribute__((always_inline)) {
        store(mixed[i] + v, load(mixed[i] + v) * kept[v] + sums * (value.scales[i] * shares[v]));
      });
    }
    UNROLL for (int v = 0; v < kVectors; ++v) write(mixed, v, 1 / masses[v], head, last - v * kWidth);
  }

  // To a tile's scores, of which it also bans those past the last key. Returns the largest.
  INLINE Floats add_bias(GroupFloats* scores, int v, int head, int start, int last) const {
    Floats peak = splat(kBanned);
    for (int i = 0; i < kBlock; ++i) {
      if (start + i >= job_.count) scores[i][v] = splat(kBanned);
      else if (job_.bias) scores[i][v] += load_bias(job_, head, start + i - last + v * kWidth) * kLog2E;
      peak = larger(peak, scores[i][v]);
    }
    return peak;
  }

  // Turns them into bytes, and returns the sum of those.
  static INLINE Floats weigh(const GroupFloats* scores, int v, Floats peak, GroupWords* weights) {
    Words sum = kBlock * kInputShift + Words{};
    _Pragma("GCC unroll 1") for (int i = 0; i < kLanes; ++i) {
      const auto weight = [&](int byte) { return rough_power(scores[byte * kLanes + i][v] - peak) + kRounder; };
      weights[i][v] = to_bytes(weight) ^ (kInputShift * 0x01010101u);
      add_products(sum, weights[i][v], 0x01010101u + Words{});
    }
    return to_floats((Ints)sum);
  }

  INLINE void write(const GroupFloats* mixed, int v, Floats factor, int head, int last) const {
    for (int start = 0; start < job_.value_size; start += kWidth) {
      Words square[kWidth];
      UNROLL for (int i = 0; i < kWidth; ++i) square[i] = (Words)(load(mixed[start + i] + v) * factor);
      transpose(square);
      for (int lane = 0; lane < kWidth; ++lane) {
        if (last - lane >= all_.count) continue;
        store(job_.output + (last - lane) * all_.output_stride + head * job_.value_size + start, square[lane]);
      }
    }
  }

  const Attend job_;
  const Queried all_;
  const int key_width_, value_width_;
  float *const row_, *const work_;
  const RoundedHead head_;
};

void attend_int8(const Attend& job, const Queried& all) { Int8Attention(job, all).run(); }

}  // namespace
}  // namespace dragoman
