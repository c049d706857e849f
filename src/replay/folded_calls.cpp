#include "replay/folded_calls.hpp"

#include <algorithm>

#include "core/base/log.hpp"
#include "core/base/progress.hpp"
#include "plait/error.hpp"

namespace plait::replay {
namespace {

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
  calls_[std::move(key)] = {
      plans_for(operation, operation.folded->at_once->members, cluster_, settings)};
}

HostUsage FoldedCalls::cost() const {
  HostUsage total;
  for (const auto& [key, call] : calls_) total.then(host_usage_of(call.plans));
  return total;
}

Approximations FoldedCalls::simulate() {
  Approximations approximations;
  const auto count = static_cast<double>(calls_.size());
  for (double done = 0; auto& [key, call] : calls_) {
    const ProgressPart part(done / count, (done + 1) / count);
    ++done;
    if (!call.times.empty()) continue;
    call.plans = {fastest(call.plans)};
    const Plan& plan = call.plans.front();
    const PlanResult result = plait::simulate(plan);
    approximations.add({result.last.approximate, result.in_lockstep});
    call.times.resize(cluster_.ranks());
    for (std::size_t group = 0; group < plan.groups.size(); ++group) {
      for (const Rank rank : plan.groups[group].team.members())
        call.times[rank] = result.times[group];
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
