// A spectrogram as a source. It is encoded once, and then any number of searches read it, in any batches.
#pragma once

#include <atomic>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "buffer.h"
#include "model.h"

namespace dragoman {

struct Audio {
  // `values` is [frames][mel_bins]. Throws std::invalid_argument unless the model can read that.
  Audio(const Model& model, const float* values, size_t frames, size_t bins)
      : model(&model), positions(int(frames / kFramesPerPosition)) {
    const Settings& s = model.settings;
    if (!s.mel_bins || bins != size_t(s.mel_bins) || frames == 0 || frames % kFramesPerPosition ||
        frames / kFramesPerPosition > size_t(s.max_source_positions)) {
      throw std::invalid_argument("the features do not have a shape that the model reads");
    }
    features.resize((frames + 2) * bins);
    std::copy_n(values, frames * bins, features.begin() + bins);
  }

  // The first of the kTaps frames around one.
  const float* around(int frame) const { return features.data() + size_t(frame) * model->settings.mel_bins; }

  const Model* const model;
  const int positions;

  std::mutex encoding;  // Held by whoever encodes it. Nothing below changes once `encoded` is set.
  std::atomic<bool> encoded{false};
  std::vector<float> features;  // With a frame of zeros at each end. Dropped once it is encoded.
  // The decoder's keys and values: for an int8 model, `round_head`'s for each layer and head, and else a node for
  // each position, as in a cache.
  Buffer<float> memory;
  std::vector<char*> places;
};

}  // namespace dragoman
