#include "search.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace dragoman {

BeamSearch::BeamSearch(const Model& model, Source source, SearchOptions options, std::optional<Steering> steering)
    : source_(std::move(source)),
      options_(std::move(options)),
      steering_(std::move(steering)),
      layers_(options_.heads.empty() ? model.settings.decoder_layers : 1),
      heads_(options_.heads.empty() ? model.settings.heads : 1),
      width_(model.settings.d_model),
      live_{{0.0, -1, 0}},
      paths_(1) {
  source_.check(model);
  check_tokens({options_.start}, model.decoder.embedding);
  check_tokens(options_.prefix, model.decoder.embedding);
  check_tokens(options_.context, model.decoder.embedding);
  check_tokens(options_.scored, model.decoder.embedding);
  check_length(model, options_.context.size() + std::max(options_.max_length, 1));
  require(options_.beam >= 1 && options_.beam <= 1 << 20 && options_.n_best >= 1, "a beam is out of range");
  if (!options_.scored.empty()) {
    require(!options_.prefix.empty(), "tokens are to be scored in a search that has no prefix");
    first_scored_ = options_.scored;
    first_scored_.insert(first_scored_.begin(), options_.prefix[0]);
  }
  if (!options_.heads.empty()) chosen_heads_.resize(size_t(model.settings.decoder_layers) * model.settings.heads, -1);
  for (size_t place = 0; place < options_.heads.size(); ++place) {
    const size_t head = options_.heads[place];
    require(head < chosen_heads_.size() && chosen_heads_[head] < 0, "a head does not exist, or is chosen twice");
    chosen_heads_[head] = int(place);
  }
}

bool BeamSearch::is_banned(int token) const {
  const int forced = int(options_.prefix.size());
  if (length_ < forced) return false;
  const auto among = [=](const Ids& ids) { return std::find(ids.begin(), ids.end(), token) != ids.end(); };
  return among(options_.banned) || (length_ == forced && (token == options_.end || among(options_.banned_first)));
}

void BeamSearch::add_rows(Batch& batch) {
  const Ids& banned = options_.banned;
  const int forced = int(options_.prefix.size());
  int wanted = options_.beam - int(finished_.size()) + int(banned.size());
  if (length_ == forced) wanted += std::count(banned.begin(), banned.end(), options_.end) == 0;
  if (length_ == forced) wanted += int(options_.banned_first.size());
  for (size_t i = 0; length_ == 0 && i < options_.context.size(); ++i) {
    paths_[0] = batch.add_row(source_, paths_[0], options_.context[i], 0);
    batch.rows().back().given = true;
  }
  first_row_ = batch.rows().size();
  const bool steered = steering_ && length_ >= forced, traced = options_.trace && length_ < forced;
  if (length_ < forced) wanted = traced;
  if (steered || traced) states_.resize(live_.size() * width_);
  if (options_.attention) chosen_attention_.resize(live_.size() * options_.heads.size() * source_.length());
  for (const Live& live : live_) {
    const int token = live.last < 0 ? options_.start : written_[live.last].token;
    longer_.push_back(batch.add_row(source_, paths_[live.parent], token, wanted));
    TokenRow& row = batch.rows().back();
    if (steered || traced) row.state = &states_[(&live - live_.data()) * width_];
    if (steered) {
      row.scored = steering_->tokens().data();
      row.scored_count = int(steering_->tokens().size());
    }
    if (!options_.attention) continue;
    const size_t keys = source_.length(), chosen = options_.heads.size() * keys;
    if (!chosen) row.memory.capture = {attention_.emplace_back(layers_ * heads_ * keys).data(), keys};
    else row.memory.capture = {&chosen_attention_[(&live - live_.data()) * chosen], keys, chosen_heads_.data()};
  }
  if (length_ < forced) {
    const bool more = length_ == 0 && !first_scored_.empty();
    batch.rows().back().scored = more ? first_scored_.data() : &options_.prefix[length_];
    batch.rows().back().scored_count = more ? int(first_scored_.size()) : 1;
  }
  paths_.swap(longer_);
  longer_.clear();
}

