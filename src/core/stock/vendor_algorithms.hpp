// The algorithms that HCCL's selectors choose from, made of the shared patterns and HCCL's
// policies. Some bear the name of a built-in algorithm, but are put together here, so that tuning
// the built-in one leaves the baseline alone.
#pragma once

#include <optional>
#include <string_view>

#include "core/algorithms/algorithm.hpp"

namespace plait {

/// `hccl-PATTERNS`, whose levels take turns. `patterns` must be a composition, as "mesh+nhr".
Algorithm hccl_patterns(std::string_view patterns);
/// The same with levels that work at the same time. Its name has no prefix.
Algorithm hccl_overlapped_patterns(std::string_view patterns);

/// `hccl-ahc`: an AllReduce over groups of unequal size.
Algorithm hccl_ahc();
/// `pipeline`, for AllReduce, AllGather(V) and ReduceScatter(V).
Algorithm hccl_pipeline();
/// `pairwise`, for the AlltoAlls and for point-to-point messages.
Algorithm hccl_pairwise();

/// `mesh`: every block of an AlltoAll goes straight to its rank.
Algorithm hccl_direct_alltoall();
/// `hierarchical`: all blocks cross the mesh to their rails, and then all cross the network.
Algorithm hccl_staged_alltoall();
/// `pipeline`: the same for one other server at a time, so that mesh and network overlap.
Algorithm hccl_pipelined_alltoall();

/// The algorithm with this `hccl-` name, if there is one.
std::optional<Algorithm> vendor_algorithm_named(std::string_view name);

}  // namespace plait
