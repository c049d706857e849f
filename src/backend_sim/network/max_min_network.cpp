#include "backend_sim/network/max_min_network.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "backend_sim/network/partitioned_solve.hpp"

namespace plait::sim {
namespace {

/// A resource is full if its load is within this fraction of its capacity.
constexpr double load_tolerance = 1e-10;

}  // namespace

MaxMinNetwork::MaxMinNetwork(std::span<const double> capacities, bool exact,
                             std::int64_t solve_budget)
    : exact_(exact), deferred_(table_, solve_budget) {
  load_solver();
  for (const double capacity : capacities) add_resource(capacity);
}

int MaxMinNetwork::add_resource(BytesPerSecond capacity) {
  table_.resources.push_back({.capacity = capacity, .binding = exact_});
  deferred_.note_new_resource();
  return static_cast<int>(table_.resources.size()) - 1;
}

FlowId MaxMinNetwork::start(std::span<const Use> uses, BytesPerSecond limit, double bytes,
                            std::uint32_t owner) {
  const FlowId id = table_.flows.take();
  Flow& flow = table_.flows[id];
  flow.claims.clear();
  uses_visited_ += uses.size();
  for (const auto [index, weight] : uses) {
    Resource& resource = table_.resources[index];
    limit = std::min(limit, resource.capacity / weight);
    resource.carried += weight * bytes;
    if (resource.binding) mark_dirty(index, true);
    const auto place = static_cast<std::uint32_t>(resource.members.size());
    resource.members.push_back({id, static_cast<std::uint32_t>(flow.claims.size()), weight});
    flow.claims.push_back({index, weight, place});
  }
  for (const Claim& claim : flow.claims)
    table_.resources[claim.resource].demand += claim.weight * limit;
  flow.limit = limit;
  flow.rate = flow.applied_rate = 0;
  flow.bytes = flow.remaining = bytes;
  flow.applied_bottleneck = -1;
  flow.owner = owner;
  flow.place = static_cast<std::uint32_t>(table_.live.size());
  table_.live.push_back(id);
  set_rate(flow, limit);
  touched_.push_back(id);
  deferred_.note_start(id);
  return id;
}

void MaxMinNetwork::stop(FlowId id) {
  Flow& flow = table_.flows[id];
  deferred_.note_stop(flow);
  set_rate(flow, 0);
  set_bottleneck(flow, -1);
  for (const Claim& claim : flow.claims) {
    Resource& resource = table_.resources[claim.resource];
    const Member last = resource.members.back();
    resource.members[claim.place] = last;
    table_.flows[last.flow].claims[last.claim].place = claim.place;
    resource.members.pop_back();
    resource.demand -= claim.weight * flow.limit;
    if (resource.members.empty()) resource.load = resource.demand = 0;
    if (resource.binding) mark_dirty(claim.resource, false);
  }
  flow.claims.clear();
  flow.owner = no_id;
  table_.live[flow.place] = table_.live.back();
  table_.flows[table_.live.back()].place = flow.place;
  table_.live.pop_back();
  table_.flows.release(id);
}

double MaxMinNetwork::withdraw(FlowId id, Seconds now) {
  const Flow& flow = table_.flows[id];
  const double left = std::max(0.0, flow.remaining - flow.applied_rate * (now - flow.since));
  for (const Claim& claim : flow.claims) {
    table_.resources[claim.resource].carried -= claim.weight * left;
  }
  stop(id);
  return left;
}

FlowNetwork::Shared MaxMinNetwork::share(Seconds now) {
  table_.predictions.clear();
  if (!deferred_.is_deferring() && solve_changes()) {
    deferred_.note_exact_update();
    for (const FlowId id : touched_) {
      if (table_.flows[id].owner != no_id) table_.apply_solved_rate(table_.flows[id], now, now);
    }
  } else if (!deferred_.defer(now)) {
    solve_all();
    deferred_.catch_up(touched_, now);
  }
  touched_.clear();
  deferred_.end_instant();
  if (watcher_ && !deferred_.is_deferring()) report_loads();
  return {table_.predictions, deferred_.deadline()};
}

void MaxMinNetwork::watch(LoadWatcher watcher) { watcher_ = std::move(watcher); }

std::vector<Seconds> MaxMinNetwork::busy_times() const {
  std::vector<Seconds> times;
  times.reserve(table_.resources.size());
  for (const Resource& resource : table_.resources) {
    times.push_back(resource.carried / resource.capacity);
  }
  return times;
}

void MaxMinNetwork::set_rate(Flow& flow, BytesPerSecond rate) {
  if (rate == flow.rate) return;
  for (const Claim& claim : flow.claims) {
    table_.resources[claim.resource].load += claim.weight * (rate - flow.rate);
    if (watcher_) load_changed_.push_back(claim.resource);
  }
  flow.rate = rate;
}

void MaxMinNetwork::set_bottleneck(Flow& flow, int resource) {
  if (flow.bottleneck >= 0) --table_.resources[flow.bottleneck].bottleneck_of;
  table_.bottlenecked += (resource >= 0 ? 1 : 0) - (flow.bottleneck >= 0 ? 1 : 0);
  flow.bottleneck = resource;
  if (resource >= 0) ++table_.resources[resource].bottleneck_of;
}

void MaxMinNetwork::mark_dirty(int index, bool crowded) {
  Resource& resource = table_.resources[index];
  resource.binding = true;
  resource.crowded = resource.crowded || crowded;
  if (!std::exchange(resource.dirty, true)) dirty_.push_back(index);
}

/// Solves the flows that the changes of this instant affect. False if it runs out of budget first.
bool MaxMinNetwork::solve_changes() {
  for (std::size_t checked = 0; checked < touched_.size() || !dirty_.empty();) {
    solving_.swap(dirty_);
    for (const int index : solving_) {
      if (!table_.resources[index].dirty) continue;
      if (!gather_group(index)) return false;
      deferred_.spend(group_.size());
      if (!group_.empty()) solve_group();
    }
    solving_.clear();
    if (exact_) break;
    for (const std::size_t end = touched_.size(); checked < end; ++checked) {
      const FlowId id = touched_[checked];
      if (bind_most_overloaded(table_.flows[id])) touched_.push_back(id);
    }
  }
  for (const int index : solved_)
    table_.resources[index].binding = exact_ || table_.resources[index].bottleneck_of > 0;
  solved_.clear();
  ++table_.update;
  return true;
}

/// Solves every flow. It trusts no earlier result, since `solve_changes` may have given up halfway.
void MaxMinNetwork::solve_all() {
  begin_group();
  touched_.clear();
  for (const std::vector<int>* list : {&dirty_, &solving_, &solved_}) {
    for (const int index : *list) {
      Resource& resource = table_.resources[index];
      resource.dirty = resource.crowded = false;
      resource.binding = resource.bottleneck_of > 0;
    }
  }
  dirty_.clear();
  solving_.clear();
  solved_.clear();

  for (const FlowId id : table_.live) {
    Flow& flow = table_.flows[id];
    const std::size_t uses = problem_.uses.size();
    for (const Claim& claim : flow.claims) {
      const Resource& resource = table_.resources[claim.resource];
      if (resource.demand <= resource.capacity && !resource.binding) continue;
      problem_.uses.push_back({add_to_problem(claim.resource), claim.weight});
    }
    if (problem_.uses.size() > uses) {
      problem_.flows.push_back({flow.limit, problem_.uses.size()});
      group_.push_back(id);
    } else {
      set_rate(flow, flow.limit);
      touched_.push_back(id);
    }
  }
  for (const int index : group_resources_)
    problem_.capacities.push_back(table_.resources[index].capacity);
  fastest_.assign(group_resources_.size(), {});
  if (!group_.empty()) solve_group();
  for (const int index : group_resources_)
    table_.resources[index].binding = table_.resources[index].bottleneck_of > 0;
  ++table_.update;
}

/// Makes the flow's most overloaded resource binding, and returns false if there is none. One at a
/// time is enough, because the others may have room once this one has slowed the flow.
bool MaxMinNetwork::bind_most_overloaded(const Flow& flow) {
  int worst = -1;
  double worst_ratio = 1 + load_tolerance;
  for (const Claim& claim : flow.claims) {
    const Resource& resource = table_.resources[claim.resource];
    if (resource.load <= resource.capacity * worst_ratio) continue;
    if (resource.binding && !resource.dirty) continue;
    worst = claim.resource;
    worst_ratio = resource.load / resource.capacity * (1 + load_tolerance);
  }
  if (worst >= 0) mark_dirty(worst, true);
  return worst >= 0;
}

void MaxMinNetwork::begin_group() {
  ++visit_;
  group_.clear();
  group_resources_.clear();
  problem_.clear();
}

/// Makes the problem for all flows that a change to the resource reaches. False if they are more
/// than the budget allows.
bool MaxMinNetwork::gather_group(int first_resource) {
  begin_group();
  add_to_problem(first_resource);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (std::size_t next = 0; next < group_resources_.size(); ++next) {
    add_flows_of(group_resources_[next]);
    if (!exact_ && !deferred_.can_afford(group_.size())) return false;
  }

  fastest_.assign(group_resources_.size(), {});
  for (const int index : group_resources_) {
    const Resource& resource = table_.resources[index];
    BytesPerSecond& fastest = fastest_[resource.index_in_problem].fixed;
    BytesPerSecond taken = 0;
    for (const Member& member : resource.members) {
      const Flow& flow = table_.flows[member.flow];
      if (flow.visit == visit_) continue;
      taken += member.weight * flow.rate;
      fastest = std::max(fastest, flow.rate);
    }
    problem_.capacities.push_back(resource.capacity - taken);
  }
  solved_.insert(solved_.end(), group_resources_.begin(), group_resources_.end());
  return true;
}

/// Returns the resource's number in the problem.
int MaxMinNetwork::add_to_problem(int index) {
  Resource& resource = table_.resources[index];
  if (std::exchange(resource.visit, visit_) != visit_) {
    resource.index_in_problem = static_cast<std::int32_t>(group_resources_.size());
    group_resources_.push_back(index);
  }
  return resource.index_in_problem;
}

/// Adds to the group those of the resource's flows whose rate it may change.
void MaxMinNetwork::add_flows_of(int index) {
  Resource& resource = table_.resources[index];
  resource.dirty = false;
  // A flow that takes less than an even share never has to slow down for this resource.
  BytesPerSecond slows_above = std::numeric_limits<double>::infinity();
  if (std::exchange(resource.crowded, false)) {
    slows_above = resource.even_share() * (1 - 2 * load_tolerance);
  }
  for (const Member& member : resource.members) {
    Flow& flow = table_.flows[member.flow];
    if (flow.visit == visit_) continue;
    // A flow that was in a group earlier in this update joins again. Groups thus only grow, which
    // guarantees that the widening ends.
    if (!exact_ && flow.bottleneck != index && flow.rate <= slows_above &&
        flow.update != table_.update) {
      continue;
    }
    flow.visit = visit_;
    flow.update = table_.update;
    for (const Claim& claim : flow.claims) {
      if (!table_.resources[claim.resource].binding) continue;
      problem_.uses.push_back({add_to_problem(claim.resource), claim.weight});
    }
    problem_.flows.push_back({flow.limit, problem_.uses.size()});
    group_.push_back(member.flow);
  }
}

void MaxMinNetwork::solve_group() {
  rates_.resize(group_.size());
  if (exact_) {
    solve(problem_, rates_);
  } else {
    solve_in_parts(problem_, rates_);
  }
  flows_solved_ += group_.size();
  for (std::size_t i = 0; i < group_.size(); ++i) {
    set_rate(table_.flows[group_[i]], rates_[i]);
    uses_visited_ += table_.flows[group_[i]].claims.size();
    for (const Use& use : problem_.uses_of(i)) {
      BytesPerSecond& fastest = fastest_[use.resource].in_group;
      fastest = std::max(fastest, rates_[i]);
    }
  }
  touched_.insert(touched_.end(), group_.begin(), group_.end());
  if (exact_) return;
  for (const FlowId id : group_) find_bottleneck(table_.flows[id]);
}

void MaxMinNetwork::find_bottleneck(Flow& flow) {
  set_bottleneck(flow, -1);
  const BytesPerSecond rate = flow.rate * (1 + load_tolerance);
  if (rate >= flow.limit) return;
  int contested = -1;
  for (const Claim& claim : flow.claims) {
    const Resource& resource = table_.resources[claim.resource];
    if (resource.visit != visit_ || resource.load < resource.capacity * (1 - load_tolerance) ||
        rate < fastest_[resource.index_in_problem].in_group) {
      continue;
    }
    if (rate >= fastest_[resource.index_in_problem].fixed)
      return set_bottleneck(flow, claim.resource);
    contested = claim.resource;
  }
  // A faster flow outside the group fills its resource. That is unfair, so both are solved again.
  set_bottleneck(flow, contested);
  if (contested >= 0) mark_dirty(contested, true);
}

void MaxMinNetwork::report_loads() {
  ++visit_;
  for (const int index : load_changed_) {
    Resource& resource = table_.resources[index];
    if (std::exchange(resource.visit, visit_) != visit_) watcher_(index, resource.load);
  }
  load_changed_.clear();
}

}  // namespace plait::sim
