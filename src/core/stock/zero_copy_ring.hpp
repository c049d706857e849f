#pragma once

#include <string_view>

#include "core/algorithms/algorithm.hpp"

namespace plait {

/// HCCL's AllReduce, AllGather and ReduceScatter on symmetric memory. The ring in each server runs
/// in one direction or in both, and `between_servers` names a pattern.
Algorithm zero_copy_ring(bool both_ways, std::string_view between_servers);

}  // namespace plait
