// The module dragoman._native. The interpreter's lock is released for all arithmetic.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>

#include "dispatch.h"
#include "engine.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace dragoman {
namespace {

using Arrays = std::map<std::string, nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>;
using Output = nb::ndarray<float, nb::c_contig, nb::device::cpu>;

Tensors describe(const Arrays& arrays) {
  Tensors tensors;
  for (const auto& [name, array] : arrays) {
    Tensor& tensor = tensors[name] = {array.data(), Tensor::kFloat32, {}};
    if (array.dtype() == nb::dtype<int8_t>()) tensor.type = Tensor::kInt8;
    else if (array.dtype() == nb::dtype<int32_t>()) tensor.type = Tensor::kInt32;
    else if (array.dtype() != nb::dtype<float>()) throw std::invalid_argument("'" + name + "' has an unknown type");
    for (size_t axis = 0; axis < array.ndim(); ++axis) tensor.shape.push_back(array.shape(axis));
  }
  return tensors;
}

float* output_data(const std::optional<Output>& array, std::vector<size_t> shape) {
  if (!array) return nullptr;
  bool fits = array->ndim() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) fits = array->shape(axis) == shape[axis];
  if (!fits) throw std::invalid_argument("an output array has the wrong shape");
  return array->data();
}

template <class Enum>
Enum choice(nb::handle value, std::vector<std::string> names) {
  const auto found = std::find(names.begin(), names.end(), nb::cast<std::string>(value));
  if (found == names.end()) throw std::invalid_argument("the engine lacks '" + nb::cast<std::string>(value) + "'");
  return Enum(found - names.begin());
}

Settings read_settings(const nb::dict& values) {
  Settings s;
#define READ(name) s.name = nb::cast<decltype(s.name)>(values[#name])
  READ(vocab_size), READ(source_vocab_size), READ(encoder_layers), READ(decoder_layers), READ(d_model);
  READ(encoder_d_ff), READ(decoder_d_ff), READ(heads), READ(d_k), READ(d_v);
  READ(max_positions), READ(relative_max_distance), READ(window), READ(norm_epsilon), READ(embedding_scale);
  READ(layer_norm), READ(pre_norm), READ(embedding_norm), READ(gated), READ(ssru), READ(tied_output);
  READ(quantised), READ(first_position);
#undef READ
  s.positions = choice<Positions>(
      values["positions"], {"sinusoidal", "sinusoidal_halves", "sinusoidal_marian", "learned", "rotary", "relative"});
  s.activation = choice<Activation>(values["activation"], {"relu", "gelu", "gelu_tanh", "swish"});
  return s;
}

// An engine, with the arrays that it reads kept alive.
class BoundEngine {
 public:
  BoundEngine(const nb::dict& settings, Arrays arrays, const std::string& kernels, int threads)
      : arrays_(std::move(arrays)),
        engine_(read_settings(settings), describe(arrays_), choose_kernels(kernels), threads) {}

  int add_screen(Arrays arrays) {
    const Turn turn(*this);
    const int number = engine_.add_screen(describe(arrays));
    screens_.push_back(std::move(arrays));
    return number;
  }

  Ids encode(const std::vector<Ids>& sources, const Ids& screens) {
    const Turn turn(*this);
    const nb::gil_scoped_release unlocked;
    return engine_.encode(sources, screens);
  }

  void release(int slot) {
    const Turn turn(*this);
    engine_.release(slot);
  }

  nb::list step(Ids slots, Ids parents, Ids tokens, Ids counts, std::map<int, Ids> scored,
                const std::optional<Output>& states) {
    const Turn turn(*this);
    float* data = output_data(states, {tokens.size(), size_t(engine_.model().settings.d_model)});
    const Step step{std::move(slots), std::move(parents), std::move(tokens), std::move(counts), std::move(scored), data};
    const std::vector<Row>* rows;
    {
      const nb::gil_scoped_release unlocked;
      rows = &engine_.step(step);
    }
    nb::list answers;
    for (const Row& row : *rows) {
      nb::list answer;
      for (int i = 0; i < row.answered; ++i) answer.append(nb::make_tuple(row.answer[i].log_prob, row.answer[i].token));
      answers.append(answer);
    }
    return answers;
  }

