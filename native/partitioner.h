// Divides rows into rounds and among teams. It affects only speed: a row's result is the same wherever it runs.
#pragma once

#include "model.h"

namespace dragoman {

constexpr int kRowsAtOnce = 96;  // More overflow a thread's second-level cache.

// The borders of the rounds in which so many threads take the rows. `cuts` rises from 0 to the row count, and holds
// every border allowed.
Ids rounds_for(const Ids& cuts, int threads);

// With this many rows, a thread does better to read all the weights than to share each product with others, which
// sends the results from one core's cache to another's.
int rows_worth_a_team(const Model&);

// How many equal teams should each take some of the rows: from one of all the threads, to one for each thread.
int teams_for(const Model&, int rows, int threads);

}  // namespace dragoman
