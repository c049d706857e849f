#pragma once

#include "core/algorithms/schedule_policy.hpp"
#include "core/algorithms/team.hpp"
#include "plait/collective.hpp"

namespace plait {

/// How a pipeline cuts a call into rounds, and scratch into buffers.
struct PipelineLayout {
  PipelineLayout(const SchedulePolicy& policy, const Team& team, const Call& call);

  /// Whether the mesh and the network may reduce into one buffer at the same time.
  bool unordered;
  /// Whether grants cross the network a step early, and acknowledgements are awaited a step late.
  bool eager;
  /// The fraction of each round that goes to the relief, which pipeline.cpp describes.
  double part;
  /// Three buffers that take turns, since an island's data is loaded in one step, crosses the mesh
  /// in the next and the network in the third.
  Blocks buffers;
  /// For reductions in a fixed order: where the contributions from the network (`landing`) and from
  /// the mesh (`slots`) wait to be added.
  Slice landing;
  Slice slots;
  /// The scratch of the relief.
  Slice relief;
  /// How much of each share a round takes. It is 0 if scratch is too small.
  Bytes window = 0;
  int rounds = 0;
};

}  // namespace plait
