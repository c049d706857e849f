// One part of the data of `grid`, and the stages that take its chunks across the axes.
#pragma once

#include <optional>
#include <vector>

#include "core/algorithms/axis_pipeline.hpp"
#include "core/fabric/view.hpp"
#include "plait/collective.hpp"

namespace plait {

/// A chunk has a *cell* for each rank: a window of its share, or in an AllReduce an equal piece. A
/// *hop* takes the chunk across one axis. Each hop of a reduce-scatter narrows the block of cells
/// that a rank works on, until only its own is left, and an all-gather takes the hops backwards.
///
/// The cells are ordered so that every block is contiguous. Data is named by its place among the
/// packed cells, wherever it lies at the time.
class GridPart {
 public:
  /// `order` lists the axes by hop. The team and the axes must outlive the part.
  GridPart(const Team& team, std::span<const Axis> axes, std::span<const int> order, Call call);
  // Its stages point to it.
  GridPart(const GridPart&) = delete;
  GridPart& operator=(const GridPart&) = delete;

  /// The length of all of one rank's cells.
  Bytes share() const;
  /// Cuts the part, and gives it the scratch from `offset` on. Returns the end of what it needs.
  Bytes lay_out(int chunks, Bytes offset);
  const std::vector<AxisStage>& stages() const { return stages_; }

 private:
  struct Chunk {
    Blocks cells;
    UserView in;
    UserView out;
    /// Its buffers in scratch.
    Bytes sums = 0;
    Bytes gathered = 0;
  };
  struct Hop {
    const Axis* axis = nullptr;
    /// The cells of each position's block, and the first cell of position 0.
    int cells = 0;
    int first = 0;
    /// Where its slots start in the buffer of sums, in cells.
    int slots = 0;
    /// Whether it adds onto the block where that lies. Otherwise the sum ends in its first slot.
    bool adds_in_place = false;
  };
  using Work = void (GridPart::*)(LaneScope&, const Chunk&, int hop, int distance) const;

  void add_stage(Work work, int hop, std::optional<AxisStage::Access> access = {});
  void plan_reduce_scatter();
  void plan_all_gather();
  const Chunk& chunk(int index);

  /// The block of the rank at that distance along the hop's axis.
  Slice block(const Chunk& chunk, int hop, int distance = 0) const;
  Slice slot(const Chunk& chunk, int hop, int index, Bytes length) const;
  /// Where a part of this rank's block lies once the hop has reduced it.
  Slice sum_after(const Chunk& chunk, int hop, Slice data) const;
  Rank peer(int hop, int distance) const { return hops_[hop].axis->peer_at(distance); }
  int last_hop() const { return static_cast<int>(hops_.size()) - 1; }

  void load_own_block(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;
  void add_to_peer(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;
  void write_to_slot(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;
  void fold_slots(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;
  void add_from_peer(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;
  void add_lanes(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;
  void deliver_sum(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;

  void stage_own_cell(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;
  void store_own_cell(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;
  void write_block(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;
  void store_received(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;
  void read_block(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;
  void store_own_block(LaneScope& scope, const Chunk& chunk, int hop, int distance) const;

  const Team& team_;
  std::span<const Axis> axes_;
  Call call_;
  std::vector<Hop> hops_;
  /// Whether ranks fetch their data. That spares copies, but a posted link is better at writes.
  bool reads_ = false;
  /// With symmetric memory, peers can reach the output, and it takes the place of these buffers.
  bool gathers_in_output_ = false;
  bool sums_in_output_ = false;
  /// The shares in the order of the cells.
  Blocks shares_;

  std::vector<AxisStage> stages_;
  int lag_ = 0;
  /// How long a buffer is, in cells, and how many chunks are under way in such buffers at most.
  struct Demand {
    int cells = 0;
    int chunks = 1;
  };
  Demand for_sums_;
  Demand for_gathering_;

  Bytes window_ = 0;
  Blocks sum_buffers_;
  Blocks gather_buffers_;
  /// The chunks that are under way, each at its index modulo their number.
  std::vector<std::optional<std::pair<int, Chunk>>> under_way_;
};

}  // namespace plait
