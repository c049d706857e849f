// Reductions with the widest vectors that the processor has, chosen at run time.
#pragma once

#include <cstddef>

#include "plait/types.hpp"

namespace plait::sim {

/// Gives the same bits as scalar_reduce, under the same contract.
void vector_reduce(DataType type, ReduceOp reduction, std::byte* to, const std::byte* from,
                   Bytes bytes);

}  // namespace plait::sim
