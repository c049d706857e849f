// Forest: runs a schedule that was synthesised for one cluster. src/synthesis makes the tables, and
// this folder only reads them, so that libhccl.so needs no solver.
#pragma once

#include <string_view>

#include "core/algorithms/algorithm.hpp"
#include "core/forest/transfer_table.hpp"

namespace plait::forest {

inline constexpr std::string_view algorithm_name = "forest";
inline constexpr std::string_view algorithm_summary = "trees packed into the links that survive";

/// It serves every size and type of the table's operator, on as many ranks and from the same root.
Algorithm algorithm_of(TransferTable table);

}  // namespace plait::forest
