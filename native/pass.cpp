// The means of a pass: its memory, its products, and the division of work in a team.
#include "pass.h"

#include <algorithm>

namespace dragoman {

constexpr int kMultiplyAddsWorthSharing = 32 << 10;  // About a microsecond, which is what handing them over costs.

Strides::Strides(const Model& model) {
  int outputs = 0, inputs = model.width;
  for (const Stack* stack : {&model.encoder, &model.decoder}) {
    const Layer& layer = stack->layers[0];
    outputs = std::max({outputs, model.width, layer.self_input.outputs, layer.ssru.outputs, layer.inner.outputs});
    inputs = std::max({inputs, layer.self_output.inputs, layer.outer.inputs});
  }
  stream = model.width + kLanes;
  projected = outputs + kLanes;
  mixed = padded(model.values, kBlock) + kLanes;
  logits = model.vocabulary + kLanes;
  widest_input = inputs;
}

Pass::Pass(const Context& context, Workspace& space, Profile& profile, Team team, int most_rows)
    : model_(context.model),
      kernels_(context.kernels),
      sinusoids_(context.sinusoids),
      strides_(context.strides),
      space_(space),
      profile_(profile),
      team_(team),
      timed_thread_(profile.on ? std::this_thread::get_id() : std::thread::id()) {
  const size_t float_bytes = model_.width * sizeof(float);  // The screen's first product is always float32.
  const size_t row_bytes = std::max(float_bytes, strides_.widest_input * (model_.settings.quantised ? 1 : 4));
  space.stream.reserve(most_rows * strides_.stream);
  space.projected.reserve(most_rows * strides_.projected);
  space.mixed.reserve(most_rows * strides_.mixed);
  space.input.reserve(most_rows * (row_bytes + kCacheLine));
  space.ranges.reserve(most_rows);
  space.order.reserve(most_rows);
  if (profile_.on) timed_until_ = Clock::now();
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
    kernels_.multiply(matrix, {space_.input.data(), input_stride(matrix), space_.ranges.data(), rows, first * kBlock,
                               last * kBlock, output, stride, accumulate, steps});
    record_time(products_);
  });
  profile_.multiply_adds[products_] += double(rows) * matrix.inputs * matrix.outputs;
}

// Books the leader's time since the last call to a stage, once for each member. On a helper it does nothing.
void Pass::record_time(Profile::Stage stage) {
  if (timed_thread_ == std::thread::id() || timed_thread_ != std::this_thread::get_id()) return;
  const auto now = Clock::now();
  profile_.seconds[stage] += std::chrono::duration<double>(now - timed_until_).count() * team_.size();
  timed_until_ = now;
}

}  // namespace dragoman
