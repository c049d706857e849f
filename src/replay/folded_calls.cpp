#include "replay/folded_calls.hpp"

#include <algorithm>

#include "core/base/log.hpp"
#include "core/base/progress.hpp"
#include "plait/error.hpp"
#include "service/placement.hpp"

namespace plait::replay {
namespace {

/// A step has dozens of distinct calls, so each gets this part of the effort.
constexpr double effort_per_call = 0.02;

/// Every wire but an uplink belongs to one NPU, and so to one group.
bool may_share_wires(const Cluster& cluster, std::span<const Rank> group) {
  const bool is_rerouted = std::ranges::any_of(cluster.faults(), &Fault::is_rerouted);
  return is_hashed(cluster, group) || std::ranges::any_of(group.subspan(1), [&](Rank rank) {
           const Level level = cluster.level(group.front(), rank);
           return level == Level::spine || (level == Level::network && is_rerouted) ||
                  (level >= Level::pod && cluster.has_pod_uplinks());
         });
}

Cluster with_timeless_faults(const Cluster& cluster) {
  std::vector<Fault> faults;
  for (Fault fault : cluster.faults()) {
    if (fault.down_at != never) fault.down_at = 0;
    if (fault.part != Fault::Part::npu) faults.push_back(fault);
  }
  return cluster.faults().empty() ? cluster : cluster.with_faults(std::move(faults));
}

}  // namespace

std::vector<Plan> plans_for(const Operation& operation,
                            const std::vector<std::vector<Rank>>& groups, const Cluster& cluster,
                            const Settings& settings) {
  const std::string& algorithm =
      operation.algorithm.empty() ? settings.algorithm : operation.algorithm;
  const auto plans_with = [&](const Settings& chosen) {
    return Predictor(cluster, chosen, groups)
        .plans(Collectives(groups.size(), *operation.collective), algorithm);
  };
  if (operation.engine) {
    Settings own = settings;
    own.engine = operation.engine;
    try {
      return plans_with(own);
    } catch (const InputError& error) {
      log::debug("replay: not on {}: {}", name(*operation.engine), error.what());
    }
  }
  return plans_with(settings);
}

FoldedCalls::FoldedCalls(const Cluster& cluster) : cluster_(with_timeless_faults(cluster)) {}

void FoldedCalls::plan(const Operation& operation, const Settings& settings) {
  Key key = key_of(operation);
  if (calls_.contains(key)) return;
  Settings brief = settings;
  brief.effort *= effort_per_call;
  std::vector<Part> parts;
  // A group that meets no other takes as long as any that sits alike does alone.
  std::map<PlacementKey, std::size_t> alone;
  std::vector<std::vector<Rank>> contending;
  for (const std::vector<Rank>& group : operation.folded->at_once->members) {
    if (may_share_wires(cluster_, group)) {
      contending.push_back(group);
      continue;
    }
    const auto [part, is_new] = alone.try_emplace(placement_of(cluster_, group), parts.size());
    if (is_new) parts.push_back({plans_for(operation, {group}, cluster_, brief), {{}}});
    std::vector<Rank>& ranks = parts[part->second].stands_for.front();
    ranks.insert(ranks.end(), group.begin(), group.end());
  }
  if (!contending.empty()) {
    parts.insert(parts.begin(), {plans_for(operation, contending, cluster_, brief), contending});
  }
  calls_[std::move(key)] = {std::move(parts)};
}

HostUsage FoldedCalls::cost() const {
  HostUsage total;
  for (const auto& [key, call] : calls_) {
    for (const Part& part : call.parts) total.then(host_usage_of(part.plans));
  }
  return total;
}

Approximations FoldedCalls::simulate() {
  Approximations approximations;
  const auto count = static_cast<double>(calls_.size());
  for (double done = 0; auto& [key, call] : calls_) {
    const ProgressPart progress(done / count, (done + 1) / count);
    ++done;
    if (!call.times.empty()) continue;
    call.times.resize(cluster_.ranks());
    for (Part& part : call.parts) {
      part.plans = {fastest(part.plans)};
      const PlanResult result = plait::simulate(part.plans.front());
      approximations.add({result.last.approximate, result.in_lockstep});
      for (std::size_t group = 0; group < part.stands_for.size(); ++group) {
        for (const Rank rank : part.stands_for[group]) call.times[rank] = result.times[group];
      }
    }
  }
  return approximations;
}

Seconds FoldedCalls::time_of(const Node& node) const {
  const std::vector<Seconds>& times = calls_.at(key_of(*node.operation)).times;
  Seconds slowest = 0;
  for (const Rank rank : node.ranks) slowest = std::max(slowest, times[rank]);
  return node.operation->folded->calls * slowest;
}

}  // namespace plait::replay
