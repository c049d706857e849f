// The threads and channels that a communicator has lent us. They are acquired on first need, since
// a device's notifies are few and shared, and go back only with the communicator.
#pragma once

#include <hccl/hccl_res.h>

#include <span>
#include <unordered_map>
#include <vector>

#include "backend_npu/kernel/program.hpp"
#include "core/topology/cluster.hpp"
#include "plait/link.hpp"

namespace plait::npu {

/// On the 950 the vendor's operators share our channels, and one that exists keeps its notifies. So
/// more than the vendor's three must be asked for before its first call. This opens a channel to
/// each peer with that many, and blocks until they ask too.
void open_ahead_of_vendor(HcclComm comm, Rank rank, int ranks, int notifies);

class Resources {
 public:
  /// Every channel gets `channel_signals` notifies, or as many as its kind can hold. That number
  /// cannot grow later.
  Resources(HcclComm comm, Rank rank, Cluster cluster, Engine engine, int channel_signals,
            int queue_pairs);

  int channel_signals() const { return channel_signals_; }

  std::uint64_t scratch() const { return scratch_; }
  Bytes scratch_bytes() const { return scratch_bytes_; }

  /// Blocks until each peer that is new to us asks for us too.
  std::vector<program::ChannelEntry> channels(std::span<const Rank> peers);
  /// A thread for each lane, with at least that many notifies. On the host, the caller's stream
  /// takes the place of the first.
  std::vector<program::ThreadEntry> threads(std::span<const std::uint32_t> notifies);

 private:
  HcclChannelDesc describe_channel(Rank peer) const;
  std::vector<ThreadHandle> acquire_threads(std::size_t count, std::uint32_t notifies) const;

  HcclComm comm_;
  Rank rank_;
  Cluster cluster_;
  CommEngine engine_;
  int channel_signals_;
  int queue_pairs_;
  std::uint64_t scratch_ = 0;
  Bytes scratch_bytes_ = 0;
  std::unordered_map<Rank, program::ChannelEntry> channels_;
  std::vector<program::ThreadEntry> threads_;
};

}  // namespace plait::npu
