#include "partitioner.h"

#include <algorithm>

#include "buffer.h"

namespace dragoman {
namespace {

constexpr int kRowsWorthATeam = 20;
constexpr int kRowsAtOnce = 96;    // More overflow the second-level cache.
constexpr double kUnfair = 1.15;   // A team with this much more than its due would keep the others waiting.

int nearest(const Ids& cuts, double ideal) {
  const auto above = std::lower_bound(cuts.begin(), cuts.end() - 1, ideal);
  return above != cuts.begin() && ideal - above[-1] < *above - ideal ? above[-1] : *above;
}

Share hand_of(const Ids& cuts, int first, int last) {
  Share share{{first}};
  const int rounds = (last - first + kRowsAtOnce - 1) / kRowsAtOnce;
  for (int round = 1; round <= rounds; ++round) {
    const int border = nearest(cuts, first + double(last - first) * round / rounds);
    if (border > share.rounds.back()) share.rounds.push_back(border);
  }
  return share;
}

}  // namespace

int Share::most_rows() const {
  int most = 0;
  for (size_t i = 1; i < rounds.size(); ++i) most = std::max(most, rounds[i] - rounds[i - 1]);
  return most > 8 ? padded(most, 32) : most;
}

std::vector<Share> partition(const Ids& cuts, int threads) {
  const int rows = cuts.back();
  for (int teams = std::min(rows / kRowsWorthATeam, threads); teams > 1; --teams) {
    if (threads % teams) continue;
    const double due = double(rows) / teams;
    std::vector<Share> shares;
    for (int team = 1, first = 0; team <= teams; ++team) {
      const int last = team == teams ? rows : nearest(cuts, team * due);
      if (last == first || last - first > kUnfair * due) break;
      shares.push_back(hand_of(cuts, first, last));
      first = last;
    }
    if (int(shares.size()) == teams) return shares;
  }
  return {hand_of(cuts, 0, rows)};
}

}  // namespace dragoman
