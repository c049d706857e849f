#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

/// `hccl-aiv`: the vendor's collectives that run on vector cores.
Algorithm vector_kernel();
/// How many cores that kernel gives each peer. They share the tasks of that peer's lane.
/// `most_in_alltoall` is the chip's limit for an AlltoAll.
int cores_per_peer(const Team& team, const Call& call, int most_in_alltoall);

}  // namespace plait
