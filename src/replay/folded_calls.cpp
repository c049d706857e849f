#include "replay/folded_calls.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/log.hpp"
#include "core/base/progress.hpp"
#include "core/topology/network/switch_fabric.hpp"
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

using GroupList = std::vector<std::vector<Rank>>;

/// Divides groups into sets, of which no two share a wire. The sets that cross uplinks come first.
std::vector<GroupList> contending_sets(const Cluster& cluster, const GroupList& groups) {
  // With two tiers, even routing and no faults, an uplink belongs to one leaf, and all are alike.
  const bool goes_by_leaf = cluster.blocks() == 1 && !cluster.has_pod_uplinks() &&
                            !cluster.switch_fabric().is_hashed() && cluster.faults().empty();
  const auto leaf_of = [&](Rank rank) { return goes_by_leaf ? cluster.place(rank).leaf : 0; };
  // For each leaf, a number that it shares with those to which groups join it.
  std::vector<int> set_of(std::max(1, cluster.leaves()));
  std::iota(set_of.begin(), set_of.end(), 0);
  GroupList crossing;
  GroupList apart;
  for (const std::vector<Rank>& group : groups) {
    (may_share_wires(cluster, group) ? crossing : apart).push_back(group);
  }
  for (const std::vector<Rank>& group : crossing) {
    const int first = set_of[leaf_of(group.front())];
    for (const Rank rank : group) {
      const int other = set_of[leaf_of(rank)];
      if (other != first) std::ranges::replace(set_of, other, first);
    }
  }
  std::map<int, GroupList> joined;
  for (const std::vector<Rank>& group : crossing) {
    joined[set_of[leaf_of(group.front())]].push_back(group);
  }
  std::vector<GroupList> sets;
  sets.reserve(joined.size() + apart.size());
  for (auto& [number, set] : joined) sets.push_back(std::move(set));
  for (const std::vector<Rank>& group : apart) sets.push_back({group});
  return sets;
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
  // Sets of groups that sit alike take equally long, so one of them is simulated.
  std::map<PlacementKey, std::size_t> known;
  for (const GroupList& set : contending_sets(cluster_, operation.folded->at_once->members)) {
    std::vector<Rank> all;
    for (const std::vector<Rank>& group : set) all.insert(all.end(), group.begin(), group.end());
    const auto [part, is_new] = known.try_emplace(placement_of(cluster_, all), parts.size());
    if (is_new)
      parts.push_back({plans_for(operation, set, cluster_, brief), GroupList(set.size())});
    for (std::size_t group = 0; group < set.size(); ++group) {
      std::vector<Rank>& ranks = parts[part->second].stands_for[group];
      ranks.insert(ranks.end(), set[group].begin(), set[group].end());
    }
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
