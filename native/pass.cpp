// What the layers and the output share: a pass's memory, its products, and the division of work in a team.
#include "pass.h"

#include <algorithm>

namespace dragoman {

Strides::Strides(const Model& model) {
  int outputs = 0, inputs = model.width;
  for (const Stack* stack : {&model.encoder, &model.decoder}) {
    const Layer& layer = stack->layers[0];
    outputs = std::max({outputs, model.width, layer.self_input.outputs, layer.ssru.outputs, layer.inner.outputs});
    inputs = std::max({inputs, layer.self_output.inputs, layer.outer.inputs});
  }
  outputs = std::max(outputs, model.front[1].inputs);
  inputs = std::max(inputs, model.front[1].inputs);
  stream = model.width + kLanes;
  projected = outputs + kLanes;
  mixed = padded(model.values, kBlock) + kLanes;
  logits = model.vocabulary + kLanes;
  // The screen's first product is always float32, and so is the first convolution.
  const size_t float_bytes = std::max(model.width, model.front[0].inputs) * sizeof(float);
  input = std::max<size_t>(float_bytes, inputs * (model.settings.quantised ? 1 : 4)) + kCacheLine;
}

Pass::Pass(const Context& context, Workspace& space, Profile* profiles, Team team, TokenRow* rows, int count)
    : model_(context.model),
      kernels_(context.kernels),
      sinusoids_(context.sinusoids),
      strides_(context.strides),
      space_(space),
      profile_(profiles),
      team_(team),
      rows_(rows),
      count_(count) {
  const int room = count > 8 ? padded(count, 32) : count;  // Steps that keep reallocation rare.
  space.stream.reserve(room * strides_.stream);
  space.projected.reserve(room * strides_.projected);
  space.mixed.reserve(room * strides_.mixed);
  space.input.reserve(room * strides_.input);
  space.ranges.reserve(room);
  space.order.reserve(room);
  start_timing();
}

// The pass of one of some equal teams, made by its leader.
Pass Pass::part(int index, int parts, Team team) const {
  const int first = count_ * index / parts;
  Pass pass = *this;
  pass.team_ = team;
  pass.profile_ += index * team.size();
  pass.rows_ += first;
  pass.first_input_ = pass.first_projected_ = pass.first_ += first;
  pass.count_ = count_ * (index + 1) / parts - first;
  pass.start_timing();
  return pass;
}

void Pass::load_input(const Matrix& matrix, const float* data, size_t stride, int rows) {
  load_input(matrix, rows, [&](int r, float*) { return data + r * stride; });
}

// The loaded input times the matrix.
void Pass::multiply(const Matrix& matrix, int rows, float* output, size_t stride, bool accumulate) {
  const int least = std::max(kMultiplyAddsWorthSharing / kBlock / matrix.inputs / rows, 1);
  share(matrix.outputs / kBlock, least, [=, &matrix](int first, int last) {
    thread_local Buffer<uint32_t> scratch;
    uint32_t* steps = scratch.reserve(std::min(padded(rows, 32), kSparseRows) * sparse_words(matrix.inputs));
    kernels_.multiply(matrix, {input(0, 0), input_stride(matrix), ranges(), rows, first * kBlock, last * kBlock,
                               output, stride, accumulate, steps});
    record_time(products_);
  });
  profile_->multiply_adds[products_] += double(rows) * matrix.inputs * matrix.outputs;
}

void Pass::start_timing() {
  if (!profile_->on) return;
  timed_thread_ = std::this_thread::get_id();
  profile_->timed_until = Clock::now();
}

// Books the leader's time since the last call to a stage, once for each member. On a helper it does nothing.
void Pass::record_time(Profile::Stage stage) {
  if (timed_thread_ == std::thread::id() || timed_thread_ != std::this_thread::get_id()) return;
  const auto now = Clock::now();
  profile_->seconds[stage] += std::chrono::duration<double>(now - profile_->timed_until).count() * team_.size();
  profile_->timed_until = now;
}

}  // namespace dragoman
