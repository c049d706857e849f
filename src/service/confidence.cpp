#include "service/confidence.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/algorithms/realign.hpp"
#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/planner/estimate.hpp"
#include "core/topology/network/switch_fabric.hpp"

namespace plait {
namespace {

// Below this, launching a transfer takes longer than its bytes, aligned or not.
constexpr Bytes shortest_hurt_by_alignment = 64 * KiB;

// The least factor by which the range of a call extends each way if the model is known to miss it.
constexpr double spread_of_a_miss = 2;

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

// Whether the user gave this value, so that no measurement of the product vouches for it.
bool is_users(const Provenance& provenance) {
  return provenance.is_override || provenance.basis.empty();
}

// The product with every parameter at the slow end of its spread, or with -1 at the fast end. Those
// that are not the user's move by `least_spread` or more.
Product at_end(Product product, double direction, double least_spread = 1) {
  for (const Parameter& parameter : parameters_of(product)) {
    if (parameter.figure == nullptr) continue;
    const Provenance& provenance = product.provenance[parameter.name];
    const double spread =
        std::max(spread_of(provenance, product), is_users(provenance) ? 1 : least_spread);
    slow_down(parameter, std::pow(spread, direction));
  }
  return product;
}

const Validated& measured_of(const Team& team) {
  return team.cluster().product().validated[static_cast<int>(team.engine())];
}

// How long the team waits for its latest member. The user gave that time, so it is exact.
Seconds lateness(const Team& team) {
  Seconds latest = 0;
  for (const Fault& fault : team.cluster().faults()) {
    if (fault.late_by > latest && std::ranges::count(team.members(), fault.rank) > 0) {
      latest = fault.late_by;
    }
  }
  return latest;
}

int servers_of(const Team& team) {
  std::set<int> servers;
  for (const Rank rank : team.members()) servers.insert(team.cluster().place(rank).server);
  return static_cast<int>(servers.size());
}

// The error factor of the measured calls of this size. A calibration with few rows gives none, and
// then that of the built-in product is the best guess.
double usual_error(const Team& team, Bytes bytes) {
  if (const double error = measured_of(team).error_at(bytes); error > 0) return error;
  const std::string& product = team.cluster().product().name;
  if (std::ranges::count(product_names(), product) == 0) return 1;
  const Validated& built_in = builtin_product(product).validated[static_cast<int>(team.engine())];
  return std::max(1.0, built_in.error_at(bytes));
}

// Names a parameter that matters to the team and that the topology overrides. It is empty if there
// is none.
std::string changed_parameter(const Team& team) {
  Product product = team.cluster().product();
  for (const Parameter& parameter : parameters_of(product)) {
    const auto known = product.provenance.find(parameter.name);
    if (parameter.figure != nullptr && known != product.provenance.end() &&
        is_users(known->second) && may_depend_on(parameter.name, team)) {
      return parameter.name + " is overridden";
    }
  }
  return {};
}

// Why the measurements do not apply to this hardware, or empty if they do.
std::string changed_hardware(const Team& team) {
  const Product& product = team.cluster().product();
  if (!team.cluster().faults().empty()) return "faults were not measured";
  if (team.cluster().has_pod_uplinks() && servers_of(team) > 1) {
    return "an oversubscribed super-pod was not measured";
  }
  if (team.limits().scratch != product.limits.scratch) return "another HCCL_BUFFSIZE was measured";
  if (product.cann != CannRelease{} && product.validated_cann != CannRelease{} &&
      product.cann != product.validated_cann) {
    return fmt::format("CANN {} was measured", format_cann_release(product.validated_cann));
  }
  return changed_parameter(team);
}

// Why the model is known to get this call wrong, or empty if it is not.
std::string known_miss(const GroupPlan& group) {
  if (has_long_unaligned_shares(group)) return "unaligned shares may be far slower";
  const auto covers = [&](const KnownMiss& miss) {
    return miss.covers(group.collective.op, group.calls.bytes(), group.team.size());
  };
  const bool is_listed = group.library == Library::vendor &&
                         std::ranges::any_of(measured_of(group.team).misses, covers);
  return is_listed ? "measurements of such calls disagree with the model" : "";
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
  if (reduces(op) && !team.shape().all.link.reduces(collective.type, collective.reduction)) {
    return "this reduction was not measured";
  }
  return {};
}

std::string extrapolation(const Plan& plan, const GroupPlan& group) {
  if (group.beyond_stock) return "this expansion mode is not modelled";
  const Team& team = group.team;
  if (const std::string& variable = team.cluster().product().unmodelled_variable;
      group.library == Library::vendor && !variable.empty()) {
    return fmt::format("this value of {} is not modelled", variable);
  }
  const Validated& range = measured_of(team);
  if (range.ops.empty()) return fmt::format("{} is uncalibrated", name(team.engine()));
  for (const std::string& why : {unmeasured_ranks(team, range), changed_hardware(team),
                                 unmeasured_call(group, range), known_miss(group)}) {
    if (!why.empty()) return why;
  }
  if (plan.synchronised) return "the host's wait differs between machines";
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
  if (knows) return estimate;
  Plan on_devices = on_cluster(cluster, plan);
  on_devices.synchronised = false;
  return simulate(on_devices).last.time;
}

}  // namespace

bool has_long_unaligned_shares(const GroupPlan& group) {
  const Op op = group.collective.op;
  const Bytes share = group.calls.bytes() / group.team.size();
  if (group.team.cluster().product().device.unaligned.line == 1) return false;
  if (share < shortest_hurt_by_alignment) return false;
  if (takes_counts(op)) return has_unaligned_shares(group.team, group.calls(0));
  return (has_shares(op) || is_alltoall(op)) && share % group.team.limits().alignment != 0;
}

bool may_depend_on(std::string_view parameter, const Team& team) {
  if (parameter.starts_with("host.")) return false;
  if (parameter.starts_with("detour.")) return team.detour() != Detour::none;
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

RelativeRange relative_range_of(const Plan& plan, const GroupPlan& group) {
  const Team& team = group.team;
  if (!traits_of(team.cluster().product().chip).is_real) return {"the product is ideal"};
  RelativeRange range{extrapolation(plan, group)};
  const double error = measured_of(team).error_at(group.calls.bytes());
  // Where calls like this one were measured, their errors say more than the parameters' spreads.
  if (range.extrapolates.empty() && error > 0) return {{}, 1 / error, error};

  // A call that was not measured is no more certain than those that were, except in so far as the
  // user's own numbers decide its time.
  const double floor = range.extrapolates.empty() ? 1 : usual_error(team, group.calls.bytes());
  const bool has_overrides = !changed_parameter(team).empty();
  const Cluster healthy = team.cluster().healthy();
  const Seconds usual = rough_time(plan, group, healthy);
  const auto ratio_at = [&](double direction) {
    const Product changed = at_end(healthy.product(), direction, has_overrides ? floor : 1);
    return rough_time(plan, group, healthy.with_product(changed)) / usual;
  };
  if (usual > 0 && std::isfinite(usual)) {
    range.low = ratio_at(-1);
    range.high = ratio_at(1);
  }
  double least = has_overrides ? 1 : floor;
  if (!known_miss(group).empty()) least = spread_of_a_miss;
  range.low = std::min(range.low, 1 / least);
  range.high = std::max(range.high, least);
  return range;
}

// docs/performance.md has the errors from which these are rounded up.
RelativeRange widened_for_lockstep(RelativeRange range, const Cluster& cluster) {
  range.low /= cluster.switch_fabric().is_hashed() ? 1.5 : 1.15;
  range.high *= 1.06;
  return range;
}

Confidence confidence_of(const Plan& plan, const PlanResult& result) {
  const GroupPlan& group = plan.groups[result.last_group];
  const Seconds time = result.last.time;
  RelativeRange range = relative_range_of(plan, group);
  if (result.in_lockstep) range = widened_for_lockstep(std::move(range), group.team.cluster());
  const Product& product = group.team.cluster().product();
  const Seconds on_host = host_time(plan, group);
  const Seconds late = std::min(lateness(group.team) / plan.iterations, time - on_host);
  const auto end = [&](double factor, double direction) {
    const Seconds waits =
        on_host > 0 ? at_end(product, direction).host.synchronising(group.team.size()) : 0;
    return late + (time - on_host - late) * factor + waits;
  };
  return {range.extrapolates, std::min(time, end(range.low, -1)),
          std::max(time, end(range.high, 1))};
}

}  // namespace plait
