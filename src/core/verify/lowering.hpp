// Turns a Task, which names slices and peers, into a DeviceTask, which names addresses and devices.
// The verifier and the simulator share this, so that what is proved is what is timed.
#pragma once

#include <cstdint>
#include <vector>

#include "core/fabric/call.hpp"
#include "core/fabric/device_task.hpp"

namespace plait::verify {

/// The device and the buffers of one rank of a communicator during one call.
struct Placement {
  /// Its rank in the cluster.
  Rank device = 0;
  Address input{};
  Address output{};
  Address scratch{};

  /// For an in-place call: puts input and output in one region of `overlay.size` bytes.
  void overlay(RegionId region, const Overlay& overlay) {
    input = {region, overlay.input};
    output = {region, overlay.output};
  }
};

/// The caller provides the regions, and one queue for each lane of each rank. This class gives
/// notifies and channels their ids, which are the same in all calls of a communicator and differ
/// from those of any other.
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
