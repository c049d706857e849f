#include "backend_sim/network/max_min_network.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "backend_sim/network/partitioned_solve.hpp"

namespace plait::sim {
namespace {

/// A load this near to the capacity, relatively, is the capacity.
constexpr double load_tolerance = 1e-10;
/// A rate that differs by less is the same rate, rounded another way.
constexpr double rate_tolerance = 1e-13;

}  // namespace

Sharing::Sharing(std::span<const double> capacities, bool exact, std::int64_t allowance)
    : exact_(exact), resources_(capacities.size()), backlog_(capacities.size(), allowance) {
  load_solver();
  for (std::size_t i = 0; i < capacities.size(); ++i) {
    resources_[i].capacity = capacities[i];
    resources_[i].binding = exact;
  }
}

FlowId Sharing::start(std::span<const Use> uses, BytesPerSecond limit, double bytes,
                      std::uint32_t owner) {
  const FlowId id = flows_.take();
  Flow& flow = flows_[id];
  flow.claims.clear();
  for (const auto [index, weight] : uses) {
    Resource& resource = resources_[index];
    limit = std::min(limit, resource.capacity / weight);
    resource.carried += weight * bytes;
    if (resource.binding) unsettle(index, true);
    const auto place = static_cast<std::uint32_t>(resource.members.size());
    resource.members.push_back({id, static_cast<std::uint32_t>(flow.claims.size()), weight});
    flow.claims.push_back({index, weight, place});
  }
  for (const Claim& claim : flow.claims) resources_[claim.resource].demand += claim.weight * limit;
  flow.limit = limit;
  flow.rate = flow.settled_rate = 0;
  flow.bytes = flow.remaining = bytes;
  flow.settled_bottleneck = -1;
  flow.owner = owner;
  flow.place = static_cast<std::uint32_t>(live_.size());
  live_.push_back(id);
  set_rate(flow, limit);
  touched_.push_back(id);
  started_.push_back(id);
  note_change(flow);
  return id;
}

void Sharing::stop(FlowId id) {
  Flow& flow = flows_[id];
  note_change(flow);
  set_rate(flow, 0);
  set_bottleneck(flow, -1);
  for (const Claim& claim : flow.claims) {
    Resource& resource = resources_[claim.resource];
    const Member last = resource.members.back();
    resource.members[claim.place] = last;
    flows_[last.flow].claims[last.claim].place = claim.place;
    resource.members.pop_back();
    resource.demand -= claim.weight * flow.limit;
    if (resource.members.empty()) resource.load = resource.demand = 0;
    if (resource.binding) unsettle(claim.resource, false);
  }
  flow.claims.clear();
  flow.owner = nobody;
  live_[flow.place] = live_.back();
  flows_[live_.back()].place = flow.place;
  live_.pop_back();
  flows_.release(id);
}

std::span<const Sharing::Change> Sharing::share(Seconds now) {
  changes_.clear();
  if (!backlog_.is_open() && settle()) {
    backlog_.settled();
    for (const FlowId id : touched_) {
      if (flows_[id].owner != nobody) adopt_rate(flows_[id], now, now);
    }
  } else {
    put_off(now);
  }
  touched_.clear();
  started_.clear();
  changed_.clear();
  if (watcher_ && !backlog_.is_open()) report_loads();
  // What follows a pause does not depend on what came before it.
  if (live_.empty()) backlog_.refill();
  return changes_;
}

void Sharing::adopt_rate(Flow& flow, Seconds from, Seconds now) {
  flow.settled_bottleneck = flow.bottleneck;
  if (std::abs(flow.rate - flow.settled_rate) <= flow.rate * rate_tolerance) return;
  go_on(flow, flow.rate, from, now);
}

/// Has the flow go at `rate`, as if it had done so since `from`, or since it began if that is
/// later.
void Sharing::go_on(Flow& flow, BytesPerSecond rate, Seconds from, Seconds now) {
  if (flow.settled_rate == 0) flow.began = now;
  from = std::max(from, flow.began);
  const double moved = flow.settled_rate * (from - flow.since) + rate * (now - from);
  flow.remaining = std::max(0.0, flow.remaining - moved);
  flow.since = now;
  flow.settled_rate = rate;
  changes_.push_back({flow.owner, flow.remaining / rate});
}

void Sharing::watch(std::function<void(int, BytesPerSecond)> watcher) {
  watcher_ = std::move(watcher);
}

Seconds Sharing::busy_time(int resource) const {
  return resources_[resource].carried / resources_[resource].capacity;
}

void Sharing::note_change(const Flow& flow) {
  const std::size_t before = changed_.size();
  for (const Claim& claim : flow.claims) {
    const Resource& resource = resources_[claim.resource];
    if (resource.demand > resource.capacity) changed_.push_back(claim.resource);
  }
  if (changed_.size() > before) backlog_.count_change(held_);
}

void Sharing::set_rate(Flow& flow, BytesPerSecond rate) {
  if (rate == flow.rate) return;
  for (const Claim& claim : flow.claims) {
    resources_[claim.resource].load += claim.weight * (rate - flow.rate);
    if (watcher_) reloaded_.push_back(claim.resource);
  }
  flow.rate = rate;
}

void Sharing::set_bottleneck(Flow& flow, int resource) {
  if (flow.bottleneck >= 0) --resources_[flow.bottleneck].holds;
  held_ += (resource >= 0 ? 1 : 0) - (flow.bottleneck >= 0 ? 1 : 0);
  flow.bottleneck = resource;
  if (resource >= 0) ++resources_[resource].holds;
}

void Sharing::unsettle(int index, bool crowded) {
  Resource& resource = resources_[index];
  resource.binding = true;
  resource.crowded = resource.crowded || crowded;
  if (!std::exchange(resource.unsettled, true)) unsettled_.push_back(index);
}

/// False if it has given up, for lack of allowance.
bool Sharing::settle() {
  for (std::size_t checked = 0; checked < touched_.size() || !unsettled_.empty();) {
    settling_.swap(unsettled_);
    for (const int index : settling_) {
      if (!resources_[index].unsettled) continue;
      if (!pose_group(index)) return false;
      backlog_.spend(group_.size());
      if (!group_.empty()) solve_group();
    }
    settling_.clear();
    if (exact_) break;
    for (const std::size_t end = touched_.size(); checked < end; ++checked) {
      const FlowId id = touched_[checked];
      if (bind_most_overloaded(flows_[id])) touched_.push_back(id);
    }
  }
  for (const int index : solved_) resources_[index].binding = exact_ || resources_[index].holds > 0;
  solved_.clear();
  ++instant_;
  return true;
}

// One at a time, because the others may have room once it holds the flow back.
bool Sharing::bind_most_overloaded(const Flow& flow) {
  int worst = -1;
  double worst_ratio = 1 + load_tolerance;
  for (const Claim& claim : flow.claims) {
    const Resource& resource = resources_[claim.resource];
    if (resource.load <= resource.capacity * worst_ratio) continue;
    if (resource.binding && !resource.unsettled) continue;
    worst = claim.resource;
    worst_ratio = resource.load / resource.capacity * (1 + load_tolerance);
  }
  if (worst >= 0) unsettle(worst, true);
  return worst >= 0;
}

void Sharing::begin_group() {
  ++visit_;
  group_.clear();
  posed_.clear();
  problem_.clear();
}

bool Sharing::pose_group(int first_resource) {
  begin_group();
  pose(first_resource);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (std::size_t next = 0; next < posed_.size(); ++next) {
    free_flows_of(posed_[next]);
    if (!exact_ && !backlog_.allows(group_.size())) return false;
  }

  fastest_.assign(posed_.size(), {});
  for (const int index : posed_) {
    const Resource& resource = resources_[index];
    BytesPerSecond& fastest = fastest_[resource.posed_as].fixed;
    BytesPerSecond taken = 0;
    for (const Member& member : resource.members) {
      const Flow& flow = flows_[member.flow];
      if (flow.visit == visit_) continue;
      taken += member.weight * flow.rate;
      fastest = std::max(fastest, flow.rate);
    }
    problem_.capacities.push_back(resource.capacity - taken);
  }
  solved_.insert(solved_.end(), posed_.begin(), posed_.end());
  return true;
}

int Sharing::pose(int index) {
  Resource& resource = resources_[index];
  if (std::exchange(resource.visit, visit_) != visit_) {
    resource.posed_as = static_cast<std::int32_t>(posed_.size());
    posed_.push_back(index);
  }
  return resource.posed_as;
}

void Sharing::free_flows_of(int index) {
  Resource& resource = resources_[index];
  resource.unsettled = false;
  // A flow that takes less than an even share never has to give way.
  BytesPerSecond gives_way_above = std::numeric_limits<double>::infinity();
  if (std::exchange(resource.crowded, false)) {
    gives_way_above = even_share(resource) * (1 - 2 * load_tolerance);
  }
  for (const Member& member : resource.members) {
    Flow& flow = flows_[member.flow];
    if (flow.visit == visit_) continue;
    // A flow that has been freed at this instant stays free, so that the widening ends.
    if (!exact_ && flow.bottleneck != index && flow.rate <= gives_way_above &&
        flow.instant != instant_) {
      continue;
    }
    flow.visit = visit_;
    flow.instant = instant_;
    for (const Claim& claim : flow.claims) {
      if (!resources_[claim.resource].binding) continue;
      problem_.uses.push_back({pose(claim.resource), claim.weight});
    }
    problem_.flows.push_back({flow.limit, problem_.uses.size()});
    group_.push_back(member.flow);
  }
}

BytesPerSecond Sharing::even_share(const Resource& resource) {
  double weights = 0;
  for (const Member& member : resource.members) weights += member.weight;
  return resource.capacity / std::max(weights, 1.0);
}

void Sharing::solve_group() {
  rates_.resize(group_.size());
  if (exact_) {
    solve(problem_, rates_);
  } else {
    solve_in_bands(problem_, rates_);
  }
  effort_.flows_solved += group_.size();
  for (std::size_t i = 0; i < group_.size(); ++i) {
    set_rate(flows_[group_[i]], rates_[i]);
    for (const Use& use : problem_.uses_of(i)) {
      BytesPerSecond& fastest = fastest_[use.resource].free;
      fastest = std::max(fastest, rates_[i]);
    }
  }
  touched_.insert(touched_.end(), group_.begin(), group_.end());
  if (exact_) return;
  for (const FlowId id : group_) find_bottleneck(flows_[id]);
}

void Sharing::find_bottleneck(Flow& flow) {
  set_bottleneck(flow, -1);
  const BytesPerSecond rate = flow.rate * (1 + load_tolerance);
  if (rate >= flow.limit) return;
  int contested = -1;
  for (const Claim& claim : flow.claims) {
    const Resource& resource = resources_[claim.resource];
    if (resource.visit != visit_ || resource.load < resource.capacity * (1 - load_tolerance) ||
        rate < fastest_[resource.posed_as].free) {
      continue;
    }
    if (rate >= fastest_[resource.posed_as].fixed) return set_bottleneck(flow, claim.resource);
    contested = claim.resource;
  }
  // It is held back only because a faster flow was kept fixed.
  set_bottleneck(flow, contested);
  if (contested >= 0) unsettle(contested, true);
}

void Sharing::report_loads() {
  ++visit_;
  for (const int index : reloaded_) {
    Resource& resource = resources_[index];
    if (std::exchange(resource.visit, visit_) != visit_) watcher_(index, resource.load);
  }
  reloaded_.clear();
}

}  // namespace plait::sim
