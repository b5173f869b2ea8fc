// Takes sentences and hypotheses through the model together: it owns their cache, lays out their rows, and
// divides the rows among whichever threads are free.
#pragma once

#include <deque>
#include <stdexcept>
#include <variant>
#include <vector>

#include "cache.h"
#include "pass.h"

namespace dragoman {

constexpr char kNotFiniteMessage[] = "the model's scores are not finite";

inline void require(bool condition, const char* problem) {
  if (!condition) throw std::invalid_argument(problem);
}

// These throw std::invalid_argument. A batch takes only what has passed them.
void check_tokens(const Ids&, const Table& embedding);
void check_length(const Model&, size_t length, bool of_source = false);

// What an engine runs on.
struct Resources {
  const Model& model;
  const Kernels& kernels;
  Pool& pool;
  int threads;
};

using Shortlister = std::variant<Screen, Lexicon>;

// A whole source or target, with a cache node for each token.
struct Sequence {
  Ids tokens;
  Cache::Path path;
  std::vector<char*> places;
};

struct Source : Sequence {
  Source() = default;
  Source(Ids ids, const Shortlister* kind) : Sequence{std::move(ids), {}, {}}, shortlister(kind) {}
  Source(std::shared_ptr<Audio> audio, int first, int last) : audio(std::move(audio)), first(first), last(last) {}

  void check(const Model&) const;
  size_t length() const { return audio ? audio->positions : tokens.size(); }  // Zero if it holds nothing.

  std::shared_ptr<Audio> audio;  // In place of tokens.
  int first = 0, last = 0;       // Its positions that the decoder attends to.
  const Shortlister* shortlister = nullptr;  // Null for the whole output layer.
  Allowed allowed;
};

struct AttentionMap {
  std::array<size_t, 4> shape;  // Layers, heads, queries and keys.
  std::vector<float> weights;
};

// A given output, and what the model makes of it.
struct Scoring {
  // `target` begins with the start token.
  Scoring(Ids source, Ids target, bool attention)
      : source(std::move(source)), target(std::move(target)), attention(attention) {}

  void check(const Model&) const;

  Ids source, target;
  bool attention;
  std::vector<float> log_probs;    // Of each token after the start. Empty if the scores were not finite.
  std::vector<AttentionMap> maps;  // With `attention`: the encoder's, the decoder's, and cross-attention.
};

// One caller at a time. Its sources and paths must not outlive it.
class Batch {
 public:
  explicit Batch(const Resources&);

  // The most threads that a pass may use, the caller included.
  void use_threads(int threads) { threads_ = threads; }

  void encode(const std::vector<Source*>&);

  // A step is `start_step`, then `add_row` for each hypothesis, then `finish_step`.
  void start_step();
  // The row reads `token` after `parent`. Gives the longer path, which must last until the step is finished.
  Cache::Path add_row(const Source&, const Cache::Path& parent, int token, int wanted);
  // The rows and their answers last until the next pass.
  std::vector<TokenRow>& rows() { return rows_; }
  void finish_step();

  void score(const std::vector<Scoring*>&);

  size_t cached_tokens() const { return cache_.nodes(); }
  // Adds the figures since the last call to `sum`. Timing is on from the first call.
  void take_profile(Profile& sum);

 private:
  void encode(Audio&);
  void allocate(Sequence&);
  void add_rows(const Sequence&, bool causal);
  void run_decoder(const Ids& cuts);
  template <class Work>
  void run(const Ids& cuts, const Work& work);

  const Model& model_;
  Pool& pool_;
  int threads_;
  Backoff backoff_;
  Sinusoids sinusoids_;
  Context context_;
  Cache cache_;
  std::vector<TokenRow> rows_;
  std::vector<char*> places_;
  std::vector<Candidate> answers_;
  Buffer<char> audio_nodes_;  // Where an int8 model keeps one layer's keys and values while it encodes audio.
  Workspace workspace_;
  std::vector<Profile> profiles_;
};

}  // namespace dragoman
