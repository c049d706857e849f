#include "backend_sim/sharing.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace plait::sim {
namespace {

/// A load this near to the capacity, relatively, is the capacity.
constexpr double load_tolerance = 1e-10;
/// A rate that differs by less is the same rate, rounded another way.
constexpr double rate_tolerance = 1e-13;

}  // namespace

Sharing::Sharing(std::span<const double> capacities, bool exact)
    : exact_(exact), resources_(capacities.size()) {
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
    if (resource.binding) unsettled_.push_back(index);
    const auto place = static_cast<std::uint32_t>(resource.members.size());
    resource.members.push_back({id, static_cast<std::uint32_t>(flow.claims.size())});
    flow.claims.push_back({index, weight, place});
  }
  flow.limit = limit;
  flow.rate = flow.settled_rate = 0;
  flow.remaining = bytes;
  flow.owner = owner;
  set_rate(flow, limit);
  touched_.push_back(id);
  return id;
}

void Sharing::stop(FlowId id) {
  Flow& flow = flows_[id];
  set_rate(flow, 0);
  for (const Claim& claim : flow.claims) {
    Resource& resource = resources_[claim.resource];
    const Member last = resource.members.back();
    resource.members[claim.place] = last;
    flows_[last.flow].claims[last.claim].place = claim.place;
    resource.members.pop_back();
    if (resource.members.empty()) {
      resource.load = 0;
      resource.binding = exact_;
    } else if (resource.binding) {
      unsettled_.push_back(claim.resource);
    }
  }
  flow.claims.clear();
  flow.owner = nobody;
  flows_.release(id);
}

std::span<const Sharing::Change> Sharing::share(Seconds now) {
  changes_.clear();
  for (std::size_t checked = 0; checked < touched_.size() || !unsettled_.empty();) {
    ++round_;
    for (const int resource : unsettled_) {
      if (resources_[resource].visit == round_ || resources_[resource].members.empty()) continue;
      if (!resources_[resource].binding) continue;
      pose_group(resource);
      solve_group();
    }
    unsettled_.clear();
    for (; checked < touched_.size(); ++checked) bind_most_overloaded(flows_[touched_[checked]]);
  }
  for (const int index : solved_) {
    Resource& resource = resources_[index];
    resource.binding = exact_ || (resource.members.size() > 1 &&
                                  resource.load > resource.capacity * (1 - load_tolerance));
  }
  solved_.clear();

  for (const FlowId id : touched_) {
    Flow& flow = flows_[id];
    if (flow.owner == nobody) continue;
    if (std::abs(flow.rate - flow.settled_rate) <= flow.rate * rate_tolerance) continue;
    flow.remaining = std::max(0.0, flow.remaining - flow.settled_rate * (now - flow.since));
    flow.since = now;
    flow.settled_rate = flow.rate;
    changes_.push_back({flow.owner, flow.remaining / flow.rate});
  }
  touched_.clear();
  if (watcher_) report_loads();
  return changes_;
}

void Sharing::watch(std::function<void(int, BytesPerSecond)> watcher) {
  watcher_ = std::move(watcher);
}

Seconds Sharing::busy_time(int resource) const {
  return resources_[resource].carried / resources_[resource].capacity;
}

void Sharing::set_rate(Flow& flow, BytesPerSecond rate) {
  if (rate == flow.rate) return;
  for (const Claim& claim : flow.claims) {
    resources_[claim.resource].load += claim.weight * (rate - flow.rate);
    if (watcher_) reloaded_.push_back(claim.resource);
  }
  flow.rate = rate;
}

// One at a time, because the others may have room once it holds the flow back.
void Sharing::bind_most_overloaded(const Flow& flow) {
  int worst = -1;
  double worst_ratio = 1 + load_tolerance;
  for (const Claim& claim : flow.claims) {
    const Resource& resource = resources_[claim.resource];
    // The solver has just had its say on these.
    if (resource.visit == round_ || resource.load <= resource.capacity * worst_ratio) continue;
    worst = claim.resource;
    worst_ratio = resource.load / resource.capacity * (1 + load_tolerance);
  }
  if (worst < 0 || resources_[worst].binding) return;
  resources_[worst].binding = true;
  unsettled_.push_back(worst);
}

void Sharing::pose_group(int first_resource) {
  group_.clear();
  problem_.capacities.clear();
  problem_.flows.clear();
  problem_.uses.clear();
  const auto pose = [this](int index) {
    Resource& resource = resources_[index];
    if (std::exchange(resource.visit, round_) != round_) {
      resource.posed_as = static_cast<std::int32_t>(problem_.capacities.size());
      problem_.capacities.push_back(resource.capacity);
      solved_.push_back(index);
    }
    return resource.posed_as;
  };
  std::size_t next = solved_.size();
  for (pose(first_resource); next < solved_.size(); ++next) {
    for (const Member& member : resources_[solved_[next]].members) {
      Flow& flow = flows_[member.flow];
      if (std::exchange(flow.visit, round_) == round_) continue;
      for (const Claim& claim : flow.claims) {
        if (!resources_[claim.resource].binding) continue;
        problem_.uses.push_back({pose(claim.resource), claim.weight});
      }
      problem_.flows.push_back({flow.limit, problem_.uses.size()});
      group_.push_back(member.flow);
    }
  }
}

void Sharing::solve_group() {
  rates_.resize(group_.size());
  if (group_.size() == 1 && !exact_) {
    rates_[0] = problem_.flows[0].limit;
  } else {
    solve(problem_, rates_);
  }
  for (std::size_t i = 0; i < group_.size(); ++i) set_rate(flows_[group_[i]], rates_[i]);
  touched_.insert(touched_.end(), group_.begin(), group_.end());
}

void Sharing::report_loads() {
  ++round_;
  for (const int index : reloaded_) {
    Resource& resource = resources_[index];
    if (std::exchange(resource.visit, round_) != round_) watcher_(index, resource.load);
  }
  reloaded_.clear();
}

}  // namespace plait::sim
