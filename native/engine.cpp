#include "engine.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace dragoman {
namespace {

void require(bool condition, const char* problem) {
  if (!condition) throw std::invalid_argument(problem);
}

int checked_threads(int threads) {
  require(threads >= 1 && threads <= 1024, "the thread count is out of range");
  return threads;
}

}  // namespace

Engine::Engine(const Settings& settings, const Tensors& tensors, const Kernels& kernels, int threads)
    : model_(settings, tensors),
      sinusoids_(settings),
      context_{model_, kernels, sinusoids_, Strides(model_)},
      cache_(settings.decoder_layers * model_.layer_bytes()),
      workspaces_(checked_threads(threads)),
      scratches_(threads),
      encoder_partitioner_(threads),
      decoder_partitioner_(threads),
      pool_(threads) {}

// Runs `work` over all rows. Rows between two neighbouring `cuts` depend on each other and stay together.
template <class Work>
void Engine::partition(Partitioner& partitioner, const Ids& cuts, const Work& work) {
  if (rows_.empty()) return;
  int longest = 0, furthest = 0;
  for (const Row& row : rows_) {
    longest = std::max({longest, row.self.count, row.memory.count});
    furthest = std::max(furthest, row.position);
  }
  sinusoids_.reach(furthest + 1);

  std::vector<Share> shares = partitioner.partition(cuts);
  const int members = pool_.size() / int(shares.size());
  for (int thread = 0; thread < pool_.size(); ++thread) {
    const int rows = shares[thread / members].most_rows();
    context_.reserve(workspaces_[thread / members], rows);
    context_.reserve(scratches_[thread], rows, longest);
  }
  const auto start = std::chrono::steady_clock::now();
  pool_.run([&](int thread) {
    const int team = thread / members, member = thread % members;
    Pass pass(context_, workspaces_[team], scratches_[thread], member, members);
    const Ids& rounds = shares[team].rounds;
    for (size_t i = 1; i < rounds.size(); ++i) work(pass, &rows_[rounds[i - 1]], rounds[i] - rounds[i - 1]);
    if (member == 0) shares[team].took = std::chrono::steady_clock::now() - start;
  });
  partitioner.learn(shares);
}

void Engine::check_tokens(const Ids& tokens, const Table& embedding) const {
  for (int token : tokens) {
    if (token >= 0 && token < embedding.rows) continue;
    throw std::invalid_argument("the token " + std::to_string(token) + " is outside the model's vocabulary of " +
                                std::to_string(embedding.rows));
  }
}

void Engine::check_length(size_t length) const {
  const Settings& s = model_.settings;
  const size_t limit = s.positions == Positions::kLearned ? std::min(s.max_positions, kLongest) : kLongest;
  if (length >= 1 && length <= limit) return;
  throw std::invalid_argument("a sequence has " + std::to_string(length) + " tokens, and the model takes 1 to " +
                              std::to_string(limit));
}

const Engine::Sequence& Engine::source_in(int slot) const {
  require(slot >= 0 && size_t(slot) < slots_.size() && !slots_[slot].tokens.empty(), "a slot is not in use");
  return slots_[slot];
}

Engine::Sequence Engine::allocate(const Ids& tokens, const Table& embedding) {
  check_length(tokens.size());
  check_tokens(tokens, embedding);
  Sequence sequence{tokens, {}, std::vector<char*>(tokens.size())};
  for (size_t i = 0; i < tokens.size(); ++i) sequence.path = cache_.extend(sequence.path);
  sequence.path.list(sequence.places.data(), int(tokens.size()));
  return sequence;
}

void Engine::add_rows(const Sequence& sequence, bool causal) {
  const int length = int(sequence.tokens.size());
  const int window = model_.settings.window ? std::min(model_.settings.window, length) : length;
  for (int position = 0; position < length; ++position) {
    const int first = std::max(position - window, 0);
    const int last = causal ? position : std::min(position + window, length - 1);
    Row& row = rows_.emplace_back();
    row.token = sequence.tokens[position];
    row.position = position;
    row.self = {&sequence.places[first], first, last - first + 1};
  }
}

int Engine::add_screen(const Tensors& tensors) {
  screens_.push_back(read_screen(model_, tensors));
  return int(screens_.size()) - 1;
}

Ids Engine::encode(const std::vector<Ids>& sources, const Ids& screens) {
  require(screens.size() == sources.size(), "the sources and their screens differ in number");
  std::vector<Sequence> sequences;
  for (size_t i = 0; i < sources.size(); ++i) {
    require(screens[i] >= -1 && screens[i] < int(screens_.size()), "a screen does not exist");
    sequences.push_back(allocate(sources[i], model_.encoder.embedding));
    if (screens[i] >= 0) sequences.back().screen = &screens_[screens[i]];
  }
  rows_.clear();
  Ids cuts = {0};
  for (const Sequence& sequence : sequences) {
    add_rows(sequence, false);
    cuts.push_back(int(rows_.size()));
  }
  partition(encoder_partitioner_, cuts, [](Pass& pass, Row* rows, int count) { pass.encode(rows, count); });

  Ids slots;
  size_t slot = 0;
  for (Sequence& sequence : sequences) {
    while (slot < slots_.size() && !slots_[slot].tokens.empty()) ++slot;
    if (slot == slots_.size()) slots_.emplace_back();
    slots_[slot] = std::move(sequence);
    slots.push_back(int(slot));
  }
  return slots;
}

