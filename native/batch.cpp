#include "batch.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace dragoman {
namespace {

constexpr int kLongest = 1 << 14;

Capture capture(AttentionMap& map, size_t query) {
  const auto [layers, heads, queries, keys] = map.shape;
  return layers ? Capture{map.weights.data() + query * keys, queries * keys} : Capture{};
}

AttentionMap empty_map(size_t layers, size_t heads, size_t queries, size_t keys) {
  return {{layers, heads, queries, keys}, std::vector<float>(std::max<size_t>(layers * heads * queries * keys, 1))};
}

}  // namespace

void check_tokens(const Ids& tokens, const Table& embedding) {
  for (int token : tokens) {
    if (token >= 0 && token < embedding.rows) continue;
    throw std::invalid_argument("the token " + std::to_string(token) + " is outside the model's vocabulary of " +
                                std::to_string(embedding.rows));
  }
}

void check_length(const Model& model, size_t length, bool of_source) {
  const Settings& s = model.settings;
  require(!of_source || !s.mel_bins, "it reads audio, and not tokens");
  const int learned = of_source ? s.max_source_positions : s.max_positions;
  const size_t limit = s.positions == Positions::kLearned ? std::min(learned, kLongest) : kLongest;
  if (length >= 1 && length <= limit) return;
  throw std::invalid_argument("a sequence has " + std::to_string(length) + " tokens, and the model takes 1 to " +
                              std::to_string(limit));
}

void Source::check(const Model& model) const {
  if (audio) {
    require(audio->model == &model, "the audio was made ready for another engine");
    return require(0 <= first && first < last && last <= audio->positions, "a span is empty, or outside its audio");
  }
  check_length(model, tokens.size(), true);
  check_tokens(tokens, model.encoder.embedding);
}

void Scoring::check(const Model& model) const {
  check_length(model, source.size(), true);
  check_tokens(source, model.encoder.embedding);
  check_length(model, target.size() ? target.size() - 1 : 0);
  check_tokens(target, model.decoder.embedding);
}

Batch::Batch(const Resources& resources)
    : model_(resources.model),
      pool_(resources.pool),
      threads_(resources.threads),
      backoff_(resources.threads),
      sinusoids_(model_.settings),
      context_{model_, resources.kernels, sinusoids_, Strides(model_)},
      cache_(model_.settings.decoder_layers * model_.layer_bytes()),
      profiles_(resources.threads) {}

// Takes all rows through a stack. Rows between two neighbouring `cuts` depend on each other and stay together.
template <class Work>
void Batch::run(const Ids& cuts, const Work& work) {
  if (rows_.empty()) return;
  int furthest = 0;
  for (const TokenRow& row : rows_) furthest = std::max(furthest, row.position);
  sinusoids_.reach(furthest + 1);

  const Loan helpers(pool_, std::min(threads_, backoff_.limit()) - 1);
  const Team team = helpers.team();
  const Ids borders = rounds_for(cuts, team.size());
  backoff_.start(team);
  for (size_t i = 1; i < borders.size(); ++i) {
    Pass pass(context_, workspace_, profiles_.data(), team, &rows_[borders[i - 1]], borders[i] - borders[i - 1]);
    work(pass);
  }
  backoff_.stop(team);
}

void Batch::run_decoder(const Ids& cuts) {
  size_t size = 1;
  for (const TokenRow& row : rows_) size += row.wanted + size_t(row.scored_count);
  answers_.resize(size);
  Candidate* answer = answers_.data();
  for (TokenRow& row : rows_) row.answer = std::exchange(answer, answer + row.wanted + row.scored_count);
  run(cuts, [](Pass& pass) { pass.decode(); });
}

void Batch::allocate(Sequence& sequence) {
  sequence.places.resize(sequence.tokens.size());
  for (size_t i = 0; i < sequence.tokens.size(); ++i) sequence.path = cache_.extend(sequence.path);
  sequence.path.list(sequence.places.data(), int(sequence.tokens.size()));
}

void Batch::add_rows(const Sequence& sequence, bool causal) {
  const int length = int(sequence.tokens.size());
  const int window = model_.settings.window ? std::min(model_.settings.window, length) : length;
  for (int position = 0; position < length; ++position) {
    const int first = std::max(position - window, 0);
    const int last = causal ? position : std::min(position + window, length - 1);
    TokenRow& row = rows_.emplace_back();
    row.token = sequence.tokens[position];
    row.position = position;
    row.self = {&sequence.places[first], first, last - first + 1};
  }
}

// Unless that has been done. If another batch is doing it, this one waits.
void Batch::encode(Audio& audio) {
  const std::lock_guard lock(audio.encoding);
  if (audio.encoded) return;
  const bool quantised = model_.settings.quantised;
  const size_t stride = (quantised ? 1 : model_.settings.decoder_layers) * model_.layer_bytes() + kCacheLine;
  const size_t bytes = stride * audio.positions;
  char* nodes = quantised ? audio_nodes_.reserve(bytes) : reinterpret_cast<char*>(audio.memory.reserve(bytes / 4));
  Sequence sequence{Ids(audio.positions), {}, {}};
  for (size_t at = 0; at < bytes; at += stride) sequence.places.push_back(nodes + at);
  rows_.clear();
  add_rows(sequence, false);
  run({0, audio.positions}, [&](Pass& pass) { pass.encode(audio); });
  if (!quantised) audio.places = std::move(sequence.places);
  audio.features = std::vector<float>();
  audio.encoded = true;
}

