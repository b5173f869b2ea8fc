#include "model.h"

#include <algorithm>
#include <stdexcept>

#include "buffer.h"

namespace dragoman {
namespace {

constexpr int kLargestSize = 1 << 22;  // Keeps every sum of a few sizes within an int.

template <class T>
const T* read(const Tensors& tensors, const std::string& name, Tensor::Type type, std::vector<int> shape) {
  const auto found = tensors.find(name);
  if (found == tensors.end()) throw std::invalid_argument("the tensor '" + name + "' is missing");
  const Tensor& tensor = found->second;
  if (tensor.type != type || tensor.shape != std::vector<size_t>(shape.begin(), shape.end()) ||
      reinterpret_cast<uintptr_t>(tensor.data) % 4) {
    throw std::invalid_argument("the tensor '" + name + "' has the wrong shape, type or alignment");
  }
  return static_cast<const T*>(tensor.data);
}

const float* read_floats(const Tensors& tensors, const std::string& name, std::vector<int> shape) {
  return read<float>(tensors, name, Tensor::kFloat32, std::move(shape));
}

Table read_table(const Tensors& tensors, const std::string& name, int rows, int width, bool quantised) {
  if (!quantised) return {read_floats(tensors, name + ".rows", {rows, width}), nullptr, rows, width};
  return {read<int8_t>(tensors, name + ".rows", Tensor::kInt8, {rows, width}),
          read_floats(tensors, name + ".row_scales", {rows}), rows, width};
}

const Settings& checked(const Settings& s) {
  bool valid = true;
  for (int size : {s.vocab_size, s.encoder_layers, s.decoder_layers, s.d_model, s.encoder_d_ff, s.decoder_d_ff,
                   s.heads, s.d_k, s.d_v, s.max_positions, s.max_source_positions, s.relative_max_distance}) {
    valid &= size > 0 && size <= kLargestSize;
  }
  valid &= s.source_vocab_size >= 0 && s.source_vocab_size <= kLargestSize && s.window >= 0;
  valid &= s.mel_bins >= 0 && s.mel_bins <= kLargestSize && s.written_tokens > 0 && s.written_tokens <= s.vocab_size;
  valid &= !s.mel_bins || (s.positions == Positions::kLearned && !s.window);
  valid &= s.first_position >= 0 && s.first_position <= kLargestSize;
  if (!valid || int64_t(s.heads) * (s.d_k + s.d_v + 2 * kHeadBlock) > kLargestSize) {
    throw std::invalid_argument("a size in the architecture is out of range");
  }
  return s;
}

Stack read_stack(const Model& model, const Tensors& tensors, bool is_decoder) {
  const Settings& s = model.settings;
  const std::string name = is_decoder ? "decoder" : "encoder";
  const int width = model.width, inner = padded(is_decoder ? s.decoder_d_ff : s.encoder_d_ff, kBlock);
  const auto matrix = [&](const std::string& path, int outputs, int inputs) {
    return read_matrix(tensors, path, padded(outputs, kBlock), padded(inputs, kBlock), s.quantised);
  };
  const auto by_heads = [&](const std::string& path, int outputs) {
    Matrix projection = matrix(path, outputs, width);
    projection.pads_heads = s.quantised && std::max(model.key_size - s.d_k, model.value_size - s.d_v) >= kLanes;
    return projection;
  };
  const auto norm = [&](const std::string& path) {
    return Norm{read_floats(tensors, path + ".weight", {width}),
                s.layer_norm ? read_floats(tensors, path + ".bias", {width}) : nullptr, s.d_model, s.norm_epsilon};
  };

  Stack stack;
  stack.is_decoder = is_decoder;
  stack.embedding = !is_decoder && s.source_vocab_size
                        ? read_table(tensors, "source_embedding", s.source_vocab_size, width, s.quantised)
                        : read_table(tensors, "embedding", s.vocab_size, width, s.quantised);
  if (s.positions == Positions::kLearned) {
    const int count = is_decoder ? s.max_positions : s.max_source_positions;
    stack.positions = read_table(tensors, name + ".positions", count, width, false);
  } else if (s.positions == Positions::kRelative) {
    stack.relative_bias = read_floats(tensors, name + ".relative_bias", {s.heads, 2 * model.bias_reach + 1});
  }
  if (s.embedding_norm) stack.embedding_norm = norm(name + ".embedding_norm");
  if (s.pre_norm) stack.final_norm = norm(name + ".final_norm");
  for (int index = 0; index < (is_decoder ? s.decoder_layers : s.encoder_layers); ++index) {
    const std::string path = name + ".layers." + std::to_string(index);
    Layer& layer = stack.layers.emplace_back();
    if (is_decoder && s.ssru) {
      layer.self_norm = norm(path + ".ssru_norm");
      layer.ssru = matrix(path + ".ssru", 2 * width, width);
    } else {
      layer.self_norm = norm(path + ".self_attention_norm");
      layer.self_input = by_heads(path + ".self_attention.input", 2 * model.keys + model.values);
      layer.self_output = matrix(path + ".self_attention.output", width, model.values);
    }
    if (is_decoder) {
      layer.cross_norm = norm(path + ".cross_attention_norm");
      layer.cross_query = by_heads(path + ".cross_attention.query", model.keys);
      layer.cross_memory = by_heads(path + ".cross_attention.memory", model.keys + model.values);
      layer.cross_output = matrix(path + ".cross_attention.output", width, model.values);
    }
    layer.feed_forward_norm = norm(path + ".feed_forward_norm");
    layer.inner = matrix(path + ".feed_forward.inner", s.gated ? 2 * inner : inner, width);
    const bool after_relu = s.activation == Activation::kRelu && !s.gated;
    layer.outer = read_matrix(tensors, path + ".feed_forward.outer", width, inner, s.quantised, after_relu);
  }
  return stack;
}

}  // namespace

Matrix read_matrix(const Tensors& tensors, const std::string& name, int outputs, int inputs, bool quantised,
                   bool sparse) {
  if (outputs <= 0 || inputs <= 0 || outputs % kBlock || inputs % kBlock) {
    throw std::invalid_argument("the matrix '" + name + "' is not padded");
  }
  Matrix matrix;
  matrix.outputs = outputs;
  matrix.inputs = inputs;
  matrix.bias = read_floats(tensors, name + ".bias", {outputs});
  if (quantised) {
    const Ids shape = sparse ? Ids{outputs / kBlock, inputs, kBlock} : Ids{outputs / kLanes, inputs / 4, kLanes, 4};
    matrix.sparse = sparse;
    if (!sparse) {
      const int panels = outputs / kLanes, runs = inputs / kRun;
      matrix.run_sums = read<int16_t>(tensors, name + ".run_sums", Tensor::kInt32, {panels, runs, kLanes});
      matrix.run_limits = read<int32_t>(tensors, name + ".run_limits", Tensor::kInt32, {panels, runs});
    }
    matrix.data = read<int8_t>(tensors, name + ".panels", Tensor::kInt8, shape);
    matrix.scales = read_floats(tensors, name + ".scales", {outputs});
    matrix.sums = read<int32_t>(tensors, name + ".sums", Tensor::kInt32, {outputs});
  } else {
    matrix.data = read_floats(tensors, name + ".panels", {outputs / kLanes, inputs, kLanes});
  }
  return matrix;
}

Model::Model(const Settings& unchecked, const Tensors& tensors) : settings(checked(unchecked)) {
  const Settings& s = settings;
  width = padded(s.d_model, kBlock);
  key_size = padded(s.d_k, kHeadBlock);
  value_size = padded(s.d_v, kHeadBlock);
  vocabulary = padded(s.vocab_size, kBlock);
  keys = s.heads * key_size;
  values = s.heads * value_size;
  bias_reach = s.relative_max_distance + kLanes;
  if (s.mel_bins) {
    front[0] = read_matrix(tensors, "front.first", width, padded(kTaps * s.mel_bins, kBlock), false);
    front[1] = read_matrix(tensors, "front.second", width, kTaps * width, s.quantised);
  }
  encoder = read_stack(*this, tensors, false);
  decoder = read_stack(*this, tensors, true);
  output = read_matrix(tensors, "output", vocabulary, width, s.quantised);
  output_rows = s.tied_output ? decoder.embedding : read_table(tensors, "output", s.vocab_size, width, s.quantised);
}

Screen read_screen(const Model& model, const Tensors& tensors) {
  const auto reduced = tensors.find("screen.reduce.bias");
  const bool found = reduced != tensors.end() && reduced->second.shape.size() == 1;
  const int rank = found && reduced->second.shape[0] <= size_t(model.width) ? int(reduced->second.shape[0]) : 0;
  return {read_matrix(tensors, "screen.reduce", rank, model.width, false),
          read_matrix(tensors, "screen.expand", model.vocabulary, rank, true)};
}

Lexicon read_lexicon(const Model& model, const Tensors& tensors) {
  const int entries = model.encoder.embedding.rows + 1;
  const int32_t* offsets = read<int32_t>(tensors, "lexicon.offsets", Tensor::kInt32, {entries + 1});
  const int32_t* targets = read<int32_t>(tensors, "lexicon.targets", Tensor::kInt32, {offsets[entries]});
  if (!model.settings.quantised || offsets[0] != 0 || !std::is_sorted(offsets, offsets + entries + 1)) {
    throw std::invalid_argument("the shortlist's offsets are out of order");
  }
  return {offsets, targets, read<int32_t>(tensors, "lexicon.sums", Tensor::kInt32, {model.settings.vocab_size})};
}

}  // namespace dragoman
