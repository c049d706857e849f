// What the hardware offers an algorithm: the link to each peer, and the budgets of a rank.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "plait/types.hpp"

namespace plait {

enum class LinkKind : std::uint8_t { sio, hccs, ub, pcie, roce };

std::string_view name(LinkKind kind);

/// Which reductions a link performs in flight. Each value includes those before it.
enum class InFlight : std::uint8_t {
  none,
  basic,          ///< Sum, max and min of int8, int16, int32, fp16, fp32 and bf16.
  with_unsigned,  ///< And of uint8, uint16 and uint32.
  all,
};

/// The channel between two ranks. Both ends see the same.
struct Link {
  LinkKind kind = LinkKind::hccs;
  /// What one transfer achieves on an idle, healthy cluster.
  BytesPerSecond bandwidth = 0;
  /// One way.
  Seconds latency = 0;
  bool reads = true;
  /// A write only rings a doorbell. Its lane goes on, later signals to that peer arrive after the
  /// data, and the source must stay unchanged until the peer has answered one of them.
  bool posted = false;
  /// The local operand must lie in this rank's scratch.
  bool scratch_only = false;
  InFlight in_flight = InFlight::basic;
  /// The call's buffers are symmetric memory, so in an AllReduce or AllGather a remote operand may
  /// also lie in the peer's output.
  bool symmetric = false;

  bool reduces(DataType type, ReduceOp reduction) const;
};

/// Signals on each channel, and on each lane.
inline constexpr int signals_per_channel = 64;
/// A scratch size that no call reaches, and that leaves room to add offsets.
inline constexpr Bytes unlimited_scratch = Bytes{1} << 60;

struct Limits {
  Bytes scratch = unlimited_scratch;
  int lanes = 32;
  /// Signals on the whole device. Every channel reserves as many as the busiest one uses, so this
  /// is also the budget for channels.
  int signals = std::numeric_limits<int>::max();
  /// Transfers run fastest at multiples of this. It is advice, not a rule.
  Bytes alignment = 1;
};

}  // namespace plait
