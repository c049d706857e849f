// Sizes and bandwidths as hccl_test and nccl-tests count them.
#pragma once

#include <string>
#include <string_view>

#include "core/fabric/call.hpp"
#include "core/text/counts.hpp"

namespace plait {

/// `collective` with a whole buffer of `bytes`, rounded down to whole elements for each share. An
/// operator that takes counts gets equal ones.
Collective with_size(Collective collective, Bytes bytes, int ranks);

/// Whether users give the operator's size as a table of element counts, and not in bytes.
constexpr bool reads_counts(Op op) { return takes_counts(op) || op == Op::batch_sendrecv; }
/// `collective` with these element counts: one row, which every sender then uses, or a row for each
/// sender. Throws InputError, which starts with `source`, if their shape does not fit the ranks.
Collective with_counts(Collective collective, const text::Counts& counts, std::string_view source,
                       int ranks);
/// The same from a CSV file.
Collective with_counts_from(Collective collective, const std::string& path, int ranks);

/// Each rank's call. Throws InputError if the collective does not fit the ranks, or if it reduces a
/// type that no product can.
Calls calls_of(const Collective& collective, int ranks);

/// Bus bandwidth over algorithm bandwidth.
double bus_factor(Op op, int ranks);

}  // namespace plait
