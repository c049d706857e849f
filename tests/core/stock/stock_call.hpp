// A call on a topology, short enough to write as a row of a table, and what stock makes of it.
#pragma once

#include <string>
#include <string_view>

#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/stock/stock.hpp"
#include "core/topology/load.hpp"

namespace plait::stock_calls {

/// Each method gives a copy with one thing changed.
struct StockCall {
  std::string topology;
  Op op = Op::allreduce;
  /// The whole buffer.
  Bytes bytes = 0;
  /// Added to HCCL's count, to step just across a limit.
  int extra_elements = 0;
  DataType type = DataType::fp32;
  ReduceOp reduction = ReduceOp::sum;
  TeamOptions options{};
  std::string hccl_algo{};

  StockCall plus(int elements) const { return with(&StockCall::extra_elements, elements); }
  StockCall of(DataType wanted) const { return with(&StockCall::type, wanted); }
  /// No link multiplies in flight.
  StockCall not_in_flight() const { return with(&StockCall::reduction, ReduceOp::prod); }
  StockCall asking(const std::string& levels) const { return with(&StockCall::hccl_algo, levels); }
  StockCall deterministic() const {
    return with(&TeamOptions::determinism, Determinism::repeatable);
  }
  StockCall strict() const { return with(&TeamOptions::determinism, Determinism::strict); }
  StockCall aiv() const { return with(&TeamOptions::engine, Engine::aiv); }
  StockCall symmetric() const { return with(&TeamOptions::symmetric, true); }
  StockCall buffsize(Bytes mib) const { return with(&TeamOptions::scratch, 2 * mib * MiB); }

 private:
  template <class Field, class Value>
  StockCall with(Field StockCall::* field, const Value& value) const {
    StockCall changed = *this;
    changed.*field = value;
    return changed;
  }
  template <class Field, class Value>
  StockCall with(Field TeamOptions::* field, const Value& value) const {
    StockCall changed = *this;
    changed.options.*field = value;
    return changed;
  }
};

/// `servers` is the value of that key in a topology file, and may be followed by other keys.
struct ProductCalls {
  std::string_view product;

  StockCall operator()(const std::string& servers, Op op, Bytes bytes) const {
    return {"{product: " + std::string(product) + ", servers: " + servers + "}", op, bytes};
  }
};
inline constexpr ProductCalls ascend910{"atlas-800"};
inline constexpr ProductCalls a2{"atlas-800t-a2"};
inline constexpr ProductCalls box16{"atlas-200t-a2-box16"};
inline constexpr ProductCalls a3{"atlas-800t-a3"};
inline constexpr ProductCalls ascend950{"ascend-950"};
inline constexpr ProductCalls ideal{"ideal"};

struct StockRun {
  Team team;
  Calls calls;
  Algorithm algorithm;
};

inline StockRun stock_run(const StockCall& call) {
  const Cluster cluster = parse_cluster(call.topology);
  TeamOptions options = call.options;
  options.engine = options.engine.value_or(cluster.product().vendor_engine);
  const Team asked(cluster, {}, options);

  const Count ranks = asked.size();
  const Count shares = has_shares(call.op) || is_alltoall(call.op) ? ranks : 1;
  const Count count = call.bytes / size_of(call.type) / shares + call.extra_elements;
  Collective collective{call.op, count, call.type, call.reduction};
  if (takes_counts(call.op)) {
    collective.counts.assign(is_alltoall(call.op) ? ranks * ranks : ranks, count);
  }
  const Calls calls(collective, asked.size());

  const Team team = stock_team(asked, calls(0));
  return {team, calls,
          stock_choice(team, calls(0), HcclAlgo(call.hccl_algo).wish(call.op)).algorithm};
}

}  // namespace plait::stock_calls
