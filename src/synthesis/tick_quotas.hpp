// Chooses which edges send in one tick, and how much.
//
// The network gives the flows on a wire equal rates, whatever their lengths. Lengths that merely
// add up to the wire's capacity would therefore end at different times, and leave other wires idle.
// So few edges are chosen for each wire, and each gets the length that the network will let it
// move.
#pragma once

#include <span>
#include <vector>

#include "synthesis/link_graph.hpp"

namespace plait::synthesis {

/// An amount of data on an edge.
struct EdgeAmount {
  int edge = 0;
  double amount = 0;
};

/// `backlogs` has what each edge could send, the most urgent first. `budgets` has what each
/// resource can carry in a tick.
std::vector<EdgeAmount> quotas_for_tick(const LinkGraph& graph,
                                        std::span<const EdgeAmount> backlogs,
                                        const std::vector<double>& budgets);

}  // namespace plait::synthesis
