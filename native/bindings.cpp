// The module dragoman._native. The interpreter's lock is released for all arithmetic.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "dispatch.h"
#include "runner.h"
#include "stepper.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace dragoman {
namespace {

using Arrays = std::map<std::string, nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>;
using Output = nb::ndarray<float, nb::c_contig, nb::device::cpu>;
template <class Value>
using Rows = nb::ndarray<const Value, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using SteeringParts = std::tuple<Rows<int8_t>, Rows<float>, std::array<double, 6>>;
// Python's handle on audio. The engine's threads may let go of it last, so no Python object is part of it.
struct HeldAudio {
  std::shared_ptr<Audio> audio;
};
using SourceParts = std::variant<Ids, std::tuple<HeldAudio, int, int>>;  // Tokens, or a span of audio.
constexpr size_t kVoteColumns = sizeof(Vote) / sizeof(float);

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
  READ(quantised), READ(first_position), READ(mel_bins), READ(max_source_positions), READ(written_tokens);
#undef READ
  s.positions = choice<Positions>(
      values["positions"], {"sinusoidal", "sinusoidal_halves", "sinusoidal_marian", "learned", "rotary", "relative"});
  s.activation = choice<Activation>(values["activation"], {"relu", "gelu", "gelu_tanh", "swish"});
  return s;
}

// Hands a vector over to NumPy.
template <size_t Axes>
nb::object to_array(std::vector<float>&& values, std::array<size_t, Axes> shape) {
  auto* owned = new std::vector<float>(std::move(values));
  const nb::capsule owner(owned, [](void* vector) noexcept { delete static_cast<std::vector<float>*>(vector); });
  return nb::cast(nb::ndarray<nb::numpy, float>(owned->data(), shape.size(), shape.data(), owner));
}

// (log-probabilities, attention maps if they were asked for)
nb::object to_python(Scoring& scoring) {
  nb::list maps;
  for (AttentionMap& map : scoring.maps) maps.append(to_array(std::move(map.weights), map.shape));
  return nb::make_tuple(scoring.log_probs, maps);
}

// (states, votes), or None
nb::object trace_of(BeamSearch& search) {
  const size_t count = search.traced_votes().size();
  if (count == 0) return nb::none();
  std::vector<float> votes(count * kVoteColumns);
  std::memcpy(votes.data(), search.traced_votes().data(), count * sizeof(Vote));
  const size_t width = search.traced_states().size() / count;
  return nb::make_tuple(to_array<2>(std::move(search.traced_states()), {count, width}),
                        to_array<2>(std::move(votes), {count, kVoteColumns}));
}

std::optional<Steering> read_steering(const Model& model, const std::optional<SteeringParts>& parts) {
  if (!parts) return {};
  const auto& [states, rows, t] = *parts;
  require(rows.shape(0) > 0 && rows.shape(1) == kVoteColumns, "the votes have the wrong shape");
  std::vector<Vote> votes(rows.shape(0));
  std::memcpy(votes.data(), rows.data(), votes.size() * sizeof(Vote));
  return Steering(model, {states.data(), states.data() + states.size()}, std::move(votes),
                  {t[0], t[1], t[2], t[3], t[4], t[5]});
}

nb::object list_or_none(const std::vector<float>& values) { return values.empty() ? nb::none() : nb::cast(values); }

// A list of (ids, log-probability, score, ended, cross-attention, trace, each token's log-probability, those of the
// scored tokens). Any of the last four may be None.
nb::object to_python(BeamSearch& search) {
  nb::list found;
  const nb::object trace = trace_of(search);
  for (Hypothesis& each : search.take_hypotheses()) {
    auto& [shape, weights] = each.cross;
    const nb::object cross = weights.empty() ? nb::none() : to_array(std::move(weights), shape);
    found.append(nb::make_tuple(nb::tuple(nb::cast(each.ids)), each.log_prob, each.score, each.ended, cross, trace,
                                list_or_none(each.token_log_probs), list_or_none(search.scored())));
  }
  return found;
}

// A model with the arrays that it reads kept alive, and the two ways to run it.
class Engine {
 public:
  Engine(const nb::dict& settings, Arrays arrays, const std::string& kernels, int threads)
      : model_(read_settings(settings), describe(arrays)),
        hold_(checked_threads(threads), nb::cast<bool>(settings["separate_pool"])),
        resources_{model_, choose_kernels(kernels), hold_.pool, threads},
        stepper_(resources_),
        runner_(std::make_unique<Runner>(resources_)) {
    arrays_.push_back(std::move(arrays));
  }

  ~Engine() {
    if (resources_.pool.orphaned()) static_cast<void>(runner_.release());  // It would wait for threads that are gone.
  }

  int add_shortlist(Arrays arrays) {
    const Guard guard(*this);
    const Tensors tensors = describe(arrays);
    if (tensors.count("lexicon.offsets")) shortlists_.push_back(read_lexicon(model_, tensors));
    else shortlists_.push_back(read_screen(model_, tensors));
    arrays_.push_back(std::move(arrays));
    return int(shortlists_.size()) - 1;
  }

