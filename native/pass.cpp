// The means of a pass: its memory, its products, and the division of work in a team.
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
  stream = model.width + kLanes;
  projected = outputs + kLanes;
  mixed = padded(model.values, kBlock) + kLanes;
  logits = model.vocabulary + kLanes;
  widest_input = inputs;
}

void Context::reserve(Workspace& space, int rows, int rows_with_logits) const {
  space.stream.reserve(rows * strides.stream);
  space.projected.reserve(rows * strides.projected);
  space.mixed.reserve(rows * strides.mixed);
  space.logits.reserve(std::min(rows_with_logits, Pass::kOutputRows) * strides.logits);
}

void Context::reserve(Scratch& scratch, int rows, int longest_span, int most_allowed) const {
  const size_t float_bytes = model.width * sizeof(float);  // The screen's first product is always float32.
  const size_t row_bytes = std::max(float_bytes, strides.widest_input * (model.settings.quantised ? 1 : 4));
  scratch.input.reserve(rows * (row_bytes + kCacheLine));
  scratch.ranges.reserve(rows);
  scratch.order.reserve(rows);
  scratch.steps.reserve(std::min(rows, kSparseRows) * sparse_words(strides.widest_input));
  scratch.row.reserve(strides.widest_input);
  scratch.weights.reserve(size_t(std::max(model.settings.heads, model.key_size + model.value_size + kQueriesAtOnce)) *
                          padded(longest_span, kLanes));
  scratch.scores.reserve(model.vocabulary);
  scratch.estimates.reserve(size_t(std::min(rows, Pass::kAllowedRows)) * most_allowed);
  scratch.ids.reserve(model.vocabulary + longest_span);
  scratch.candidates.reserve(model.vocabulary);
}

Pass::Pass(const Context& context, Workspace& space, Scratch& scratch, Profile& profile, int member, int members)
    : model_(context.model),
      kernels_(context.kernels),
      sinusoids_(context.sinusoids),
      strides_(context.strides),
      space_(space),
      scratch_(scratch),
      profile_(profile),
      member_(member),
      members_(members) {
  if (profile_.on) timed_until_ = std::chrono::steady_clock::now();
}

void Pass::load_input(const Matrix& matrix, const float* data, size_t stride, int rows) {
  load_input(matrix, rows, [&](int r) { return data + r * stride; });
}

// The loaded input times the matrix. On return the whole team has written its share.
void Pass::multiply(const Matrix& matrix, int rows, float* output, size_t stride, bool accumulate) {
  const auto [first, last] = share(matrix.outputs / kBlock);
  kernels_.multiply(matrix, {scratch_.input.data(), input_stride(matrix), scratch_.ranges.data(), rows,
                             first * kBlock, last * kBlock, output, stride, accumulate, scratch_.steps.data()});
  profile_.multiply_adds[products_] += double(rows) * matrix.inputs * (last - first) * kBlock;
  record_time(products_);
  barrier();
}

std::pair<int, int> Pass::share(int count) const {
  return {int(int64_t(count) * member_ / members_), int(int64_t(count) * (member_ + 1) / members_)};
}

void Pass::barrier() {
  if (members_ == 1) return;
  space_.barrier.wait(members_);
  record_time(Profile::kWaiting);
}

// Books the time since the last call to a stage.
void Pass::record_time(Profile::Stage stage) {
  if (!profile_.on) return;
  const auto now = std::chrono::steady_clock::now();
  profile_.seconds[stage] += std::chrono::duration<double>(now - timed_until_).count();
  timed_until_ = now;
}

}  // namespace dragoman
