// Attention for many queries over many keys, as int8 products. It is close to the float32 form, and not equal to it.
//
// A head's keys and values are rounded once, into a pair of small matrices for each tile of 64 positions. A group
// of queries then goes through the tiles with a running softmax, so no row of scores is ever stored whole. Weights
// are rounded against their own tile's largest, or one dominant key would turn all the others to zero.
#pragma once

#include "multiply.h"
#include "rows.h"
#include "shared_attention.h"

namespace dragoman {
namespace {

// A matrix in the scratch. Both of its sides are multiples of kBlock.
struct Rounded {
  INLINE Rounded(float* place, int outputs, int inputs)
      : scales(place), bias(scales + outputs), sums(bias + outputs), data(sums + outputs), outputs(outputs),
        inputs(inputs) {}

  INLINE Matrix matrix() const { return {data, scales, reinterpret_cast<int32_t*>(sums), bias, outputs, inputs}; }

  // `weights(input, output)` gives those of kWidth outputs. Outputs from `used` on come out as `fill`.
  template <class Weights>
  INLINE void round(int used, float fill, const Weights& weights) const {
    for (int output = 0; output < outputs; output += kWidth) {
      const auto weight = [&](int input) { return output < used ? weights(input, output) : Floats{}; };
      Floats peak = splat(1e-20f);
      for (int input = 0; input < inputs; input += 2) {
        peak = larger(peak, larger(magnitude(weight(input)), magnitude(weight(input + 1))));
      }
      const Floats inverse = 63.0f / peak;
      float* step = data + output / kLanes * kLanes * inputs / 4 + output % kLanes;
      Words sum = {};
      for (int block = 0; block < inputs; block += kBlock) {
        for (int input = block; input < block + kLanes; ++input, step += kLanes) {
          const Words bytes = to_bytes([&](int byte) { return weight(input + byte * kLanes) * inverse + kRounder; });
          add_products(sum, 0x01010101u + Words{}, bytes);
          store(step, bytes);
        }
      }
      store(scales + output, within(output, used, peak / 63.0f, 0));
      store(bias + output, within(output, used, Floats{}, fill));
      store(sums + output, sum);
    }
  }

