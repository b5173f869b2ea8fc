#include "partitioner.h"

#include <algorithm>

namespace dragoman {
namespace {

int nearest(const Ids& cuts, double ideal) {
  const auto above = std::lower_bound(cuts.begin(), cuts.end() - 1, ideal);
  return above != cuts.begin() && ideal - above[-1] < *above - ideal ? above[-1] : *above;
}

}  // namespace

Ids rounds_for(const Ids& cuts, int threads) {
  const int rows = cuts.back(), rounds = (rows - 1) / (kRowsAtOnce * threads) + 1;
  Ids borders = {0};
  for (int round = 1; round <= rounds; ++round) {
    const int border = nearest(cuts, double(rows) * round / rounds);
    if (border > borders.back()) borders.push_back(border);
  }
  return borders;
}

// The larger the decoder, the further from the core its weights lie. Firefox's tiny models get 2, and t5-small 8.
int rows_worth_a_team(const Model& model) {
  const int64_t size = int64_t(model.settings.decoder_layers) * model.width * model.width;
  return int(std::clamp<int64_t>(size / (128 << 10), 2, 8));
}

int teams_for(const Model& model, int rows, int threads) {
  int teams = std::clamp(rows / rows_worth_a_team(model), 1, threads);
  while (threads % teams) --teams;
  return teams;
}

}  // namespace dragoman
