#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

/// `hccl-aiv`: the vendor's collectives that run on vector cores.
Algorithm vector_kernel();
/// How many cores that kernel gives each peer, which share the tasks of its lane.
int cores_per_peer(const Team& team, const Call& call);

}  // namespace plait
