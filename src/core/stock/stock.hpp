// `stock`: the algorithm that Huawei's HCCL picks for a call, as read from its sources.
// docs/stock.md gives the rules, and where this model departs from them.
#pragma once

#include <string>
#include <string_view>

#include "core/algorithms/algorithm.hpp"
#include "core/stock/hccl_algo.hpp"

namespace plait {

struct StockChoice {
  Algorithm algorithm;
  /// The rule that picked it, as `--explain` prints it.
  std::string rule;
};

/// The team as HCCL would run this call. On the engine `aiv`, a call with a vector kernel gets
/// that kernel's cores, and any other falls back to HCCL's usual engine. The team may also detour.
Team stock_team(const Team& team, const Call& call);

/// How HCCL uses the switch beside the mesh for this call.
Detour stock_detour(const Team& team, const Call& call);

/// If the rules pick an algorithm that cannot run, a flat one takes its place. Throws Unsupported
/// if there is too little scratch, or there are too few signals, even for that.
StockChoice stock_choice(const Team& team, const Call& call, const HcclAlgo::Wish& wish);

/// As algorithm_named, but it also knows the vendor's algorithms, whose names start with `hccl-`.
/// A name that a user gives is looked up here.
Algorithm any_algorithm_named(std::string_view name);

}  // namespace plait
