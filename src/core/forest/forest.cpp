#include "core/forest/forest.hpp"

#include <fmt/core.h>

#include <memory>

#include "core/algorithms/realign.hpp"
#include "core/algorithms/support.hpp"
#include "core/fabric/call.hpp"
#include "core/fabric/timing_fabric.hpp"
#include "core/forest/round.hpp"

namespace plait::forest {
namespace {

std::optional<std::string> obstacle_to(const IndexedTable& indexed, const Team& team,
                                       const Call& call) {
  const TransferTable& table = indexed.table;
  if (tabled_op(call.op) != table.op) return not_served(call);
  if (team.size() != table.ranks) return fmt::format("it was made for {} ranks", table.ranks);
  if (has_root(call.op) && call.root != table.root) {
    return fmt::format("it was made for root {}", table.root);
  }
  const RoundLayout layout = layout_of(indexed, team, call);
  if (layout.window == 0 || layout.rounds > most_windows) return scratch_too_small(team);
  return too_many_channels(team, indexed.peers);
}

void run_table(const IndexedTable& indexed, Fabric& fabric, const Team& team, const Call& call) {
  if (team.size() == 1) {
    LaneScope scope(fabric, call.type, call.reduction);
    return copy_own_share(scope, call);
  }
  const RoundLayout layout = layout_of(indexed, team, call);
  if (reduces(call.op) && !layout.has_inbox) fabric.allow_unordered_reductions();
  if (auto* timing = dynamic_cast<TimingFabric*>(&fabric)) timing->mirror_signals();
  for (Bytes round = 0; round < layout.rounds; ++round) {
    enqueue_ticks(fabric, ticks_of_round(indexed, team, fabric.rank(), call, layout, round));
  }
}

}  // namespace

Algorithm algorithm_of(TransferTable table) {
  const auto indexed = std::make_shared<const IndexedTable>(std::move(table));
  return realigned(
      {std::string(algorithm_name), std::string(algorithm_summary),
       [indexed](const Team& team, const Call& call) { return obstacle_to(*indexed, team, call); },
       [indexed](Fabric& fabric, const Team& team, const Call& call) {
         run_table(*indexed, fabric, team, call);
       }});
}

}  // namespace plait::forest
