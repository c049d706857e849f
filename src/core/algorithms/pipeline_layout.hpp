#pragma once

#include "core/algorithms/manner.hpp"
#include "core/algorithms/team.hpp"
#include "plait/collective.hpp"

namespace plait {

/// How a pipeline cuts a call into rounds, and scratch into buffers.
struct PipelineLayout {
  PipelineLayout(Manner manner, const Team& team, const Call& call);

  /// The mesh and the network may reduce into one buffer at once.
  bool unordered;
  /// Grants leave early, and acknowledgements are awaited late.
  bool eager;
  /// Of each round, what crosses the network whole.
  double part;
  /// An island's data is loaded in one step, crosses the mesh in the next and the network in the
  /// third, so there are three.
  Blocks buffers;
  /// In a fixed order, where the network's and the mesh's contributions wait to be added.
  Slice landing;
  Slice slots;
  Slice relief;
  /// How much of each share a round takes. It is 0 if scratch is too small.
  Bytes window = 0;
  int rounds = 0;
};

}  // namespace plait
