// Sizes and bandwidths as hccl_test and nccl-tests count them.
#pragma once

#include <string>

#include "core/fabric/call.hpp"

namespace plait {

/// `collective` with a whole buffer of `bytes`, rounded down to whole elements for each share. An
/// operator that takes counts gets equal ones.
Collective with_size(Collective collective, Bytes bytes, int ranks);

/// Whether users give its size as a file of counts.
constexpr bool reads_counts(Op op) { return takes_counts(op) || op == Op::batch_sendrecv; }
/// From a CSV of element counts. One row stands for every sender's.
Collective with_counts_from(Collective collective, const std::string& path, int ranks);

/// Throws InputError as Calls does, and for a reduction that no product has.
Calls calls_of(const Collective& collective, int ranks);

/// Bus bandwidth over algorithm bandwidth.
double bus_factor(Op op, int ranks);

}  // namespace plait
