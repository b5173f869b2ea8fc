// The encoder and decoder stacks (§3.1–3.3). The residual stream stays in float32 throughout.
#include <algorithm>

#include "pass.h"

namespace dragoman {

// Fewer, as in the usual beam, find the keys in the CPU's cache after the first has read them.
constexpr int kQueriesWorthSharing = 6;
constexpr int kKeysWorthRounding = 256;  // From here on, int8 attention is faster for any size of head.
constexpr int kAttentionCost = 6;  // Of one of its multiply-adds, in those of a product.

void Pass::encode() {
  products_ = Profile::kEncoderProducts;
  run_stack(model_.encoder);
  by_rows([](Pass& pass) { pass.cache_memory(); });
}

void Pass::encode(Audio& audio) {
  products_ = Profile::kEncoderProducts;
  run_stack(model_.encoder, &audio);
  if (model_.settings.quantised) round_memory(audio);
  else by_rows([](Pass& pass) { pass.cache_memory(); });
}

void Pass::decode() {
  products_ = Profile::kDecoderProducts;
  run_stack(model_.decoder);
  products_ = Profile::kOutputProducts;
  by_rows([](Pass& pass) { pass.answer(); });
}

// Rows read each other's keys, values and cells, so teams meet before and after those are written.
void Pass::run_stack(const Stack& stack, const Audio* audio) {
  const bool ssru = stack.is_decoder && model_.settings.ssru;
  by_rows([&](Pass& pass) {
    if (audio) pass.in_chunks([&](Pass& chunk) { chunk.convolve(*audio); });
    pass.embed(stack, !audio);
  });
  for (int index = 0; index < int(stack.layers.size()); ++index) {
    const Layer& layer = stack.layers[index];
    by_rows([&](Pass& pass) {
      pass.in_chunks([&](Pass& chunk) {
        chunk.first_projected_ = chunk.first_;  // The queries are needed later.
        chunk.project(ssru ? layer.ssru : layer.self_input, layer.self_norm);
        if (!ssru) chunk.cache_keys_and_values(stack, index);
      });
    });
    if (ssru) recur(index);
    by_rows([&](Pass& pass) {
      if (!ssru) pass.attend(&TokenRow::self, self_offset(stack, index), stack.relative_bias, index);
      pass.in_chunks([&](Pass& chunk) {
        if (!ssru) chunk.add_attention(layer.self_output, layer.self_norm);
        else if (!model_.settings.pre_norm) chunk.normalise_stream(layer.self_norm);
        if (stack.is_decoder) chunk.cross_attention(layer, index);
        chunk.feed_forward(layer);
      });
    });
  }
  if (model_.settings.pre_norm) by_rows([&](Pass& pass) { pass.normalise_stream(stack.final_norm); });
}

// Whisper's front, as products. Each row computes all the frames that it needs of the first convolution, though
// that repeats a third of them, and so depends on no other row.
void Pass::convolve(const Audio& audio) {
  const Matrix &first = model_.front[0], &second = model_.front[1];
  const Activation activation = model_.settings.activation;
  const int size = kTaps * model_.settings.mel_bins;
  for (int tap = 0; tap < kTaps; ++tap) {
    load_input(first, count_, [&](int r, float* spare) {
      const int frame = std::max(kFramesPerPosition * rows_[r].position + tap - 1, 0);
      std::fill(std::copy_n(audio.around(frame), size, spare), spare + first.inputs, 0.0f);
      return spare;
    });
    multiply(first, count_, projected(0) + tap * model_.width, strides_.projected, false);
  }
  load_input(second, count_, [&](int r, float* spare) {
    kernels_.activate(activation, projected(r), nullptr, spare, kTaps * model_.width);
    if (rows_[r].position == 0) std::fill_n(spare, model_.width, 0.0f);
    return spare;
  });
  multiply(second, count_, stream(0), strides_.stream, false);
  for (int r = 0; r < count_; ++r) kernels_.activate(activation, stream(r), nullptr, stream(r), model_.width);
}

void Pass::embed(const Stack& stack, bool looks_up) {
  const Settings& s = model_.settings;
  for (int r = 0; r < count_; ++r) {
    float* x = stream(r);
    if (looks_up) kernels_.look_up(stack.embedding, rows_[r].token, s.embedding_scale, x);
    const float* position = nullptr;
    if (s.positions == Positions::kLearned) {
      position = static_cast<const float*>(stack.positions.data) + size_t(rows_[r].position) * model_.width;
    } else if (s.positions != Positions::kRotary && s.positions != Positions::kRelative) {
      position = sinusoids_.at(rows_[r].position);
    }
    if (position) std::transform(x, x + s.d_model, position, x, std::plus<>());
    if (s.embedding_norm) kernels_.normalise(stack.embedding_norm, x, x);
  }
  record_time(Profile::kRows);
}

// The encoder needs a layer's keys only during that layer, so it borrows the start of its nodes.
size_t Pass::self_offset(const Stack& stack, int index) const {
  return stack.is_decoder ? index * model_.layer_bytes() : 0;
}

void Pass::cache_keys_and_values(const Stack& stack, int index) {
  const int rotated_heads = model_.settings.positions == Positions::kRotary ? model_.settings.heads : 0;
  for (int r = 0; r < count_; ++r) {
    float *queries = projected(r), *keys = queries + model_.keys;
    for (int head = 0; head < rotated_heads; ++head) {
      sinusoids_.rotate(queries + head * model_.key_size, rows_[r].position);
      sinusoids_.rotate(keys + head * model_.key_size, rows_[r].position);
    }
    store_kv(keys, rows_[r].place() + self_offset(stack, index));
  }
  record_time(Profile::kRows);
}

void Pass::add_attention(const Matrix& output, const Norm& norm) {
  load_input(output, mixed(0), strides_.mixed, count_);
  add_to_stream(output, norm);
}

// The simpler simple recurrent unit of Kim et al. (2019). A row's cell follows from that of the token before it,
// which may be an earlier row of this pass, so each member takes all rows in order, on its own columns.
void Pass::recur(int index) {
  const int groups = model_.width / kLanes;
  share(groups, std::max(groups * kRowsWorthSharing / count_, 1), [&](int first, int last) {
    const int start = first * kLanes, size = (last - first) * kLanes;
    const size_t offset = index * model_.layer_bytes();
    const auto cell = [&](char* place) { return reinterpret_cast<float*>(place + offset) + start; };
    for (int r = 0; r < count_; ++r) {
      const TokenRow& row = rows_[r];
      const float* before = row.position ? cell(row.self.places[row.position - 1 - row.self.first]) : nullptr;
      const float* content = projected(r) + start;
      kernels_.recur(content, content + model_.width, before, cell(row.place()), stream(r) + start, size);
    }
    record_time(Profile::kRows);
  });
}

// The keys and values that each decoder layer makes of the encoder's output.
void Pass::cache_memory() {
  const std::vector<Layer>& layers = model_.decoder.layers;
  load_input(layers[0].cross_memory, stream(0), strides_.stream, count_);
  for (size_t index = 0; index < layers.size(); ++index) {
    multiply(layers[index].cross_memory, count_, projected(0), strides_.projected, false);
    for (int r = 0; r < count_; ++r) store_kv(projected(r), rows_[r].place() + index * model_.layer_bytes());
    record_time(Profile::kRows);
  }
}

// The same in int8. Every step reads all of a window's, which are far more than a sentence's.
void Pass::round_memory(Audio& audio) {
  const int heads = model_.settings.heads, key_size = model_.key_size, value_size = model_.value_size;
  const size_t head_floats = int8_head_floats(count_, key_size, value_size);
  float* rounded = audio.memory.reserve(model_.decoder.layers.size() * heads * head_floats);
  for (const Layer& layer : model_.decoder.layers) {
    by_rows([&](Pass& pass) {
      pass.in_chunks([&](Pass& chunk) {
        chunk.load_input(layer.cross_memory, chunk.stream(0), strides_.stream, chunk.count_);
        chunk.multiply(layer.cross_memory, chunk.count_, chunk.projected(0), strides_.projected, false);
        for (int r = 0; r < chunk.count_; ++r) store_kv(chunk.projected(r), chunk.rows_[r].place());
      });
    });
    share(heads, 1, [&](int first, int last) {
      thread_local Buffer<float> scratch;
      Attend job{};
      job.positions = rows_[0].self.places, job.count = count_, job.value_offset = model_.cached_bytes(model_.keys);
      job.key_size = key_size, job.value_size = value_size;
      job.weights = scratch.reserve(rounding_floats(key_size, value_size));
      for (int head = first; head < last; ++head) kernels_.round_head(job, head, rounded + head * head_floats);
      record_time(Profile::kRows);
    });
    rounded += heads * head_floats;
  }
}

void Pass::cross_attention(const Layer& layer, int index) {
  project(layer.cross_query, layer.cross_norm);
  attend(&TokenRow::memory, index * model_.layer_bytes(), nullptr, index);
  add_attention(layer.cross_output, layer.cross_norm);
}

void Pass::feed_forward(const Layer& layer) {
  project(layer.inner, layer.feed_forward_norm);
  const int size = layer.outer.inputs;
  load_input(layer.outer, count_, [&](int r, float* spare) {
    const float* factor = model_.settings.gated ? projected(r) + size : nullptr;
    kernels_.activate(model_.settings.activation, projected(r), factor, spare, size);
    return spare;
  });
  add_to_stream(layer.outer, layer.feed_forward_norm);
}

// Every row's query against the row's span of the given kind.
void Pass::attend(Span TokenRow::*kind, size_t offset, const float* bias, int layer) {
  const int64_t a_head = int64_t(count_) * (rows_[0].*kind).count * (model_.key_size + model_.value_size);
  const int least = int(kMultiplyAddsWorthSharing / kAttentionCost / a_head) + 1;
  share(model_.settings.heads, least, [=](int first, int last) { attend(kind, offset, bias, layer, first, last); });
}

void Pass::attend(Span TokenRow::*kind, size_t offset, const float* bias, int layer, int first_head, int last_head) {
  const Settings& s = model_.settings;
  const int heads = s.heads, reach = model_.bias_reach;
  const size_t scratch_rows = std::max(heads, model_.key_size + model_.value_size + kQueriesAtOnce);
  thread_local Buffer<float> scratch;
  for (int r = 0, queries; r < count_; r += queries) {
    const Span& span = rows_[r].*kind;
    const auto goes_apart = [&](const TokenRow& row) {
      const Span& other = row.*kind;
      if (other.places != span.places || other.count != span.count || other.rounded != span.rounded) return true;
      return span.rounded ? other.first != span.first : !other.capture.data != !span.capture.data;
    };
    queries = int(std::find_if(rows_ + r, rows_ + count_, goes_apart) - (rows_ + r));
    if (span.rounded) {
      queries = std::min(queries, kQueriesAtOnce);
      attend_rounded(r, queries, layer, first_head, last_head);
      continue;
    }
    const bool in_encoder = !rows_[r].memory.count;
    const bool rounded = in_encoder && s.quantised && !s.window && span.count >= kKeysWorthRounding;
    if (!rounded && (queries < kQueriesWorthSharing || span.capture.data)) queries = 1;
    const size_t for_int8 = rounded ? int8_attention_floats(span.count, model_.key_size, model_.value_size) : 0;
    float* weights = scratch.reserve(std::max(scratch_rows * padded(span.count, kLanes), for_int8));
    const Span& next = rows_[std::min(r + queries, count_ - 1)].*kind;
    const auto job = [&](int row) {
      return Attend{projected(row), span.places, span.count, next.places, next.count, offset,
                    offset + model_.cached_bytes(model_.keys), s.quantised, first_head, last_head,
                    model_.key_size, model_.value_size, bias, 2 * reach + 1,
                    reach + span.first - rows_[row].position, weights, mixed(row),
                    row ? (rows_[row - 1].*kind).count : 0};
    };
    // Only single queries give their weights. Asking for those must not change what int8 attention outputs.
    for (int row = r; row < r + queries && (queries == 1 || span.capture.data); ++row) {
      kernels_.attend(job(row));
      const Capture& capture = (rows_[row].*kind).capture;
      for (int head = first_head; capture.data && head < last_head; ++head) {
        float* kept = capture.of(size_t(layer) * heads + head);
        const float* found = weights + size_t(head - first_head) * padded(span.count, kLanes);
        if (kept) std::copy_n(found, span.count, kept + span.first);
      }
    }
    const Queried all{queries, strides_.projected, strides_.mixed, weights};
    if (rounded) kernels_.attend_int8(job(r), all);
    else if (queries > 1) kernels_.attend_shared(job(r), all);
  }
  record_time(Profile::kAttention);
}

// Of consecutive rows that see the same span of the same audio.
void Pass::attend_rounded(int row, int queries, int layer, int first_head, int last_head) {
  const Span& span = rows_[row].memory;
  const int positions = span.rounded->positions, key_size = model_.key_size, value_size = model_.value_size;
  thread_local Buffer<float> scratch;
  float* weights = scratch.reserve(rounded_weights_floats(positions, key_size, value_size));
  for (int head = first_head; head < last_head; ++head) {
    const size_t index = size_t(layer) * model_.settings.heads + head;
    kernels_.attend_rounded({span.rounded->memory.data() + index * int8_head_floats(positions, key_size, value_size),
                             positions, span.first, span.first + span.count, key_size, value_size, queries,
                             projected(row) + head * key_size, strides_.projected, mixed(row) + head * value_size,
                             strides_.mixed, weights});
    for (int q = 0; q < queries; ++q) {
      float* kept = rows_[row + q].memory.capture.of(index);
      const float* found = weights + size_t(q) * padded(positions, kBlock);
      if (kept) std::copy_n(found + span.first, span.count, kept + span.first);
    }
  }
}

void Pass::store_kv(const float* keys_and_values, char* place) {
  const int count = model_.keys + model_.values;
  if (model_.settings.quantised) kernels_.compress(keys_and_values, count, place);
  else std::memcpy(place, keys_and_values, count * sizeof(float));
}

// A sublayer's first product, with pre-norm applied on the way in.
void Pass::project(const Matrix& matrix, const Norm& before) {
  load_input(matrix, count_, [&](int r, float* spare) {
    if (!model_.settings.pre_norm) return stream(r);
    kernels_.normalise(before, stream(r), spare);
    return spare;
  });
  multiply(matrix, count_, projected(0), strides_.projected, false);
}

// A sublayer's last product, summed into the stream, and then post-norm.
void Pass::add_to_stream(const Matrix& matrix, const Norm& after) {
  multiply(matrix, count_, stream(0), strides_.stream, true);
  if (!model_.settings.pre_norm) normalise_stream(after);
}

void Pass::normalise_stream(const Norm& norm) {
  share(count_, kRowsWorthSharing, [&](int first, int last) {
    for (int r = first; r < last; ++r) kernels_.normalise(norm, stream(r), stream(r));
    record_time(Profile::kRows);
  });
}

}  // namespace dragoman
