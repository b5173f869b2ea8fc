// The back end of decoding/backend.py. It checks every argument, lays out the rows and divides them among threads.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "cache.h"
#include "partitioner.h"
#include "pass.h"

namespace dragoman {

struct Step {
  Ids slots, parents, tokens, counts;
  std::map<int, Ids> scored;
  float* states = nullptr;  // If set, receives [rows][d_model].
};

// Zeroed [layers][heads][queries][keys] arrays for `force` to fill, or nulls.
struct AttentionMaps {
  float *encoder = nullptr, *decoder = nullptr, *cross = nullptr;
};

// Bad arguments throw std::invalid_argument before anything changes. One caller at a time.
class Engine {
 public:
  static constexpr int kLongest = 1 << 14;

  Engine(const Settings&, const Tensors&, const Kernels&, int threads);

  // Gives the number by which `encode` names it.
  int add_screen(const Tensors&);
  // `screens` has a number for each source: -1 for the whole output layer.
  Ids encode(const std::vector<Ids>& sources, const Ids& screens);
  void release(int slot);
  // The rows and their answers last until the next call.
  const std::vector<Row>& step(const Step&);
  // `target` begins with the start token. Gives the log-probability of each token after it.
  std::vector<float> force(const Ids& source, const Ids& target, const AttentionMaps&);

  const Model& model() const { return model_; }
  const Kernels& kernels() const { return context_.kernels; }
  bool orphaned() const { return pool_.orphaned(); }
  size_t cached_tokens() const { return cache_.nodes(); }
  // The threads' figures since the last call, added up. Timing is on from the first call.
  Profile take_profile();

 private:
  // A whole source or target.
  struct Sequence {
    Ids tokens;
    Cache::Path path;
    std::vector<char*> places;
    const Screen* screen = nullptr;
  };

  void check_tokens(const Ids&, const Table& embedding) const;
  void check_length(size_t length) const;
  void check_step(const Step&) const;
  const Sequence& source_in(int slot) const;
  Sequence allocate(const Ids& tokens, const Table& embedding);
  void add_rows(const Sequence&, bool causal);
  void run_decoder(const Ids& cuts);
  template <class Work>
  void partition(Partitioner&, const Ids& cuts, const Work&);

  Model model_;
  Sinusoids sinusoids_;
  Context context_;
  Cache cache_;
  std::deque<Screen> screens_;
  std::vector<Sequence> slots_;  // A free one has no tokens.
  std::vector<Cache::Path> live_;
  std::vector<Row> rows_;
  std::vector<char*> places_;
  std::vector<Candidate> answers_;
  std::vector<Workspace> workspaces_;
  std::vector<Scratch> scratches_;
  Partitioner encoder_partitioner_, decoder_partitioner_;
  Pool pool_;
};

}  // namespace dragoman
