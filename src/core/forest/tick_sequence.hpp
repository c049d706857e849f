// One rank's work in ticks, and the signals that keep it in step with its peers.
//
// No place in scratch is written twice by different senders, unless they reduce in flight. So
// peers that meet in every tick need only one grant, and a tick costs a channel one signal each
// way. Both ends raise it after their writes, even if they wrote nothing. A rank has always heard
// the peer's previous signal before it raises its next, so two signals that take turns are never
// lost.
#pragma once

#include <map>
#include <vector>

#include "plait/fabric.hpp"

namespace plait::forest {

/// A local copy or reduction, or a write whose `to` is the peer's.
struct Move {
  Slice to;
  Slice from;
  bool reduces = false;
};

/// What a rank does with one peer in one tick. The peer must have one for the rank too.
struct Meeting {
  std::vector<Move> writes{};
  /// Whether the tick may end before the peer's writes have arrived. They are then sure to have
  /// arrived by the end of the next tick, and that hides the latency of their signal.
  bool may_arrive_late = false;
  /// Whether it starts with a grant even if the two have met in the tick before.
  bool always_grants = false;
  /// Whether it ends only once this rank's writes have arrived too.
  bool is_acknowledged = false;
};

struct Tick {
  /// Local moves that end before any write starts, and those that run beside the writes.
  std::vector<Move> before{};
  std::vector<Move> beside{};
  std::map<Rank, Meeting> meetings{};
};

/// Enqueues the ticks in order. When the main lane is past them, no peer accesses this rank's
/// scratch, and every source may be overwritten. The last tick must have no meetings.
void enqueue_ticks(Fabric& fabric, const std::vector<Tick>& ticks);

/// How many lanes a tick uses for so many peers, at most.
int lanes_for(int blocking_peers, int posted_peers, const Limits& limits);

}  // namespace plait::forest
