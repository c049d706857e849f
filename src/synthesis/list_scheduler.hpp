// Decides in which tick each edge of a forest carries which part of its tree's data, from the roots
// to the leaves. A reduction is the same schedule run backwards.
//
// In each tick, every resource can carry an equal share of the busiest one's load. The edges whose
// data has arrived take that capacity in order of urgency: earlier chunks first, and then the edges
// that feed a busy resource or a long chain of edges.
#pragma once

#include "core/forest/transfer_table.hpp"
#include "synthesis/packed_forest.hpp"

namespace plait::synthesis {

struct Pacing {
  /// The ticks that the busiest resource needs. Filling and draining the pipeline adds some.
  int ticks = 1;
  /// Each tree's data is cut into so many. Few chunks make few tasks, and many keep all trees
  /// moving together.
  int chunks = 1;
  /// How many ticks after its transfer data can be sent on.
  int delay = 1;
  /// A transfer may overrun a tick by this part of it, so that it leaves no sliver for the next.
  double overrun = 0;
};

/// In the order of their ticks, and within a tick of their edges.
std::vector<forest::Transfer> schedule_transfers(const LinkGraph& graph, const Forest& packed,
                                                 const Pacing& pacing);

/// The transfers that reduce along the same trees, from the leaves to the roots.
std::vector<forest::Transfer> reversed(std::vector<forest::Transfer> transfers);

}  // namespace plait::synthesis
