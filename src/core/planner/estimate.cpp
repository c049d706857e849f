#include "core/planner/estimate.hpp"

#include <algorithm>
#include <set>

#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/planner/analytic_timer.hpp"
#include "core/planner/scaled_sample.hpp"
#include "core/topology/network/switch_fabric.hpp"

namespace plait {
namespace {

// Adds the ranks with the most data. In an alltoall these are the largest sender and receiver.
void add_busiest(std::set<Rank>& ranks, const Collective& collective, int size) {
  const auto most = [](const std::vector<Count>& counts) {
    return static_cast<Rank>(std::ranges::max_element(counts) - counts.begin());
  };
  if (!is_alltoall(collective.op)) return void(ranks.insert(most(collective.counts)));
  std::vector<Count> sent(size);
  std::vector<Count> received(size);
  for (std::size_t cell = 0; cell < collective.counts.size(); ++cell) {
    sent[cell / size] += collective.counts[cell];
    received[cell % size] += collective.counts[cell];
  }
  ranks.insert({most(sent), most(received)});
}

// One rank for each kind of work that algorithms commonly hand out, so that the slowest of them is
// likely to be the slowest of all.
std::set<Rank> typical_ranks(const Team& team, const Collective& collective) {
  const Grouping& islands = team.shape().islands;
  const auto [smallest, largest] = std::ranges::minmax_element(islands.groups, {}, &Ranks::size);
  std::set<Rank> ranks{0, smallest->at(0)};
  if (!islands.is_even()) ranks.insert(largest->at(0));
  if (has_root(collective.op)) {
    // The root, another rank of its island, which may relay for it, and a rank of another island.
    const Group home = islands.group(collective.root);
    const Ranks& away = islands.groups[(islands.group_of[collective.root] + 1) % islands.count()];
    ranks.insert({collective.root, home[home.me == 0 ? 1 : 0].at(0), away.at(0)});
  }
  if (const Network& network = team.cluster().product().network; !network.other_nics.empty()) {
    const auto slowest = std::ranges::min_element(team.members(), {}, [&](Rank member) {
      return network.nic_of(team.cluster().place(member).server).bandwidth;
    });
    ranks.insert(static_cast<Rank>(slowest - team.members().begin()));
  }
  if (!collective.counts.empty()) add_busiest(ranks, collective, team.size());
  return ranks;
}

std::vector<int> uplink_sharers_of(const Team& team, Rank rank) {
  std::vector<int> sharers;
  const auto count_by = [&](const auto& unit_of) {
    sharers.push_back(static_cast<int>(
        std::ranges::count(team.members(), unit_of(team.members()[rank]), unit_of)));
  };
  const SwitchFabric& switches = team.cluster().switch_fabric();
  for (int tier = 0; tier < switches.top(); ++tier) {
    count_by([&](Rank member) { return switches.subtree_of(member, tier); });
  }
  count_by([&](Rank member) { return team.cluster().place(member).pod_switch; });
  return sharers;
}

}  // namespace

Collective common_collective(const Call& call, int ranks) {
  const Bytes element = size_of(call.type);
  Collective collective{call.op, 0, call.type, call.reduction, has_root(call.op) ? call.root : 0};
  if (call.op == Op::alltoallv) {
    collective.op = Op::alltoall;
    collective.count = divide_up(typical_alltoallv / ranks, element);
  } else if (call.op == Op::alltoallvc) {
    for (const Bytes length : *call.matrix) collective.counts.push_back(length / element);
  } else if (takes_counts(call.op)) {
    for (Rank rank = 0; rank < ranks; ++rank) {
      collective.counts.push_back(data_of(call).at(rank).length / element);
    }
  } else {
    collective.count = data_of(call).longest() / element;
  }
  return collective;
}

Estimator::Estimator(Team team, const Call& call) : team_(std::move(team)), op_(call.op) {
  // A point-to-point call has only one algorithm, so there is nothing to estimate.
  if (is_point_to_point(call.op)) return;
  const auto [collective, scale] = scaled_sample_of(common_collective(call, team_.size()), team_);
  scale_ = scale;
  const Calls calls(collective, team_.size());
  for (const Rank rank : typical_ranks(team_, collective)) {
    typical_ranks_.push_back({rank, calls(rank), uplink_sharers_of(team_, rank)});
  }
}

Estimator Estimator::uncrowded() const {
  Estimator alone = *this;
  for (TypicalRank& typical : alone.typical_ranks_) std::ranges::fill(typical.uplink_sharers, 1);
  return alone;
}

Seconds Estimator::time(const Algorithm& algorithm, Engine engine, Seconds limit) const {
  Seconds longest = 0;
  for (const TypicalRank& typical : typical_ranks_) {
    if (algorithm.obstacle(team_, typical.call)) return no_limit;
    AnalyticTimer timer(team_, typical.rank, typical.call, typical.uplink_sharers, engine,
                        limit / scale_);
    try {
      algorithm.run(timer, team_, typical.call);
    } catch (const AnalyticTimer::OverLimit&) {
      return no_limit;
    }
    longest = std::max(longest, timer.elapsed());
  }
  return longest * scale_;
}

}  // namespace plait
