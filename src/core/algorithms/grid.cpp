// Grid. The ranks of a super-pod have an axis for each kind of link: the dies of a card, the cards
// or NPUs of a server, and the servers. A reduce-scatter crosses one axis after another, each as a
// mesh, and an all-gather crosses them backwards. Chunks keep all axes busy at once, and the copies
// and reductions run beside them.
//
// The axis that is crossed first carries the most. Where that would leave the switch ports idle, as
// on the 950, a part of the data crosses that axis last. A reduce-scatter then costs about
// (p-1)/p * n*beta, for the beta of a rank's direct links and its ports together.
#include "core/algorithms/grid.hpp"

#include <algorithm>
#include <list>
#include <numeric>

#include "core/algorithms/grid_part.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait {
namespace {

class Grid {
 public:
  Grid(const Team& team, const Call& call, Rank rank, int chunks) : axes_(axes_of(team, rank)) {
    const Bytes length = data_of(call).longest();
    // An AllReduce is cut so that its parts still divide evenly among the ranks.
    const Bytes unit = unit_of(team, call) * (has_shares(call.op) ? 1 : team.size());
    const Bytes rotated =
        round_down(static_cast<Bytes>(rotated_fraction(axes_) * static_cast<double>(length)), unit);
    std::vector<int> order(axes_.size());
    std::iota(order.begin(), order.end(), 0);
    parts_.emplace_back(team, axes_, order, window_of(call, rotated, length));
    std::ranges::rotate(order, order.begin() + 1);
    if (rotated > 0) parts_.emplace_back(team, axes_, order, window_of(call, 0, rotated));
    fit(chunks, all_scratch(team).length, size_of(call.type));
  }

  bool fits() const { return chunks_ > 0; }
  int channels() const {
    int peers = 0;
    for (const Axis& axis : axes_) peers += axis.size() - 1;
    return peers;
  }

  void run(LaneScope& scope) const {
    std::vector<AxisStage> stages;
    for (const GridPart& part : parts_) {
      stages.insert(stages.end(), part.stages().begin(), part.stages().end());
    }
    run_axis_pipeline(scope, axes_, stages, chunks_);
  }

 private:
  // Cuts ever more chunks until the buffers fit, or a cell is a single element.
  void fit(Bytes chunks, Bytes scratch, Bytes element) {
    Bytes most = 1;
    for (const GridPart& part : parts_) most = std::max(most, part.share() / element);
    most = std::min(most, most_windows);
    while (true) {
      chunks = std::min(chunks, most);
      Bytes needed = 0;
      for (GridPart& part : parts_) needed = part.lay_out(static_cast<int>(chunks), needed);
      if (needed <= scratch) return void(chunks_ = static_cast<int>(chunks));
      if (chunks == most) return;
      chunks += std::max<Bytes>(1, chunks / 16);
    }
  }

  std::vector<Axis> axes_;
  std::list<GridPart> parts_;
  int chunks_ = 0;
};

std::optional<std::string> grid_obstacle(int chunks, const Team& team, const Call& call) {
  if (has_root(call.op) || (call.op != Op::allreduce && !has_shares(call.op))) {
    return not_served(call);
  }
  if (auto obstacle = grid_shape_obstacle(team)) return obstacle;
  const Grid plan(team, call, 0, chunks);
  if (!plan.fits()) return scratch_too_small(team);
  return too_many_channels(team, plan.channels());
}

void run_grid(int chunks, Fabric& fabric, const Team& team, const Call& call) {
  LaneScope scope = main_scope(fabric, team, call, plait_policy);
  Grid(team, call, fabric.rank(), chunks).run(scope);
}

}  // namespace

Algorithm grid(int chunks) {
  return {.name = "grid",
          .summary = "a mesh along each kind of link of a super-pod, all at once",
          .obstacle = std::bind_front(grid_obstacle, chunks),
          .run = std::bind_front(run_grid, chunks),
          .in_chunks = grid,
          .uniform = true};
}

}  // namespace plait
