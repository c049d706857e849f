// HCCL's AHC (asymmetric hierarchical concatenate), an AllReduce for groups of unequal size: the
// super-pods if there are several, and otherwise the islands. Each group reduce-scatters the data
// among all its ranks. Wherever any group cut it a segment begins, and each segment is all-reduced
// by its owners, one from each group. Then each group gathers.
//
// With G groups of m to M ranks it costs 2(ceil(log2 M) + ceil(log2 G)) * alpha
// + 2((M-1)/M + (G-1)/(G*m)) * n*beta.
#include "core/algorithms/ahc.hpp"

#include <set>

#include "core/algorithms/steps.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {
namespace {

const Grouping& ahc_groups(const Team& team) {
  const Team::Shape& shape = team.shape();
  const bool has_pods = team.cluster().product().servers_per_pod > 1 && shape.pods.count() > 1;
  return has_pods ? shape.pods : shape.islands;
}

Bytes ahc_window(const Team& team, const Call& call) {
  const Bytes room = Workspace::capacity(all_scratch(team).length, 1, team, call);
  return window_for(call.input.longest(), room, 1, team, call);
}

// All of a rank's segments advance together, since two of them may share a peer.
void reduce_across(const Phase& phase, const Grouping& groups, Slice data) {
  const Rank me = phase.scope.fabric().rank();
  const auto cut = [&](int ranks) { return phase.space.split(data, ranks, ranks); };
  const Slice mine = cut(phase.group.size()).at(phase.group.me);
  if (mine.length == 0) return;

  std::set<Bytes> ends{mine.end()};
  for (const Ranks& group : groups.groups) {
    const Bytes length = cut(group.size()).longest();
    for (Bytes end = data.offset + round_up(mine.offset - data.offset + 1, length);
         end < mine.end(); end += length) {
      ends.insert(end);
    }
  }

  const std::vector<GatherStep> steps = nhr_steps(groups.count(), groups.group_of[me]);
  for (const bool reduces : {reducing, !reducing}) {
    std::vector<Exchange> exchanges;
    for (Bytes begin = mine.offset; const Bytes end : ends) {
      std::vector<Rank> owners;
      owners.reserve(groups.count());
      for (const Ranks& group : groups.groups) {
        owners.push_back(
            group.at(static_cast<int>((begin - data.offset) / cut(group.size()).longest())));
      }
      const Slice segment = scratch_at(begin, end - begin);
      add_moves(exchanges, phase, Ranks(std::move(owners)), steps,
                phase.space.split(segment, groups.count(), groups.count()), reduces);
      begin = end;
    }
    run_steps(phase, exchanges, reduces);
  }
}

}  // namespace

std::optional<std::string> ahc_obstacle(const Team& team, const Call& call) {
  if (call.op != Op::allreduce) return not_served(call);
  if (ahc_groups(team).count() == 1) return single_island();
  if (ahc_window(team, call) == 0) return scratch_too_small(team);
  return std::nullopt;
}

void run_ahc(const SchedulePolicy& policy, Fabric& fabric, const Team& team, const Call& call) {
  const Grouping& groups = ahc_groups(team);
  const bool has_mesh = &groups == &team.shape().islands && team.cluster().product().mesh;
  const Pattern& within = has_mesh ? patterns::mesh() : patterns::nhr();
  const Bytes window = ahc_window(team, call);
  const Workspace space = Workspace::within(all_scratch(team), window, team, call);
  LaneScope scope = main_scope(fabric, team, call, policy);

  for (Bytes skip = 0; skip < call.input.longest(); skip += window) {
    const Blocks input = call.input.window(skip, window);
    const Slice data = space.work.window(0, input.total());
    const Phase phase{scope,
                      groups.group(fabric.rank()),
                      space,
                      UserView(input, data.offset),
                      UserView(call.output.window(skip, window), data.offset),
                      team.determinism() == Determinism::none,
                      policy};
    const int ranks = phase.group.size();
    const Blocks blocks = space.split(data, ranks, ranks);
    ranks > 1 ? within.reduce_scatter(phase.first_half(), blocks) : phase.load(data);
    reduce_across(phase, groups, data);
    ranks > 1 ? within.all_gather(phase.second_half(), blocks) : phase.store(data);
  }
}

}  // namespace plait
