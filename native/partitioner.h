// Divides rows among threads. It affects only speed: a row's result is the same wherever it runs.
//
// Many rows go to teams of one, which never wait for each other. A few rows go to one team of all the
// threads, so that each streams only its share of the weights.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace dragoman {

using Ids = std::vector<int32_t>;

// One team's rows.
struct Share {
  Ids rounds;  // The borders of the batches in which it takes them.
  std::chrono::duration<double> took{};

  int rows() const { return rounds.back() - rounds.front(); }
  // Room for the largest batch, in steps that keep reallocation rare.
  int most_rows() const;
};

class Partitioner {
 public:
  explicit Partitioner(int threads) : speeds_(threads, 1.0) {}

  // One share for each of some equal teams. `cuts` rises from 0 to the row count, and holds every border allowed.
  std::vector<Share> partition(const Ids& cuts) const;

  // Cores differ in speed, by design or through their neighbours, so slower teams get fewer rows next time.
  void learn(const std::vector<Share>&);

 private:
  std::vector<double> speeds_;  // By thread, around 1.
};

}  // namespace dragoman
