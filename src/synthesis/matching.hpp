// Pairs senders with receivers, so that each NIC or port carries one flow at its full rate.
#pragma once

#include <span>
#include <vector>

#include "synthesis/link_graph.hpp"

namespace plait::synthesis {

/// As many of the edges as possible, with no two from one rank and no two to one rank. Earlier
/// edges are preferred, which a library's matching cannot be told to do.
std::vector<int> maximum_matching(const LinkGraph& graph, std::span<const int> edges);

}  // namespace plait::synthesis