  HeldAudio audio(const Rows<float>& features) const {
    return {std::make_shared<Audio>(model_, features.data(), features.shape(0), features.shape(1))};
  }

  Ids encode(std::vector<SourceParts> parts, const Ids& shortlists) {
    const Guard guard(*this);
    require(shortlists.size() == parts.size(), "the sources and their shortlists differ in number");
    std::vector<Source> sources;
    for (size_t i = 0; i < parts.size(); ++i) sources.push_back(read_source(std::move(parts[i]), shortlists[i]));
    const nb::gil_scoped_release unlocked;
    return stepper_.encode(std::move(sources));
  }

  void release(int slot) {
    const Guard guard(*this);
    stepper_.release(slot);
  }

  nb::list step(Ids slots, Ids parents, Ids tokens, Ids counts, std::map<int, Ids> scored,
                const std::optional<Output>& states) {
    const Guard guard(*this);
    float* data = output_data(states, {tokens.size(), size_t(model_.settings.d_model)});
    const Step step{std::move(slots), std::move(parents), std::move(tokens), std::move(counts), std::move(scored),
                    data};
    const std::vector<TokenRow>* rows;
    {
      const nb::gil_scoped_release unlocked;
      rows = &stepper_.step(step);
    }
    nb::list answers;
    for (const TokenRow& row : *rows) {
      nb::list answer;
      for (int i = 0; i < row.answered; ++i) answer.append(nb::make_tuple(row.answer[i].log_prob, row.answer[i].token));
      answers.append(answer);
    }
    return answers;
  }

  nb::object force(Ids source, Ids target, bool attention) {
    const Guard guard(*this);
    Scoring scoring(std::move(source), std::move(target), attention);
    {
      const nb::gil_scoped_release unlocked;
      stepper_.force(scoring);
    }
    return to_python(scoring);
  }

  void add_search(int64_t ticket, bool urgent, SourceParts source, int shortlist_number, int start, int end,
                  Ids prefix, int beam, double length_penalty, int max_length, int n_best, double margin, Ids banned,
                  bool attention, bool trace, const std::optional<SteeringParts>& steering, Ids context,
                  Ids banned_first, Ids heads, bool token_log_probs, Ids scored) {
    const Guard guard(*this);
    const SearchOptions options{start, end, std::move(prefix), beam, length_penalty, max_length, n_best, margin,
                                std::move(banned), attention, trace, std::move(context), std::move(banned_first),
                                std::move(heads), token_log_probs, std::move(scored)};
    auto request = std::make_unique<Request>(ticket, urgent);
    request->search.emplace(model_, read_source(std::move(source), shortlist_number), options,
                            read_steering(model_, steering));
    added_.push_back(std::move(request));
  }

  void add_scoring(int64_t ticket, bool urgent, Ids source, Ids target, bool attention) {
    const Guard guard(*this);
    auto request = std::make_unique<Request>(ticket, urgent);
    request->scoring.emplace(std::move(source), std::move(target), attention).check(model_);
    added_.push_back(std::move(request));
  }

  void begin() {
    const Guard guard(*this);
    runner_->begin(std::exchange(added_, {}));
  }

  // A list of (ticket, outcome). The outcome of a failure is its message, and None stands for lack of memory.
  nb::list collect(bool wait) {
    const Guard guard(*this);
    Requests over;
    if (wait) {
      const nb::gil_scoped_release unlocked;
      over = runner_->collect(true);
    } else {
      over = runner_->collect(false);
    }
    nb::list outcomes;
    for (const auto& request : over) {
      nb::object outcome = nb::none();
      if (request->failure == Failure::kNotFinite) outcome = nb::str(kNotFiniteMessage);
      if (request->failure == Failure::kNone) {
        outcome = request->search ? to_python(*request->search) : to_python(*request->scoring);
      }
      outcomes.append(nb::make_tuple(request->ticket, outcome));
    }
    return outcomes;
  }

  void cancel(int64_t ticket) {
    const Guard guard(*this);
    runner_->cancel(ticket);
  }

  void interrupt() {
    if (!resources_.pool.orphaned()) runner_->interrupt();
  }

  // Seconds and multiply-adds by stage since the last call, of all threads together. Timing starts at the first.
  nb::dict take_profile() {
    refuse_orphan();
    const char* names[Profile::kStages] = {"encoder products", "decoder products", "output products", "attention",
                                           "norms and quantising", "choosing tokens", "barriers"};
    Profile profile;
    runner_->take_profile(profile);
    if (!busy_) stepper_.take_profile(profile);
    nb::dict stages;
    for (int i = 0; i < Profile::kStages; ++i) {
      stages[names[i]] = nb::make_tuple(profile.seconds[i], profile.multiply_adds[i]);
    }
    return stages;
  }

  const char* kernels() const { return resources_.kernels.name; }

  size_t cached_tokens() {
    const Guard guard(*this);
    return stepper_.cached_tokens() + runner_->cached_tokens();
  }