void Engine::release(int slot) {
  source_in(slot);
  slots_[slot] = Sequence();
}

void Engine::check_step(const Step& step) const {
  const size_t count = step.tokens.size();
  require(step.slots.size() == count && step.parents.size() == count && step.counts.size() == count,
          "the lists of a step differ in length");
  check_tokens(step.tokens, model_.decoder.embedding);
  for (size_t r = 0; r < count; ++r) {
    const int parent = step.parents[r];
    source_in(step.slots[r]);
    require(parent >= -1 && parent < int(live_.size()), "a parent is not a row of the previous step");
    require(step.counts[r] >= 0, "a count is negative");
    if (parent >= 0) check_length(live_[parent].length() + 1);
  }
  for (const auto& [row, tokens] : step.scored) {
    require(row >= 0 && size_t(row) < count, "tokens are to be scored for a row that does not exist");
    check_tokens(tokens, model_.decoder.embedding);
  }
}

const std::vector<Row>& Engine::step(const Step& step) {
  check_step(step);
  const Settings& s = model_.settings;
  const int count = int(step.tokens.size());
  const int window = s.ssru ? 1 : s.window;
  const auto visible = [&](int length) { return window && window < length ? window + 1 : length; };
  std::vector<Cache::Path> paths;
  paths.reserve(count);
  size_t places = 0;
  for (int parent : step.parents) {
    paths.push_back(parent < 0 ? cache_.extend({}) : cache_.extend(live_[parent]));
    places += visible(paths.back().length());
  }
  places_.resize(places);
  rows_.assign(count, Row());
  live_ = std::move(paths);

  char** place = places_.data();
  for (int r = 0; r < count; ++r) {
    const Sequence& source = slots_[step.slots[r]];
    const int length = live_[r].length(), seen = visible(length);
    live_[r].list(place, seen);
    Row& row = rows_[r];
    row.token = step.tokens[r];
    row.position = length - 1;
    row.self = {place, length - seen, seen};
    row.memory = {source.places.data(), 0, int(source.places.size())};
    row.wanted = std::min(step.counts[r], s.vocab_size);
    row.screen = source.screen;
    if (!s.source_vocab_size) row.source = source.tokens.data();
    if (step.states) row.state = step.states + size_t(r) * s.d_model;
    place += seen;
  }
  for (const auto& [r, tokens] : step.scored) {
    rows_[r].scored = tokens.data();
    rows_[r].scored_count = int(tokens.size());
  }
  Ids cuts(count + 1);
  std::iota(cuts.begin(), cuts.end(), 0);
  run_decoder(cuts);
  return rows_;
}

void Engine::run_decoder(const Ids& cuts) {
  size_t size = 0;
  for (const Row& row : rows_) size += row.wanted + size_t(row.scored_count);
  answers_.resize(size);
  Candidate* answer = answers_.data();
  for (Row& row : rows_) row.answer = std::exchange(answer, answer + row.wanted + row.scored_count);
  partition(decoder_partitioner_, cuts, [](Pass& pass, Row* rows, int count) { pass.decode(rows, count); });
  for (const Row& row : rows_) require(row.answered >= 0, "the model's scores are not finite");
}

std::vector<float> Engine::force(const Ids& source, const Ids& target, const AttentionMaps& maps) {
  check_length(target.size() ? target.size() - 1 : 0);
  check_tokens(target, model_.decoder.embedding);
  const Sequence encoded = allocate(source, model_.encoder.embedding);
  const Sequence decoded = allocate(Ids(target.begin(), target.end() - 1), model_.decoder.embedding);
  const int keys = int(source.size()), queries = int(decoded.tokens.size());
  const auto capture = [](float* map, size_t row, size_t rows, size_t columns) {
    return map ? Capture{map + row * columns, rows * columns} : Capture{};
  };

  rows_.clear();
  add_rows(encoded, false);
  for (int r = 0; r < keys; ++r) rows_[r].self.capture = capture(maps.encoder, r, keys, keys);
  partition(encoder_partitioner_, {0, keys}, [](Pass& pass, Row* rows, int count) { pass.encode(rows, count); });

  rows_.clear();
  add_rows(decoded, true);
  for (int r = 0; r < queries; ++r) {
    Row& row = rows_[r];
    row.memory = {encoded.places.data(), 0, keys};
    row.self.capture = capture(maps.decoder, r, queries, queries);
    row.memory.capture = capture(maps.cross, r, queries, keys);
    row.scored = &target[r + 1];
    row.scored_count = 1;
  }
  run_decoder({0, queries});
  std::vector<float> log_probs;
  for (const Row& row : rows_) log_probs.push_back(row.answer->log_prob);
  return log_probs;
}

Profile Engine::take_profile() {
  Profile sum;
  for (Scratch& scratch : scratches_) {
    for (int stage = 0; stage < Profile::kStages; ++stage) {
      sum.seconds[stage] += scratch.profile.seconds[stage];
      sum.multiply_adds[stage] += scratch.profile.multiply_adds[stage];
    }
    scratch.profile = Profile();
    scratch.profile.on = true;
  }
  return sum;
}

}  // namespace dragoman
