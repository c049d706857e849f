// HCCL's mesh on one A2 server. Before each shot, which is a reduce-scatter or an all-gather, it
// runs a barrier: it forks a lane for every peer, exchanges signals and joins. Only then does it
// fork again to move the data, so a shot costs twice the signals of a plain mesh.
#include "core/stock/barrier_mesh.hpp"

#include "core/algorithms/alltoall.hpp"
#include "core/algorithms/composition.hpp"
#include "core/algorithms/mesh.hpp"
#include "core/algorithms/support.hpp"
#include "core/stock/vendor_policies.hpp"

namespace plait {
namespace {

void meet_all(LaneScope& scope, const Group& group) {
  Exchange step({.meet_when_empty = true});
  for (int distance = 1; distance < group.size(); ++distance) {
    step.fetch(group[group.me + distance], {}, {}).offer(group[group.me + distance], {});
  }
  scope.exchange_in_parallel(step);
}

class BarrierMesh final : public Mesh {
 public:
  void reduce_scatter(const Phase& phase, const Blocks& blocks) const override {
    meet_all(phase.scope, phase.group);
    Mesh::reduce_scatter(phase, blocks);
  }

  void all_gather(const Phase& phase, const Blocks& blocks) const override {
    meet_all(phase.scope, phase.group);
    Mesh::all_gather(phase, blocks);
  }
};

}  // namespace

Algorithm barrier_mesh() {
  static const BarrierMesh pattern;
  Algorithm algorithm = composed("hccl-barrier-mesh", "a mesh whose ranks meet before each shot",
                                 {.patterns = {&pattern}, .policy = hccl_policy});
  algorithm.obstacle = [usual = algorithm.obstacle](const Team& team, const Call& call) {
    if (!team.shape().all.link.reads) return std::optional<std::string>("it needs one mesh");
    return is_alltoall(call.op) ? direct_alltoall_obstacle(1, team, call) : usual(team, call);
  };
  algorithm.run = [usual = algorithm.run](Fabric& fabric, const Team& team, const Call& call) {
    if (!is_alltoall(call.op)) return usual(fabric, team, call);
    LaneScope scope(fabric, call.type, call.reduction);
    meet_all(scope, team.shape().all.group(fabric.rank()));
    run_direct_alltoall(1, hccl_policy, fabric, team, call);
  };
  return algorithm;
}

}  // namespace plait
