// A packed model: checked views into memory that the caller owns. decoding/native/packing.py makes the layout.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "kernels/kernels.h"

namespace dragoman {

struct Tensor {
  enum Type { kFloat32, kInt32, kInt8 };
  const void* data;
  Type type;
  std::vector<size_t> shape;
};
using Tensors = std::map<std::string, Tensor>;
using Ids = std::vector<int32_t>;

enum class Positions { kSinusoidal, kSinusoidalHalves, kSinusoidalMarian, kLearned, kRotary, kRelative };

struct Settings {
  int vocab_size, source_vocab_size;  // The second is 0 where the vocabulary is shared.
  int encoder_layers, decoder_layers, d_model, encoder_d_ff, decoder_d_ff, heads, d_k, d_v;
  int first_position, max_positions, relative_max_distance, window;  // A window of 0 sees everything.
  int mel_bins, max_source_positions;  // The first is 0 where the source is tokens.
  int written_tokens;                  // Later ids are only ever given or scored, and no search chooses among them.
  bool layer_norm, pre_norm, embedding_norm, gated, ssru, tied_output, quantised;
  float norm_epsilon, embedding_scale;
  Positions positions;
  Activation activation;
};

struct Layer {
  Norm self_norm, cross_norm, feed_forward_norm;
  Matrix self_input, self_output;  // The input gives queries, keys and values side by side.
  Matrix ssru;                     // In place of those two: gives the new content, and then the forget gate.
  Matrix cross_query, cross_memory, cross_output;
  Matrix inner, outer;  // Where gated, `inner` gives the gate and then the factor.
};

struct Stack {
  bool is_decoder;
  Table embedding, positions;
  const float* relative_bias = nullptr;  // [heads][2 * Model::bias_reach + 1]
  Norm embedding_norm, final_norm;
  std::vector<Layer> layers;
};

// A cheap estimate of all logits: `expand` after `reduce`.
struct Screen {
  Matrix reduce, expand;
};

// A lexical shortlist. Source token s allows targets[offsets[s]] up to targets[offsets[s + 1]], and the entry
// after the last source token's holds the targets that are always allowed.
struct Lexicon {
  const int32_t *offsets, *targets;
  const int32_t* sums;  // Of each row of the output layer's table.
};

constexpr int kTaps = 3;               // Of both convolutions, which see zeros past either end.
constexpr int kFramesPerPosition = 2;  // The second one's stride.

// Throws std::invalid_argument unless the named matrix has this shape, given after padding.
Matrix read_matrix(const Tensors&, const std::string& name, int outputs, int inputs, bool quantised,
                   bool sparse = false);

struct Model {
  // Throws std::invalid_argument for any setting or tensor that the engine could not safely run.
  Model(const Settings&, const Tensors&);

  Settings settings;
  int width, key_size, value_size, vocabulary;  // Padded.
  int keys, values;                             // All heads together.
  int bias_reach;
  Matrix front[2];  // The convolutions before an encoder of audio. Their inputs are kTaps frames side by side.
  Stack encoder, decoder;
  Matrix output;
  Table output_rows;

  size_t cached_bytes(int count) const { return size_t(count) * (settings.quantised ? 2 : 4); }
  // What one layer keeps of a token: its keys and values, or an SSRU's cell in float32.
  size_t layer_bytes() const {
    return std::max(cached_bytes(keys + values), settings.ssru ? width * sizeof(float) : 0);
  }
};

// These throw std::invalid_argument unless the tensors are such a thing for this model.
Screen read_screen(const Model&, const Tensors&);
Lexicon read_lexicon(const Model&, const Tensors&);

}  // namespace dragoman
