#include "service/confidence.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/planner/estimate.hpp"

namespace plait {
namespace {

// Below this, launching a transfer takes longer than its bytes, aligned or not.
constexpr Bytes shortest_hurt_by_alignment = 64 * KiB;

// The factor by which a parameter may be wrong in either direction.
double spread_of(const Provenance& provenance, const Product& product) {
  const bool was_measured =
      std::ranges::any_of(product.validated, [](const Validated& v) { return !v.ops.empty(); });
  // This product was never measured, so the fit was to another, and is only an estimate here.
  if (provenance.basis == "fitted" && !was_measured) return 2;
  if (provenance.spread > 0) return provenance.spread;
  if (provenance.basis == "estimated") return 2;
  if (provenance.basis == "nominal") return 1.25;
  return provenance.basis.empty() ? 1 : 1.15;
}

int servers_of(const Team& team) {
  std::set<int> servers;
  for (const Rank rank : team.members()) servers.insert(team.cluster().place(rank).server);
  return static_cast<int>(servers.size());
}

// Why the measurements do not apply to this hardware, or empty if they do. A parameter has no basis
// if the topology overrides it.
std::string changed_hardware(const Team& team) {
  if (!team.cluster().faults().empty()) return "faults were not measured";
  Product product = team.cluster().product();
  if (team.limits().scratch != product.limits.scratch) return "another HCCL_BUFFSIZE was measured";
  for (const Parameter& parameter : parameters_of(product)) {
    const auto known = product.provenance.find(parameter.name);
    if (parameter.figure != nullptr && known != product.provenance.end() &&
        known->second.basis.empty() && may_depend_on(parameter.name, team)) {
      return parameter.name + " is overridden";
    }
  }
  return {};
}

std::string unmeasured_ranks(const Team& team, const Validated& range) {
  const int servers = servers_of(team);
  if (team.shape().pods.count() > range.pods) {
    return range.pods == 1 ? "RoCE was not measured" : "fewer servers were measured";
  }
  if (team.size() > range.ranks || servers > range.servers) return "fewer ranks were measured";
  const auto [first, last] = std::ranges::minmax(team.members());
  if (servers == 1 ? last - first >= team.size() : !team.shape().islands.is_even()) {
    return "this placement was not measured";
  }
  return {};
}

std::string unmeasured_call(const GroupPlan& group, const Validated& range) {
  const Team& team = group.team;
  const Collective& collective = group.collective;
  const Op op = collective.op;
  const Bytes bytes = group.calls.bytes();
  if (std::ranges::count(range.ops, op) == 0) return fmt::format("{} was not measured", name(op));
  if (bytes < range.smallest || bytes > range.largest) return "this size was not measured";
  const Bytes share = bytes / team.size();
  if ((has_shares(op) || is_alltoall(op)) && share >= shortest_hurt_by_alignment &&
      share % team.limits().alignment != 0) {
    return "unaligned shares may be far slower";
  }
  if (reduces(op) && !team.shape().all.link.reduces(collective.type, collective.reduction)) {
    return "this reduction was not measured";
  }
  return {};
}

std::string extrapolation(const Plan& plan, const GroupPlan& group) {
  if (group.beyond_stock) return "this expansion mode is not modelled";
  const Team& team = group.team;
  const Validated& range = team.cluster().product().validated[static_cast<int>(team.engine())];
  if (range.ops.empty()) return fmt::format("{} is uncalibrated", name(team.engine()));
  for (const std::string& why :
       {unmeasured_ranks(team, range), changed_hardware(team), unmeasured_call(group, range)}) {
    if (!why.empty()) return why;
  }
  if (plan.groups.size() > 1) return "groups were measured one at a time";
  return group.library == Library::vendor ? "" : "only stock was measured";
}

// Only ratios of these times are used, so the planner's quick estimate is good enough. Calls that
// it cannot estimate are simulated.
Seconds rough_time(const Plan& plan, const GroupPlan& group, const Cluster& cluster) {
  // The estimate needs every rank's counts. A prediction has them, so it can treat an alltoallv as
  // an alltoallvc.
  Collective known = group.collective;
  if (known.op == Op::alltoallv) known.op = Op::alltoallvc;
  const Team team = group.team.on(cluster);
  const Seconds estimate =
      Estimator(team, Calls(known, team.size())(0)).time(group.choice.algorithm, team.engine());
  const bool knows = !is_point_to_point(known.op) && estimate != no_limit;
  return knows ? estimate : simulate(on_cluster(cluster, plan)).last.time;
}

}  // namespace

bool may_depend_on(std::string_view parameter, const Team& team) {
  if (parameter.starts_with("engines.")) {
    return parameter.starts_with(fmt::format("engines.{}.", name(team.engine())));
  }
  if (parameter.starts_with("device.core_")) return traits_of(team.engine()).uses_vector_cores;
  if (parameter.starts_with("device.transfer")) return !traits_of(team.engine()).uses_vector_cores;
  if (parameter.starts_with("network.")) return !team.shape().all.link.reads;
  if (parameter.starts_with("pod.") || parameter.starts_with("pcie.")) {
    return team.shape().islands.count() > 1;
  }
  return true;
}

Plan on_cluster(const Cluster& cluster, Plan plan) {
  for (GroupPlan& group : plan.groups) group.team = group.team.on(cluster);
  return plan;
}

Confidence confidence_of(const Plan& plan, const GroupPlan& group, Seconds time) {
  Confidence confidence{extrapolation(plan, group), time, time};
  const Cluster healthy = group.team.cluster().healthy();
  if (!traits_of(healthy.product().chip).is_real) {
    confidence.extrapolates = "the product is ideal";
    return confidence;
  }
  const Seconds usual = rough_time(plan, group, healthy);
  if (usual <= 0 || !std::isfinite(usual)) return confidence;
  const auto at_end = [&](double direction) {
    Product product = healthy.product();
    for (const Parameter& parameter : parameters_of(product)) {
      if (parameter.figure == nullptr) continue;
      const double spread = spread_of(product.provenance[parameter.name], product);
      slow_down(parameter, std::pow(spread, direction));
    }
    return time * rough_time(plan, group, healthy.with_product(product)) / usual;
  };
  confidence.low = std::min(time, at_end(-1));
  confidence.high = std::max(time, at_end(1));
  return confidence;
}

}  // namespace plait
