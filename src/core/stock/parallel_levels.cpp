// One half of the data takes the mesh as its first level and NHR between servers as its second, and
// the other half takes them the other way round. The halves go from stage to stage together.
#include "core/stock/parallel_levels.hpp"

#include <array>
#include <optional>

#include "core/algorithms/composition.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/stock/vendor_policies.hpp"

namespace plait {
namespace {

Recipe recipe_of(const Team& team, bool wide) {
  return Composition{
      .patterns = {&patterns::mesh(), &patterns::nhr()}, .wide = wide, .policy = hccl_policy}
      .recipe(team, 1);
}

std::array<Layered, 2> halves_of(const Team& team, const Call& call, Rank rank) {
  const Bytes half = round_up(divide_up(data_of(call).longest(), 2), unit_of(team, call));
  const Blocks areas = buffers_in(all_scratch(team), 2, team, call);
  return {Layered(recipe_of(team, false), team, window_of(call, 0, half), rank, areas.at(0)),
          Layered(recipe_of(team, true), team, window_of(call, half, half), rank, areas.at(1))};
}

std::optional<std::string> parallel_obstacle(const Team& team, const Call& call) {
  const Grouping& islands = team.shape().islands;
  if (call.op == Op::barrier) return not_served(call);
  if (islands.count() == 1) return single_island();
  if (!islands.is_even()) return uneven_servers(call);
  if (islands.largest == 1) return "it needs several ranks on each server";
  if (auto obstacle = layered_obstacle(recipe_of(team, false), team, call)) return obstacle;
  if (std::ranges::all_of(halves_of(team, call, 0), &Layered::fits)) return std::nullopt;
  return scratch_too_small(team);
}

void run_parallel(Fabric& fabric, const Team& team, const Call& call) {
  using Round = Layered::Round;
  const std::array<Layered, 2> halves = halves_of(team, call, fabric.rank());
  LaneScope scope = main_scope(fabric, team, call, hccl_policy);
  // The second half is never the longer.
  for (int index = 0; index < halves[0].rounds(); ++index) {
    const Round mesh_first(halves[0], index);
    std::optional<Round> switch_first;
    if (index < halves[1].rounds()) switch_first.emplace(halves[1], index);
    for (const auto stage : {&Round::first, &Round::middle, &Round::last}) {
      scope.concurrently({[&](LaneScope& own) { (mesh_first.*stage)(own); },
                          [&](LaneScope& own) {
                            if (switch_first) (*switch_first.*stage)(own);
                          }});
    }
  }
}

}  // namespace

Algorithm parallel_levels() {
  return {.name = "hccl-parallel",
          .summary = "two halves that take the mesh and NHR in opposite orders",
          .obstacle = parallel_obstacle,
          .run = run_parallel,
          .uniform = true};
}

}  // namespace plait
