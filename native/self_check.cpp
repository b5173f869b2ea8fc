// Runs every kernel of a set on seeded numbers, to compare the bits with the portable set's.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "dispatch.h"

namespace dragoman {
namespace {

class Trial {
 public:
  Trial(const Kernels& kernels, unsigned seed) : kernels_(kernels), random_(seed) {}

  std::vector<float> run() {
    rows();
    for (int rows : {1, 2, 3, 4, 5, 6, 13}) products(rows, false);
    products(9, true);
    std::fill(weights_.end() - kLanes * kSize, weights_.end(), 0);
    products(7, false, true);
    for (int size : {32, 64, 96}) attention(size, 21, 3);
    attention(32, 70, 2);
    vocabulary();
    return results_;
  }

 private:
  static constexpr int kSize = 2 * kBlock;

  std::vector<float> floats(size_t size, float limit = 2) {
    std::vector<float> values(size);
    for (float& value : values) value = limit * (int(random_() % 2001) - 1000) / 1000;
    return values;
  }

  std::vector<int8_t> bytes(size_t size, int limit) {
    std::vector<int8_t> values(size);
    for (int8_t& value : values) value = int8_t(int(random_() % (2 * limit + 1)) - limit);
    return values;
  }

  // Room for `size` more results. It lasts until the next call.
  float* result(size_t size) {
    results_.resize(results_.size() + size, 1.0f);
    return results_.data() + results_.size() - size;
  }

  void rows() {
    const auto x = floats(kSize, 9), other = floats(kSize);
    kernels_.normalise({other.data(), other.data(), kSize - 5, 1e-5f}, x.data(), result(kSize));
    kernels_.normalise({other.data(), nullptr, kSize, 1e-6f}, x.data(), result(kSize));
    for (Activation kind : {Activation::kRelu, Activation::kGelu, Activation::kGeluTanh, Activation::kSwish}) {
      kernels_.activate(kind, x.data(), other.data(), result(kSize), kSize);
    }
    float* cell = result(2 * kSize);
    kernels_.recur(other.data(), x.data(), x.data(), cell, cell + kSize, kSize);
  }

  void products(int rows, bool sparse, bool pads_heads = false) {
    if (weights_.empty()) weights_ = bytes(kBlock * kSize, 63);
    std::vector<int32_t> sums(kBlock), limits(kBlock / kLanes * kSize / kRun);
    std::vector<int16_t> run_sums(limits.size() * 2 * kLanes);
    for (size_t i = 0; i < weights_.size(); ++i) {
      sums[i / (kLanes * kSize) * kLanes + i / 4 % kLanes] += weights_[i];
      run_sums[i / (kLanes * kRun) * 2 * kLanes + i / 2 % (2 * kLanes)] += weights_[i];
    }
    // The first limit holds for any weights, and the second for none.
    for (int32_t& limit : limits) limit = random_() % 4 ? 32767 * 32767 / 4 / (kRun / 2 * 63 * 63) : -1;
    if (pads_heads) std::fill(limits.end() - kSize / kRun, limits.end(), kEmptyPanel);
    const auto scales = floats(kBlock), wide = floats(kBlock * 8);
    auto x = floats(rows * kSize);
    for (float& value : x) value = sparse ? std::max(value * value * value - 0.5f, 0.0f) : value;
    for (int r = 0; r < rows && !sparse; ++r) x[r * kSize] = 12;  // It keeps the other runs' inputs short.
    std::vector<uint32_t> steps(rows * sparse_words(kSize));
    std::vector<uint8_t> input(rows * kSize);
    std::vector<Range> ranges(rows);
    for (int r = 0; r < rows; ++r) ranges[r] = kernels_.quantise(&x[r * kSize], kSize, kEightBits, &input[r * kSize]);
    const Matrix matrix{weights_.data(), scales.data(), sums.data(),     scales.data(), kBlock,
                        kSize,           sparse,        run_sums.data(), limits.data(), pads_heads};
    kernels_.multiply(matrix, {input.data(), kSize, ranges.data(), rows, 0, kBlock, result(rows * kBlock), kBlock, true,
                               steps.data()});
    kernels_.multiply({wide.data(), nullptr, nullptr, scales.data(), kBlock, 8},
                      {x.data(), 4 * kSize, ranges.data(), rows, 0, kBlock, result(rows * kBlock), kBlock, false,
                       nullptr});
  }

