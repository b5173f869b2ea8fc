#include "search.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace dragoman {

BeamSearch::BeamSearch(const Model& model, Source source, SearchOptions options, std::optional<Steering> steering)
    : source_(std::move(source)),
      options_(std::move(options)),
      steering_(std::move(steering)),
      layers_(model.settings.decoder_layers),
      heads_(model.settings.heads),
      width_(model.settings.d_model),
      live_{{0.0, -1, 0}},
      paths_(1) {
  source_.check(model);
  check_tokens({options_.start}, model.decoder.embedding);
  check_tokens(options_.prefix, model.decoder.embedding);
  check_length(model, std::max(options_.max_length, 1));
  require(options_.beam >= 1 && options_.beam <= 1 << 20 && options_.n_best >= 1, "a beam is out of range");
}

bool BeamSearch::is_banned(int token) const {
  const int forced = int(options_.prefix.size());
  if (length_ < forced) return false;
  if (length_ == forced && token == options_.end) return true;
  return std::find(options_.banned.begin(), options_.banned.end(), token) != options_.banned.end();
}

void BeamSearch::add_rows(Batch& batch) {
  const Ids& banned = options_.banned;
  const int forced = int(options_.prefix.size());
  int wanted = options_.beam - int(finished_.size()) + int(banned.size());
  if (length_ == forced) wanted += std::count(banned.begin(), banned.end(), options_.end) == 0;
  first_row_ = batch.rows().size();
  const bool steered = steering_ && length_ >= forced, traced = options_.trace && length_ < forced;
  if (length_ < forced) wanted = traced;
  if (steered || traced) states_.resize(live_.size() * width_);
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
    const size_t keys = source_.tokens.size();
    row.memory.capture = {attention_.emplace_back(layers_ * heads_ * keys).data(), keys};
  }
  if (length_ < forced) {
    batch.rows().back().scored = &options_.prefix[length_];
    batch.rows().back().scored_count = 1;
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
      if (!is_banned(next->token)) extensions_.push_back({live_[r].log_prob + next->log_prob, r, next->token});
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
  for (const auto& [log_prob, row, token] : extensions_) {
    if (log_prob < least) break;
    if (token == options_.end) {
      finish(before_[row].last, log_prob, length_, true, first + row);
      continue;
    }
    written_.push_back({token, before_[row].last, first + row});
    const int last = int(written_.size()) - 1;
    if (length_ >= options_.max_length) finish(last, log_prob, length_, false, first + row);
    else live_.push_back({log_prob, last, row});
  }
  return true;
}

// The log-probability under which an extension is not worth a row.
double BeamSearch::floor(int length) const {
  const double behind = extensions_.empty() ? 0.0 : extensions_[0].log_prob - options_.margin;
  if (to_beat_ == -INFINITY) return behind;
  return std::max({behind, to_beat_ * penalty(options_.max_length), to_beat_ * penalty(length) - options_.margin});
}

void BeamSearch::finish(int last, double log_prob, int length, bool ended, int row) {
  Hypothesis found{Ids(length - ended), log_prob, log_prob / penalty(length), ended};
  if (options_.attention && ended) found.cross = attention(last, length, row);
  for (auto id = found.ids.rbegin(); last >= 0; last = written_[last].previous) *id++ = written_[last].token;
  const auto place = std::upper_bound(finished_.begin(), finished_.end(), found, [](auto& a, auto& b) {
    return std::tie(a.ended, a.score) > std::tie(b.ended, b.score);
  });
  finished_.insert(place, std::move(found));
  if (int(finished_.size()) >= options_.n_best) to_beat_ = finished_[options_.n_best - 1].score;
}

// Of the hypothesis whose end token `row` has written.
AttentionMap BeamSearch::attention(int last, int length, int row) const {
  const size_t keys = source_.tokens.size(), queries = length;
  AttentionMap map{{layers_, heads_, queries, keys}, std::vector<float>(layers_ * heads_ * queries * keys)};
  for (size_t query = queries; query-- > 0;) {
    for (size_t head = 0; head < layers_ * heads_; ++head) {
      std::copy_n(&attention_[row][head * keys], keys, &map.weights[(head * queries + query) * keys]);
    }
    if (last < 0) break;
    row = written_[last].row;
    last = written_[last].previous;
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
