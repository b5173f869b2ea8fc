// dragoman._native.Training: the training kernels on PyTorch's tensors, and on its threads.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <vector>

#include "dispatch.h"
#include "kernels/training.h"

namespace nb = nanobind;

namespace dragoman {
namespace {

using Array = nb::ndarray<nb::ndim<2>, nb::device::cpu>;
using Three = std::array<Array, 3>;
using Indices = nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Values = nb::ndarray<float, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// `torch_parallel_for`, of PyTorch's stable C interface. Its address is passed in, so nothing links to PyTorch.
using ParallelFor = int32_t (*)(int64_t begin, int64_t end, int64_t grain, void (*)(int64_t, int64_t, void*), void*);

constexpr int kElementsWorthAThread = 1 << 15;

void expect(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(std::string("a training kernel needs ") + what);
}

Rows rows_of(const Array& array, bool transposed = false) {
  const bool bfloat16 = array.dtype() == nb::dlpack::dtype{uint8_t(nb::dlpack::dtype_code::Bfloat), 16, 1};
  const size_t down = transposed, along = !transposed, most = std::numeric_limits<int>::max() / 2;
  expect(bfloat16 || array.dtype() == nb::dtype<float>(), "float32 or bfloat16");
  expect(array.shape(along) && array.shape(along) < most && array.shape(down) < most, "a usual size");
  expect(array.stride(along) == 1 || array.shape(along) == 1, "contiguous rows");
  return {static_cast<char*>(array.data()), array.stride(down) * array.itemsize(), int64_t(array.shape(down)),
          int(array.shape(along)), bfloat16};
}

bool is_transposed(const Array& array) { return array.stride(1) != 1; }

// One of so many nearly equal parts of `size`, which start at multiples of `step`.
Interval share(int64_t size, int64_t part, int parts, int step) {
  const auto edge = [&](int64_t n) { return int(std::min(size, (size + step - 1) / step * n / parts * step)); };
  return {edge(part), edge(part + 1)};
}

Projections projections(const Three& arrays) { return {rows_of(arrays[0]), rows_of(arrays[1]), rows_of(arrays[2])}; }
bool alike(const Rows& a, const Rows& b) { return a.count == b.count && a.width == b.width; }

int longest_sentence(const Indices& starts, const Rows& rows) {
  expect(starts.size() > 1 && starts(0) == 0 && starts(starts.size() - 1) <= rows.count, "sentences within its rows");
  int64_t longest = 0;
  for (size_t i = 1; i < starts.size(); ++i) {
    expect(starts(i) > starts(i - 1), "sentences that are not empty");
    longest = std::max(longest, starts(i) - starts(i - 1));
  }
  expect(longest <= 4096, "shorter sentences");
  return int(longest);
}

class Training {
 public:
  Training(const std::string& kernels, uintptr_t parallel_for)
      : kernels_(training_kernels(choose_kernels(kernels))), parallel_for_(ParallelFor(parallel_for)) {}

  // Given `gradients`, it goes back.
  void attend(const Three& input, const Indices& query_starts, const Indices& key_starts, int heads, bool causal,
              float scale, const Array& output, const std::optional<Three>& gradients) const {
    const SentenceAttention a{projections(input), query_starts.data(), key_starts.data(), heads, causal, scale,
                              rows_of(output), projections(gradients.value_or(input))};
    const auto& [query, key, value] = a.input;
    expect(heads > 0 && query.width % heads == 0 && value.width % heads == 0 && query.width == key.width &&
               key.count == value.count && a.output.count == query.count && a.output.width == value.width &&
               alike(query, a.gradients.query) && alike(key, a.gradients.key) && alike(value, a.gradients.value) &&
               query_starts.size() == key_starts.size(), "matching shapes");
    const int longest = std::max(longest_sentence(query_starts, query), longest_sentence(key_starts, key));
    const size_t scratch = kernels_.attention_scratch(longest, std::max(query.width, value.width) / heads);
    const auto kernel = gradients ? kernels_.attend_backward : kernels_.attend;
    each((query_starts.size() - 1) * heads, 1, scratch, [&](int64_t item, float* own) { kernel(a, item, own); });
  }

