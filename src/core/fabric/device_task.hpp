// The one form of task that a device runs. Schedules and the vendor's primitives are both lowered
// to it, so that one executor and one race checker serve both.
#pragma once

#include <cstdint>

#include "core/fabric/schedule.hpp"

namespace plait {

/// An allocation on some device.
enum class RegionId : std::uint32_t {};
/// An ordered queue of tasks on some device: a lane, a stream or one of the vendor's threads.
enum class QueueId : std::uint32_t {};
/// A binary flag. The code that makes the tasks picks the values, and any value names a flag.
enum class NotifyId : std::uint64_t {};
/// One direction of a channel, picked like a NotifyId. Posted tasks on it arrive in order.
enum class ChannelId : std::uint64_t {};

struct Address {
  RegionId region{};
  Bytes offset = 0;

  bool operator==(const Address&) const = default;
};

struct DeviceTask {
  Verb verb = Verb::copy;
  DataType type = DataType::fp32;
  ReduceOp reduction = ReduceOp::sum;
  /// The device at the other end, as a rank of the cluster, or no_peer.
  Rank peer = no_peer;
  /// Set when there is a peer.
  ChannelId channel{};
  NotifyId notify{};
  Address to{};
  Address from{};
  Bytes length = 0;
};

}  // namespace plait
