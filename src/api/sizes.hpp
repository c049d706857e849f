// Sizes and bandwidths as hccl_test and nccl-tests count them.
#pragma once

#include "plait/collective.hpp"

namespace plait {

/// `collective` with a whole buffer of `bytes`, rounded down to whole elements for each share. An
/// operator that takes counts gets equal ones.
Collective with_size(Collective collective, Bytes bytes, int ranks);

/// Bus bandwidth over algorithm bandwidth.
double bus_factor(Op op, int ranks);

}  // namespace plait
