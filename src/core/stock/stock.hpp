// What Huawei's HCCL picks by default, as read from its sources. docs/stock.md gives the
// rules, and where this model departs from them.
#pragma once

#include <string>

#include "core/algorithms/algorithm.hpp"
#include "core/stock/hccl_algo.hpp"

namespace plait {

struct StockChoice {
  Algorithm algorithm;
  std::string rule;
};

/// The team as HCCL would run this call. It differs only on `aiv`, from which calls that have no
/// kernel fall back to the vendor's usual engine.
Team stock_team(const Team& team, const Call& call);

/// Throws Unsupported if scratch or the signals are too few even for a flat algorithm.
StockChoice stock_choice(const Team& team, const Call& call, const HcclAlgo::Wish& wish);

}  // namespace plait