  void dropout(const Array& input, const Array& output, float chance, uint32_t seed) const {
    const Rows x = rows_of(input), y = rows_of(output);
    expect(alike(x, y) && chance >= 0 && chance <= 1, "matching shapes and a chance");
    each(x.count, kElementsWorthAThread / x.width, 0,
         [&](int64_t row, float*) { kernels_.dropout(x, y, row, chance, seed); });
  }

  void cross_entropy(const Array& logits, const Indices& targets, float smoothing, float share, const Values& nll) const {
    const Rows x = rows_of(logits);
    expect(int64_t(targets.size()) == x.count && nll.size() == targets.size(), "a target for each row");
    for (int64_t row = 0; row < x.count; ++row) expect(targets(row) >= 0 && targets(row) < x.width, "known targets");
    each(x.count, kElementsWorthAThread / x.width, x.width + kLanes, [&](int64_t row, float* scratch) {
      nll(row) = kernels_.cross_entropy(x, row, int(targets(row)), smoothing, share, scratch);
    });
  }

  // Either operand may be a transposed view.
  void multiply(const Array& left, const Array& right, const std::optional<Array>& addend, const Array& output,
                int threads) const {
    const bool left_transposed = is_transposed(left), right_transposed = is_transposed(right);
    const FloatProduct p{rows_of(left, left_transposed), rows_of(right, right_transposed), left_transposed, right_transposed,
                    addend ? rows_of(*addend) : Rows{}, rows_of(output)};
    expect(left.shape(0) == output.shape(0) && left.shape(1) == right.shape(0) && right.shape(1) == output.shape(1) &&
               (!addend || alike(p.addend, p.output)) && threads > 0, "matching shapes");
    expect(!p.left.bfloat16 && !p.right.bfloat16 && !p.addend.bfloat16 && !p.output.bfloat16, "float32");
    const int64_t rows = p.output.count, columns = p.output.width;
    // A thread copies its rows of one operand and its columns of the other, so the squarest parts cost least.
    int down = 1;
    for (int n = 2; n <= threads; ++n) {
      if (threads % n == 0 && rows / n + columns * n / threads <= rows / down + columns * down / threads) down = n;
    }
    each(threads, 1, kernels_.product_scratch, [&](int64_t part, float* scratch) {
      kernels_.multiply(p, share(rows, part % down, down, 1), share(columns, part / down, threads / down, 64), scratch);
    });
  }

 private:
  // work(item, scratch) for each item. A thread's scratch holds so many floats, and starts on a cache line.
  template <class Work>
  void each(int64_t items, int64_t grain, size_t floats, const Work& work) const {
    struct alignas(64) Line {
      float values[16];
    };
    auto range = [&](int64_t begin, int64_t end) {
      std::vector<Line> scratch((floats + 15) / 16);
      for (int64_t item = begin; item < end; ++item) work(item, reinterpret_cast<float*>(scratch.data()));
    };
    const auto call = [](int64_t begin, int64_t end, void* context) { (*static_cast<decltype(range)*>(context))(begin, end); };
    const nb::gil_scoped_release unlocked;
    if (parallel_for_(0, items, std::max<int64_t>(grain, 1), call, &range)) throw std::bad_alloc();
  }

  const TrainingKernels& kernels_;
  const ParallelFor parallel_for_;
};

}  // namespace

void bind_training(nb::module_& module) {
  nb::class_<Training>(module, "Training")
      .def(nb::init<const std::string&, uintptr_t>())
      .def("attend", &Training::attend, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("dropout", &Training::dropout)
      .def("cross_entropy", &Training::cross_entropy)
      .def("multiply", &Training::multiply, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace dragoman
