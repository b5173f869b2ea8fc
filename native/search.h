// Beam search for one sentence: decoding/search.py's `BeamSearch`, which is the reference and has the reasons.
// Both add and compare in double precision and in the same order, so they agree to the bit.
#pragma once

#include <cmath>
#include <optional>

#include "steering.h"

namespace dragoman {

struct SearchOptions {
  int start, end;
  Ids prefix;
  int beam;
  double length_penalty;
  int max_length, n_best;
  double margin;
  Ids banned;
  bool attention;  // Keep each hypothesis's cross-attention.
  bool trace;      // Keep what the model makes of each token of the prefix.
  Ids context;       // Read before `start`, all in the first step.
  Ids banned_first;  // Like the end token, these never follow the prefix.
  Ids heads;         // If there are any, `attention` keeps only their mean. Each is layer * heads + head.
  bool token_log_probs;
  Ids scored;  // Tokens whose log-probabilities after `start` are wanted. The prefix must not be empty.
};

struct Hypothesis {
  Ids ids;
  double log_prob, score;
  bool ended;
  AttentionMap cross = {};  // If it was asked for, and the hypothesis has ended or `heads` were chosen.
  std::vector<float> token_log_probs = {};
};

class BeamSearch {
 public:
  // Throws std::invalid_argument for anything that a batch could not safely run.
  BeamSearch(const Model&, Source, SearchOptions, std::optional<Steering> = {});

  Source& source() { return source_; }
  int width() const { return options_.beam; }
  bool over() const { return live_.empty(); }

  // Adds the live hypotheses to a step.
  void add_rows(Batch&);
  // Takes their answers from the finished step. False if any score was not finite.
  bool advance(const std::vector<TokenRow>&);
  // Gives back what it holds of a batch's cache.
  void release();

  // The n best, with any that were cut off behind all that ended.
  std::vector<Hypothesis> take_hypotheses();
  // With `trace`: the state before each token of the prefix, and that token's vote.
  std::vector<float>& traced_states() { return traced_states_; }
  const std::vector<Vote>& traced_votes() const { return traced_votes_; }
  const std::vector<float>& scored() const { return scored_; }

 private:
  struct Written {
    int token, previous;  // `previous` is an index into `written_`, or -1.
    int row;              // That wrote it, among all rows of this search.
    float log_prob;
  };
  struct Live {
    double log_prob;
    int last;    // Its last token in `written_`, or -1.
    int parent;  // Its row among `paths_`.
  };
  struct Extension {
    double log_prob;
    int row, token;
    float token_log_prob;
  };

  double penalty(int length) const { return std::pow((5 + length) / 6.0, options_.length_penalty); }
  bool is_banned(int token) const;
  double floor(int length) const;
  void finish(Written last, double log_prob, int length);
  AttentionMap attention(Written last, int length) const;
  void keep_mean_attention(int row);

  Source source_;
  SearchOptions options_;
  std::optional<Steering> steering_;
  const size_t layers_, heads_, width_;  // The first two are of the attention that is kept.
  Ids chosen_heads_, first_scored_;
  std::vector<float> scored_, chosen_attention_;  // The second is of this step's rows: [chosen heads][keys].
  std::vector<float> states_, traced_states_;  // The first are of this step's rows.
  std::vector<Vote> traced_votes_;
  std::vector<std::vector<float>> attention_;  // Of every row so far: [layers][heads][keys].
  std::vector<Written> written_;
  std::vector<Live> live_, before_;
  std::vector<Cache::Path> paths_, longer_;
  std::vector<Extension> extensions_;
  std::vector<Hypothesis> finished_;  // Best first.
  double to_beat_ = -INFINITY;
  int length_ = 0;  // Of every live hypothesis.
  int earlier_rows_ = 0;
  size_t first_row_ = 0;
};

}  // namespace dragoman
