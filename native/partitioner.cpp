#include "partitioner.h"

#include <algorithm>
#include <numeric>

#include "buffer.h"

namespace dragoman {
namespace {

constexpr int kRowsWorthATeam = 20;
constexpr int kRowsAtOnce = 128;   // More overflow the second-level cache.
constexpr double kUnfair = 1.15;   // A team with this much more than its due would keep the others waiting.
constexpr double kLearningRate = 0.15;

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

std::vector<Share> Partitioner::partition(const Ids& cuts) const {
  const int rows = cuts.back(), threads = int(speeds_.size());
  const double total = std::accumulate(speeds_.begin(), speeds_.end(), 0.0);
  for (int teams = std::min(rows / kRowsWorthATeam, threads); teams > 1; --teams) {
    if (threads % teams) continue;
    std::vector<Share> shares;
    double dealt = 0;
    for (int team = 0, first = 0; team < teams; ++team) {
      const auto speeds = speeds_.begin() + team * (threads / teams);
      const double due = rows * std::accumulate(speeds, speeds + threads / teams, 0.0) / total;
      const int last = team + 1 == teams ? rows : nearest(cuts, dealt += due);
      if (last == first || last - first > kUnfair * due) break;
      shares.push_back(hand_of(cuts, first, last));
      first = last;
    }
    if (int(shares.size()) == teams) return shares;
  }
  return {hand_of(cuts, 0, rows)};
}

void Partitioner::learn(const std::vector<Share>& shares) {
  if (shares.size() == 1) return;
  const auto speed = [](const Share& share) { return share.rows() / (share.took.count() + 1e-9); };
  double mean = 0;
  for (const Share& share : shares) mean += speed(share) / shares.size();
  for (size_t thread = 0; thread < speeds_.size(); ++thread) {
    const double seen = speed(shares[thread * shares.size() / speeds_.size()]) / mean;
    speeds_[thread] += kLearningRate * (std::clamp(seen, 0.5, 2.0) - speeds_[thread]);
  }
}

}  // namespace dragoman