bool BeamSearch::advance(const std::vector<TokenRow>& rows) {
  extensions_.clear();
  for (int r = 0; r < int(live_.size()); ++r) {
    const TokenRow& row = rows[first_row_ + r];
    if (!row.finite()) return false;
    const Candidate *first = row.answer, *last = first + row.answered;
    if (std::any_of(first, last, [](auto& each) { return std::isnan(each.log_prob); })) return false;
    if (!chosen_attention_.empty()) keep_mean_attention(r);
    if (length_ == 0) {
      last -= options_.scored.size();
      for (size_t i = 0; i < options_.scored.size(); ++i) scored_.push_back(last[i].log_prob);
    }
    if (length_ >= int(options_.prefix.size()) && steering_) {
      const std::vector<Candidate>& best = steering_->steer(row);
      first = best.data(), last = first + best.size();
    } else if (length_ < int(options_.prefix.size()) && options_.trace) {
      const Candidate favourite = *first++;
      traced_states_.insert(traced_states_.end(), states_.begin(), states_.end());
      traced_votes_.push_back(
          {float(first->token), first->log_prob, float(favourite.token), favourite.log_prob, float(row.token), 0});
    }
    for (const Candidate* next = first; next < last; ++next) {
      if (is_banned(next->token)) continue;
      extensions_.push_back({live_[r].log_prob + next->log_prob, r, next->token, next->log_prob});
    }
  }
  const size_t kept = std::min(extensions_.size(), options_.beam - finished_.size());
  std::partial_sort(extensions_.begin(), extensions_.begin() + kept, extensions_.end(), [](auto& a, auto& b) {
    return std::tie(a.log_prob, a.row, a.token) > std::tie(b.log_prob, b.row, b.token);
  });
  extensions_.resize(kept);

  const double least = floor(++length_);
  const int first = std::exchange(earlier_rows_, earlier_rows_ + int(live_.size()));
  before_.swap(live_);
  live_.clear();
  for (const auto& [log_prob, row, token, token_log_prob] : extensions_) {
    if (log_prob < least) break;
    const Written last{token, before_[row].last, first + row, token_log_prob};
    if (token == options_.end || length_ >= options_.max_length) {
      finish(last, log_prob, length_);
      continue;
    }
    live_.push_back({log_prob, int(written_.size()), row});
    written_.push_back(last);
  }
  return true;
}

void BeamSearch::keep_mean_attention(int row) {
  const size_t keys = source_.length(), heads = options_.heads.size();
  const float* head = &chosen_attention_[row * heads * keys];
  std::vector<float>& mean = attention_.emplace_back(keys);
  for (size_t i = 0; i < heads; ++i, head += keys) {
    for (size_t key = 0; key < keys; ++key) mean[key] += head[key] / heads;
  }
}

// The log-probability under which an extension is not worth a row.
double BeamSearch::floor(int length) const {
  const double behind = extensions_.empty() ? 0.0 : extensions_[0].log_prob - options_.margin;
  if (to_beat_ == -INFINITY) return behind;
  return std::max({behind, to_beat_ * penalty(options_.max_length), to_beat_ * penalty(length) - options_.margin});
}

void BeamSearch::finish(Written last, double log_prob, int length) {
  const bool ended = last.token == options_.end;
  Hypothesis found{Ids(length), log_prob, log_prob / penalty(length), ended};
  if (options_.attention && (ended || !options_.heads.empty())) found.cross = attention(last, length);
  if (options_.token_log_probs) found.token_log_probs.resize(length);
  for (int i = length; i-- > 0;) {
    found.ids[i] = last.token;
    if (options_.token_log_probs) found.token_log_probs[i] = last.log_prob;
    if (i) last = written_[last.previous];
  }
  if (ended) found.ids.pop_back();
  const auto place = std::upper_bound(finished_.begin(), finished_.end(), found, [](auto& a, auto& b) {
    return std::tie(a.ended, a.score) > std::tie(b.ended, b.score);
  });
  finished_.insert(place, std::move(found));
  if (int(finished_.size()) >= options_.n_best) to_beat_ = finished_[options_.n_best - 1].score;
}

AttentionMap BeamSearch::attention(Written last, int length) const {
  const size_t keys = source_.length(), queries = length;
  AttentionMap map{{layers_, heads_, queries, keys}, std::vector<float>(layers_ * heads_ * queries * keys)};
  for (size_t query = queries; query-- > 0;) {
    for (size_t head = 0; head < layers_ * heads_; ++head) {
      std::copy_n(&attention_[last.row][head * keys], keys, &map.weights[(head * queries + query) * keys]);
    }
    if (query) last = written_[last.previous];
  }
  return map;
}

void BeamSearch::release() {
  attention_.clear();
  steering_.reset();
  source_ = Source();
  paths_.clear();
  longer_.clear();
}

std::vector<Hypothesis> BeamSearch::take_hypotheses() {
  finished_.resize(std::min<size_t>(options_.n_best, finished_.size()));
  return std::move(finished_);
}

}  // namespace dragoman