  float *scales, *bias, *sums, *data;
  int outputs, inputs;
};

// 2 to the power of x, for x up to 8, within 0.2%. That is half a step of the byte that it becomes.
INLINE Floats rough_power(Floats x) {
  const Floats power = larger(x, splat(-8.0f)), rounded = power + kRounder, f = power - (rounded - kRounder);
  return (Floats)((Words)(1.000443f + f * (0.703448f + f * 0.238429f)) + ((Words)rounded << 23));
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
        tiles_(work_ + kBlock * (key_width_ + value_width_)) {}

  INLINE void run() {
    for (int head = job_.first_head; head < job_.last_head; ++head) {
      round_head(head);
      for (int first = 0; first < all_.count; first += kGroup) {
        attend_group(head, first, all_.count - first < kGroup ? all_.count - first : kGroup);
      }
    }
  }

 private:
  static constexpr int kGroup = 48;  // Queries, whose work then fits the first-level cache beside a tile.
  static constexpr float kLog2E = 1.44269504f, kLargestPower = 7.99f;  // 2 to the latter is just under 255.

  INLINE float* tile(int start) const { return tiles_ + start / kBlock * int8_tile_floats(key_width_, value_width_); }
  INLINE Rounded keys(int start) const { return {tile(start), kBlock, key_width_}; }
  INLINE Rounded values(int start) const { return {tile(start) + kBlock * (3 + key_width_ / 4), value_width_, kBlock}; }

  // The keys lose their mean, which changes no softmax and leaves more of a byte for what tells them apart.
  INLINE void round_head(int head) const {
    const int key_size = job_.key_size, value_size = job_.value_size;
    float *mean = row_, *wide_keys = work_, *wide_values = work_ + kBlock * key_size;
    for (int block = 0; block < key_size; block += kHeadBlock) {
      const size_t offset = job_.key_offset + (head * key_size + block) * kValueBytes<true>;
      Halves sums[kParts] = {};
      for (int i = 0; i < job_.count; ++i) {
        UNROLL for (int p = 0; p < kParts; ++p) {
          const Halves key = read_block<true>(job_.positions[i] + offset, p * kWidth);
          sums[p].low += key.low, sums[p].high += key.high;
        }
      }
      UNROLL for (int p = 0; p < kParts; ++p) {
        store(mean + block + p * kWidth, sums[p].low / float(job_.count));
        store(mean + block + kLanes + p * kWidth, sums[p].high / float(job_.count));
      }
    }
    for (int start = 0; start < job_.count; start += kBlock) {
      Attend part = job_;
      part.positions += start;
      const int count = part.count = job_.count - start < kBlock ? job_.count - start : kBlock;
      widen_head<true>(part, head, wide_keys, wide_values);
      keys(start).round(count, kBanned, [=](int i, int key) {
        return i < key_size ? load(wide_keys + key * key_size + i * kWidth) - mean[i] : Floats{};
      });
      values(start).round(value_size, 0, [=](int key, int i) {
        return key < count ? load(wide_values + key * value_size + i) : Floats{};
      });
    }
  }

  INLINE void attend_group(int head, int first, int count) const {
    float *mixed = work_, *scores = mixed + kGroup * value_width_;
    char* queries = reinterpret_cast<char*>(scores + kGroup * kBlock);
    alignas(kLineBytes) char weights[kGroup * kBlock];
    Range query_ranges[kGroup], weight_ranges[kGroup];
    float peaks[kGroup], masses[kGroup] = {};  // So far: the largest score, and the sum of exp(score - that).
    float tile_peaks[kGroup] = {}, kept[kGroup], shares[kGroup];
    for (int i = 0; i < count * value_width_; i += kWidth) store(mixed + i, Floats{});
    for (float& peak : peaks) peak = kBanned;
    for (int q = 0; q < count; ++q) {
      const float* query = job_.query + (first + q) * all_.query_stride + head * job_.key_size;
      for (int i = 0; i < key_width_; i += kWidth) store(row_ + i, i < job_.key_size ? load(query + i) : Floats{});
      query_ranges[q] = quantise(row_, key_width_, kEightBits, queries + q * key_width_);
    }
    for (int start = 0; start < job_.count; start += kBlock) {
      multiply_as<Int8>(keys(start).matrix(),
                        {queries, size_t(key_width_), query_ranges, count, 0, kBlock, scores, kBlock, false, nullptr});
      for (int q = 0; q < count; ++q) tile_peaks[q] = add_bias(scores + q * kBlock, head, start - first - q);
      for (int q = 0; q < count; q += kWidth) {
        const Floats peak = larger(load(peaks + q), load(tile_peaks + q));
        store(kept + q, exponential(load(peaks + q) - peak));
        store(shares + q, exponential(load(tile_peaks + q) - peak));
        store(peaks + q, peak);
      }
      for (int q = 0; q < count; ++q) {
        masses[q] = masses[q] * kept[q] + shares[q] * weigh(scores + q * kBlock, tile_peaks[q], weights + q * kBlock);
        weight_ranges[q] = {shares[q], -int32_t(kInputShift)};
        float* row = mixed + q * value_width_;
        for (int i = 0; i < job_.value_size; i += kWidth) store(row + i, load(row + i) * kept[q]);
      }
      const int outputs = round_up(job_.value_size, kTilePanels * kLanes);
      multiply_as<Int8>(values(start).matrix(), {weights, kBlock, weight_ranges, count, 0, outputs, mixed,
                                                 size_t(value_width_), true, nullptr});
    }
    for (int q = 0; q < count; ++q) {
      float* output = job_.output + (first + q) * all_.output_stride + head * job_.value_size;
      const float inverse = 1 / masses[q];
      for (int i = 0; i < job_.value_size; i += kWidth) store(output + i, load(mixed + q * value_width_ + i) * inverse);
    }
  }

  // To one query's scores for a tile. Returns the largest of them.
  INLINE float add_bias(float* scores, int head, int start) const {
    Floats peak = splat(kBanned);
    UNROLL for (int i = 0; i < kBlock; i += kWidth) {
      if (job_.bias) store(scores + i, load(scores + i) + load_bias(job_, head, start + i));
      peak = larger(peak, load(scores + i));
    }
    return largest(peak);
  }

  // Turns them into bytes, and returns the sum of those, which is exact in any order.
  static INLINE float weigh(const float* scores, float peak, char* bytes) {
    Words sum = {};
    UNROLL for (int lane = 0; lane < kLanes; lane += kWidth) {
      const Words four = to_bytes([&](int byte) {
        return rough_power((load(scores + byte * kLanes + lane) - peak) * kLog2E + kLargestPower) + kRounder;
      });
      store(bytes + 4 * lane, four ^ (kInputShift * 0x01010101u));
      add_products(sum, four ^ (kInputShift * 0x01010101u), 0x01010101u + Words{});
    }
    return total(to_floats((Ints)sum)) + kBlock * kInputShift;
  }

  const Attend job_;
  const Queried all_;
  const int key_width_, value_width_;
  float *const row_, *const work_, *const tiles_;
};

void attend_int8(const Attend& job, const Queried& all) { Int8Attention(job, all).run(); }

}  // namespace
}  // namespace dragoman
