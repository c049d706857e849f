#include "core/planner/fault_weights.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/algorithms/shape.hpp"

namespace plait {

// The weighted algorithm gives one share of the data to each position in an island. That share
// crosses the links and the NIC of the NPU at this position in every island, so the slowest of them
// sets its pace. The position's weight is therefore the lowest bandwidth_factor among them.
std::optional<Algorithm> weighted_for_faults(const Team& team) {
  constexpr int full_weight = 100;
  const Grouping& islands = team.shape().islands;
  std::vector<int> weights(islands.smallest, full_weight);
  const auto position_of = [&](Rank member) -> std::optional<int> {
    const auto found = std::ranges::find(team.members(), member);
    if (found == team.members().end()) return std::nullopt;
    return islands.position_of[found - team.members().begin()];
  };

  for (const Fault& fault : team.cluster().faults()) {
    // The other parts slow all positions alike.
    if (!fault.is_of_a_rank()) continue;
    const auto one = position_of(fault.rank);
    const auto other = fault.part == Fault::Part::link ? position_of(fault.peer) : one;
    if (!one || !other || (fault.part == Fault::Part::nic && islands.count() == 1)) continue;
    const int weight = static_cast<int>(std::ceil(full_weight * fault.bandwidth_factor));
    for (const int position : {*one, *other}) {
      if (position < islands.smallest) weights[position] = std::min(weights[position], weight);
    }
  }
  if (std::ranges::min(weights) == std::ranges::max(weights)) return std::nullopt;
  return algorithm_named(fmt::format("weighted:{}", fmt::join(weights, "/")));
}

}  // namespace plait