  std::vector<float> force(const Ids& source, const Ids& target, const std::optional<Output>& encoder,
                           const std::optional<Output>& decoder, const std::optional<Output>& cross) {
    const Turn turn(*this);
    const Settings& s = engine_.model().settings;
    const size_t heads = s.heads, keys = source.size(), queries = target.size() - 1;
    const AttentionMaps maps{output_data(encoder, {size_t(s.encoder_layers), heads, keys, keys}),
                             output_data(decoder, {size_t(s.ssru ? 0 : s.decoder_layers), heads, queries, queries}),
                             output_data(cross, {size_t(s.decoder_layers), heads, queries, keys})};
    const nb::gil_scoped_release unlocked;
    return engine_.force(source, target, maps);
  }

  nb::dict take_profile() {
    const Turn turn(*this);
    const char* names[Profile::kStages] = {"encoder products", "decoder products", "output products", "attention",
                                           "norms and quantising", "choosing tokens", "barriers"};
    const Profile profile = engine_.take_profile();
    nb::dict stages;
    for (int i = 0; i < Profile::kStages; ++i) {
      stages[names[i]] = nb::make_tuple(profile.seconds[i], profile.multiply_adds[i]);
    }
    return stages;
  }

  const char* kernels() const { return engine_.kernels().name; }

  size_t cached_tokens() {
    const Turn turn(*this);
    return engine_.cached_tokens();
  }

 private:
  // Refuses a second caller, which would otherwise corrupt memory.
  struct Turn {
    explicit Turn(BoundEngine& owner) : busy(owner.busy_) {
      if (owner.engine_.orphaned()) throw std::runtime_error("an engine cannot be used across a fork");
      if (busy.exchange(true)) throw std::runtime_error("the engine is in use by another thread");
    }
    ~Turn() { busy = false; }
    std::atomic<bool>& busy;
  };

  Arrays arrays_;
  std::vector<Arrays> screens_;
  Engine engine_;
  std::atomic<bool> busy_{false};
};

// One int8 product by itself, `repeats` times over: for testing the kernels and measuring their peak.
void multiply(const std::string& name, const Arrays& arrays, const Output& x, const Output& y, int repeats) {
  if (x.ndim() != 2 || y.ndim() != 2 || x.shape(0) != y.shape(0) || x.shape(0) == 0) {
    throw std::invalid_argument("the input and the output must be matrices with the same rows");
  }
  const Kernels& kernels = choose_kernels(name);
  const int rows = int(x.shape(0));
  const Matrix matrix = read_matrix(describe(arrays), "matrix", int(y.shape(1)), int(x.shape(1)), true);
  const size_t stride = matrix.inputs + kCacheLine;
  std::vector<char> input(rows * stride);
  std::vector<Range> ranges(rows);
  std::vector<uint32_t> steps(rows * stride);
  const nb::gil_scoped_release unlocked;
  for (int r = 0; r < rows; ++r) {
    ranges[r] = kernels.quantise(x.data() + r * x.shape(1), matrix.inputs, &input[r * stride]);
  }
  for (int i = 0; i < repeats; ++i) {
    kernels.multiply(matrix, {input.data(), stride, ranges.data(), rows, 0, matrix.outputs, y.data(),
                              y.shape(1), false, steps.data()});
  }
}

}  // namespace
}  // namespace dragoman

NB_MODULE(_native, module) {
  using namespace dragoman;
  nb::set_leak_warnings(false);  // An engine may well be alive when the interpreter exits.
  nb::class_<BoundEngine>(module, "Engine")
      .def(nb::init<const nb::dict&, Arrays, const std::string&, int>())
      .def("add_screen", &BoundEngine::add_screen)
      .def("encode", &BoundEngine::encode)
      .def("release", &BoundEngine::release)
      .def("step", &BoundEngine::step, "slots"_a, "parents"_a, "tokens"_a, "counts"_a, "scored"_a,
           "states"_a.noconvert() = nb::none())
      .def("force", &BoundEngine::force, "source"_a, "target"_a, "encoder"_a.noconvert() = nb::none(),
           "decoder"_a.noconvert() = nb::none(), "cross"_a.noconvert() = nb::none())
      .def("take_profile", &BoundEngine::take_profile)
      .def_prop_ro("kernels", &BoundEngine::kernels)
      .def_prop_ro("cached_tokens", &BoundEngine::cached_tokens);
  module.def("multiply", &multiply, "kernels"_a, "matrix"_a, "x"_a, "y"_a.noconvert(), "repeats"_a = 1);
  module.def("choose_kernels", [](const std::string& name) { return choose_kernels(name).name; });
  module.def("supported_kernels", [] {
    std::vector<std::string> names;
    for (const Kernels* kernels : supported_kernels()) names.push_back(kernels->name);
    return names;
  });
}
