// Divides rows among threads. It affects only speed: a row's result is the same wherever it runs.
//
// Many rows go to teams of one, which never wait for each other. A few rows go to one team of all the
// threads, so that each streams only its share of the weights.
#pragma once

#include <vector>

#include "model.h"

namespace dragoman {

// One team's rows.
struct Share {
  Ids rounds;  // The borders of the batches in which it takes them.

  // Room for the largest batch, in steps that keep reallocation rare.
  int most_rows() const;
};

// One share for each of some equal teams. `cuts` rises from 0 to the row count, and holds every border allowed.
std::vector<Share> partition(const Ids& cuts, int threads);

}  // namespace dragoman