  void attention(int size, int count, int queries) {
    constexpr int kBias = 96, kHeads = 2;
    const int width = kHeads * size;
    const auto cache = floats(2 * width * count), query = floats(queries * width);
    auto bias = floats(kHeads * kBias);
    for (int start = 0; start < kHeads * kBias; start += kBias) {
      std::fill_n(&bias[start], kLanes, 0.5f);
      std::fill_n(&bias[start + kBias - kLanes], kLanes, -1.0f);
    }
    std::vector<uint16_t> halves(cache.size());
    kernels_.compress(cache.data(), int(cache.size()), halves.data());
    std::vector<float> scratch(std::max<size_t>((2 * size + kQueriesAtOnce) * (count + kLanes),
                                                int8_attention_floats(count, size, size)));
    const Queried all{queries, size_t(width), size_t(width), scratch.data()};
    for (bool compact : {false, true}) {
      const size_t bytes = width * (compact ? 2 : 4);
      const char* first = compact ? (const char*)halves.data() : (const char*)cache.data();
      std::vector<const char*> positions;
      for (int i = 0; i < count; ++i) positions.push_back(first + 2 * bytes * i);
      Attend job{query.data(), positions.data(), count, positions.data(), count, 0, bytes, compact, 0,
                 kHeads, size, size, bias.data(), kBias, 20, scratch.data(), result(width)};
      kernels_.attend(job);
      job.output = result(queries * width);
      kernels_.attend_shared(job, all);
      if (!compact) continue;
      job.output = result(queries * width);
      kernels_.attend_int8(job, all);
      std::vector<float> rounded(int8_head_floats(count, size, size));
      kernels_.round_head(job, 1, rounded.data());
      kernels_.attend_rounded({rounded.data(), count, 3, count - 1, size, size, queries, query.data(), size_t(width),
                               result(queries * size), size_t(size), scratch.data()});
    }
  }

  void vocabulary() {
    constexpr int kTokens = 5 * kBlock, kRows = 3;
    const auto logits = floats(kTokens, 12), x = floats(kSize), wide = floats(kRows * kSize);
    const auto narrow = bytes(kRows * kSize, 127);
    const int32_t rows[kRows] = {2, 0, 1};
    for (Table table : {Table{narrow.data(), x.data(), kRows, kSize}, Table{wide.data(), nullptr, kRows, kSize}}) {
      kernels_.look_up(table, 1, 3.0f, result(kSize));
      kernels_.dot_rows(table, rows, kRows, x.data(), result(kRows));
    }
    uint8_t input[kSize];
    const Range range = kernels_.quantise(x.data(), kSize, kSevenBits, input);
    int32_t listed[2 * kLanes], sums[kLanes];
    for (int32_t& row : listed) row = random_() % kRows;
    for (int i = 0; i < kLanes; ++i) {
      const int8_t* row = &narrow[listed[i] * kSize];
      sums[i] = std::accumulate(row, row + kSize, 0);
    }
    const Matrix part{narrow.data(), x.data(), sums, wide.data(), kLanes, kSize};
    kernels_.multiply_rows(part, listed, input, range, result(kLanes));
    float scratch[kTokens];
    int32_t ids[kTokens];
    const Shortlist found = kernels_.shortlist(logits.data(), kTokens, 10, scratch, ids);
    results_.insert(results_.end(), {found.peak, found.rest});
    results_.insert(results_.end(), ids, ids + found.size);
  }

  const Kernels& kernels_;
  std::minstd_rand random_;
  std::vector<int8_t> weights_;
  std::vector<float> results_;
};

}  // namespace

bool passes_self_check(const Kernels& kernels, unsigned seed) {
  return Trial(kernels, seed).run() == Trial(*supported_kernels().back(), seed).run();
}

}  // namespace dragoman
