// From a rank's Task to a DeviceTask, for the verifier and the simulator alike.
#pragma once

#include <cstdint>
#include <vector>

#include "core/fabric/call.hpp"
#include "core/fabric/device_task.hpp"

namespace plait::verify {

/// Where one rank of a communicator lives during one call.
struct Placement {
  /// Its rank in the cluster.
  Rank device = 0;
  Address input{};
  Address output{};
  Address scratch{};

  /// Lays input and output over one region of `overlay.size` bytes.
  void overlay(RegionId region, const Overlay& overlay) {
    input = {region, overlay.input};
    output = {region, overlay.output};
  }
};

/// The caller owns the regions, and one queue for each lane of each rank. Notifies and channels are
/// named here: alike in all calls of a communicator, and apart from those of any other.
class Lowering {
 public:
  static constexpr int most_ranks = 1 << 20;
  static constexpr int most_communicators = 1 << 15;

  /// One placement for each rank. Throws Unsupported beyond the limits above.
  Lowering(std::vector<Placement> ranks, DataType type, ReduceOp reduction, int communicator = 0);

  /// The task must have passed check_rules. Its channel is the direction from `rank` to the peer.
  DeviceTask operator()(Rank rank, const Task& task) const;

  const Placement& placement(Rank rank) const { return ranks_[rank]; }

 private:
  std::vector<Placement> ranks_;
  DataType type_;
  ReduceOp reduction_;
  std::uint64_t communicator_;
};

}  // namespace plait::verify