void Batch::encode(const std::vector<Source*>& sources) {
  for (Source* source : sources) {
    if (source->audio) encode(*source->audio);
  }
  rows_.clear();
  Ids cuts = {0};
  for (Source* source : sources) {
    if (source->audio) continue;
    allocate(*source);
    if (const auto* lexicon = std::get_if<Lexicon>(source->shortlister)) {
      source->allowed = Allowed(model_, *lexicon, source->tokens);
    }
    add_rows(*source, false);
    cuts.push_back(int(rows_.size()));
  }
  run(cuts, [](Pass& pass) { pass.encode(); });
}

void Batch::start_step() {
  rows_.clear();
  places_.clear();
}

Cache::Path Batch::add_row(const Source& source, const Cache::Path& parent, int token, int wanted) {
  const Settings& s = model_.settings;
  Cache::Path path = cache_.extend(parent);
  const int length = path.length(), window = s.ssru ? 1 : s.window;
  const int seen = window && window < length ? window + 1 : length;
  places_.resize(places_.size() + seen);
  path.list(&*(places_.end() - seen), seen);
  TokenRow& row = rows_.emplace_back();
  row.token = token;
  row.position = length - 1;
  row.self = {nullptr, length - seen, seen};  // The places may yet move.
  const Audio* audio = source.audio.get();
  if (!audio) row.memory = {source.places.data(), 0, int(source.places.size())};
  else if (s.quantised) row.memory = {nullptr, source.first, source.last - source.first, {}, audio};
  else row.memory = {&audio->places[source.first], source.first, source.last - source.first};
  row.wanted = std::min(wanted, s.vocab_size);
  row.screen = std::get_if<Screen>(source.shortlister);
  if (!source.allowed.tokens.empty()) row.allowed = &source.allowed;
  if (!s.source_vocab_size) row.source = source.tokens.data();
  return path;
}

void Batch::finish_step() {
  char** place = places_.data();
  for (TokenRow& row : rows_) row.self.places = std::exchange(place, place + row.self.count);
  Ids cuts(rows_.size() + 1);
  std::iota(cuts.begin(), cuts.end(), 0);
  run_decoder(cuts);
}

void Batch::score(const std::vector<Scoring*>& scorings) {
  const Settings& s = model_.settings;
  std::deque<Sequence> sources, targets;
  rows_.clear();
  Ids cuts = {0};
  for (Scoring* scoring : scorings) {
    const size_t keys = scoring->source.size(), queries = scoring->target.size() - 1;
    allocate(sources.emplace_back(Sequence{scoring->source, {}, {}}));
    allocate(targets.emplace_back(Sequence{Ids(scoring->target.begin(), scoring->target.end() - 1), {}, {}}));
    add_rows(sources.back(), false);
    if (scoring->attention) {
      scoring->maps.push_back(empty_map(s.encoder_layers, s.heads, keys, keys));
      scoring->maps.push_back(empty_map(s.ssru ? 0 : s.decoder_layers, s.heads, queries, queries));
      scoring->maps.push_back(empty_map(s.decoder_layers, s.heads, queries, keys));
      for (size_t r = 0; r < keys; ++r) rows_[cuts.back() + r].self.capture = capture(scoring->maps[0], r);
    }
    cuts.push_back(int(rows_.size()));
  }
  run(cuts, [](Pass& pass) { pass.encode(); });

  rows_.clear();
  cuts = {0};
  for (size_t i = 0; i < scorings.size(); ++i) {
    add_rows(targets[i], true);
    for (size_t r = 0; r < targets[i].tokens.size(); ++r) {
      TokenRow& row = rows_[cuts.back() + r];
      row.memory = {sources[i].places.data(), 0, int(sources[i].places.size())};
      row.scored = &scorings[i]->target[r + 1];
      row.scored_count = 1;
      if (!scorings[i]->attention) continue;
      row.self.capture = capture(scorings[i]->maps[1], r);
      row.memory.capture = capture(scorings[i]->maps[2], r);
    }
    cuts.push_back(int(rows_.size()));
  }
  run_decoder(cuts);

  for (size_t i = 0; i < scorings.size(); ++i) {
    const auto first = rows_.begin() + cuts[i], last = rows_.begin() + cuts[i + 1];
    if (!std::all_of(first, last, std::mem_fn(&TokenRow::finite))) continue;
    for (auto row = first; row != last; ++row) scorings[i]->log_probs.push_back(row->answer->log_prob);
  }
}

void Batch::take_profile(Profile& sum) {
  for (Profile& profile : profiles_) {
    for (int stage = 0; stage < Profile::kStages; ++stage) {
      sum.seconds[stage] += profile.seconds[stage];
      sum.multiply_adds[stage] += profile.multiply_adds[stage];
    }
    profile = Profile();
    profile.on = true;
  }
}

}  // namespace dragoman
