// Packs spanning trees, or paths for an AlltoAll or a Scatter, so that the busiest resource carries
// as little as it can.
//
// Each block is cut into equal pieces, and each piece has a route. A resource's price grows steeply
// with its load. In turn, every piece is taken off its route and given a cheaper one, as in the
// multiplicative weights method for fractional packing (Plotkin, Shmoys and Tardos, 1995). That
// packed trees can reach the cut bound of an AllGather is shown in ForestColl (arXiv 2402.06787).
#pragma once

#include <vector>

#include "plait/types.hpp"
#include "synthesis/packed_forest.hpp"

namespace plait::synthesis {

/// Whether each block goes to one rank, and so takes paths instead of spanning trees.
constexpr bool takes_paths(Op op) { return op == Op::alltoall || op == Op::scatter; }

/// Forests from coarse to fine. The finer ones have more or deeper trees, and less load.
/// The graph must be connected. Throws Unsupported if a block has no path.
std::vector<Forest> pack_forests(const LinkGraph& graph, Op op, Rank root);

}  // namespace plait::synthesis