 private:
  // Refuses a second caller, which would otherwise corrupt memory.
  struct Guard {
    explicit Guard(Engine& owner) : busy(owner.busy_) {
      owner.refuse_orphan();
      if (busy.exchange(true)) throw std::runtime_error("the engine is in use by another thread");
    }
    ~Guard() { busy = false; }
    std::atomic<bool>& busy;
  };

  static int checked_threads(int threads) {
    require(threads >= 1 && threads <= 1024, "the thread count is out of range");
    return threads;
  }

  void refuse_orphan() const {
    if (resources_.pool.orphaned()) throw std::runtime_error("an engine cannot be used across a fork");
  }

  // -1 stands for the whole output layer.
  const Shortlister* shortlist(int number) const {
    require(number >= -1 && number < int(shortlists_.size()), "a shortlist does not exist");
    return number < 0 ? nullptr : &shortlists_[number];
  }

  Source read_source(SourceParts parts, int shortlist_number) const {
    if (Ids* tokens = std::get_if<Ids>(&parts)) return {std::move(*tokens), shortlist(shortlist_number)};
    const auto& [held, first, last] = std::get<1>(parts);
    return {held.audio, first, last};
  }

  std::vector<Arrays> arrays_;
  Model model_;
  std::deque<Shortlister> shortlists_;
  const Pool::Hold hold_;
  Resources resources_;
  Stepper stepper_;
  Requests added_;
  std::unique_ptr<Runner> runner_;
  std::atomic<bool> busy_{false};
};

// One int8 product by itself, `repeats` times over: for testing the kernels and measuring their peak.
void multiply(const std::string& name, const Arrays& arrays, const Output& x, const Output& y, int repeats) {
  if (x.ndim() != 2 || y.ndim() != 2 || x.shape(0) != y.shape(0) || x.shape(0) == 0) {
    throw std::invalid_argument("the input and the output must be matrices with the same rows");
  }
  const Kernels& kernels = choose_kernels(name);
  const int rows = int(x.shape(0));
  const bool sparse = arrays.count("matrix.panels") && arrays.at("matrix.panels").ndim() == 3;
  const Matrix matrix = read_matrix(describe(arrays), "matrix", int(y.shape(1)), int(x.shape(1)), true, sparse);
  const size_t stride = matrix.inputs + kCacheLine;
  std::vector<char> input(rows * stride);
  std::vector<Range> ranges(rows);
  std::vector<uint32_t> steps(rows * sparse_words(matrix.inputs));
  const nb::gil_scoped_release unlocked;
  for (int r = 0; r < rows; ++r) {
    ranges[r] = kernels.quantise(x.data() + r * x.shape(1), matrix.inputs, kEightBits, &input[r * stride]);
  }
  for (int i = 0; i < repeats; ++i) {
    kernels.multiply(matrix, {input.data(), stride, ranges.data(), rows, 0, matrix.outputs, y.data(),
                              y.shape(1), false, steps.data()});
  }
}

}  // namespace

void bind_training(nb::module_&);

}  // namespace dragoman

NB_MODULE(_native, module) {
  using namespace dragoman;
  nb::set_leak_warnings(false);  // An engine may well be alive when the interpreter exits.
  nb::class_<HeldAudio>(module, "Audio");
  nb::class_<Engine>(module, "Engine")
      .def(nb::init<const nb::dict&, Arrays, const std::string&, int>())
      .def("add_shortlist", &Engine::add_shortlist)
      .def("audio", &Engine::audio, nb::keep_alive<0, 1>())
      .def("encode", &Engine::encode)
      .def("release", &Engine::release)
      .def("step", &Engine::step, "slots"_a, "parents"_a, "tokens"_a, "counts"_a, "scored"_a,
           "states"_a.noconvert() = nb::none())
      .def("force", &Engine::force)
      .def("add_search", &Engine::add_search, "ticket"_a, "urgent"_a, "source"_a, "shortlist"_a, "start"_a, "end"_a,
           "prefix"_a, "beam"_a, "length_penalty"_a, "max_length"_a, "n_best"_a, "margin"_a, "banned"_a,
           "attention"_a, "trace"_a, "steering"_a.none(), "context"_a = Ids(), "banned_first"_a = Ids(),
           "heads"_a = Ids(), "token_log_probs"_a = false, "scored"_a = Ids())
      .def("add_scoring", &Engine::add_scoring)
      .def("begin", &Engine::begin)
      .def("collect", &Engine::collect)
      .def("cancel", &Engine::cancel)
      .def("interrupt", &Engine::interrupt)
      .def("take_profile", &Engine::take_profile)
      .def_prop_ro("kernels", &Engine::kernels)
      .def_prop_ro("cached_tokens", &Engine::cached_tokens);
  bind_training(module);
  module.def("multiply", &multiply, "kernels"_a, "matrix"_a, "x"_a, "y"_a.noconvert(), "repeats"_a = 1);
  module.def("choose_kernels", [](const std::string& name) { return choose_kernels(name).name; });
  module.def("supported_kernels", [] {
    std::vector<std::string> names;
    for (const Kernels* kernels : supported_kernels()) names.push_back(kernels->name);
    return names;
  });
}
