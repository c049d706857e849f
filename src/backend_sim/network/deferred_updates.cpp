// The part of Sharing that puts off a costly settlement, and later makes up for the delay.
#include <algorithm>
#include <cstdlib>

#include "backend_sim/network/max_min_network.hpp"

namespace plait::sim {

void Sharing::put_off(Seconds now) {
  const bool is_new = !backlog_.is_open();
  if (is_new) backlog_.open(now, held_, typical_flow_time());
  for (const int index : changed_) backlog_.date(index, now);
  if (backlog_.is_due(now, held_)) return catch_up(now);
  effort_.backlogs += is_new ? 1 : 0;
  for (const FlowId id : started_) {
    Flow& flow = flows_[id];
    if (flow.owner != nobody) guess_rate(flow, now, now);
  }
  for (const int index : changed_) {
    if (backlog_.is_stale(index, resources_[index].members.size())) guess_again(index, now);
  }
}

// Of those that are held back. It is the median, which a few very long flows do not move.
Seconds Sharing::typical_flow_time() const {
  std::vector<Seconds> times;
  for (const FlowId id : live_) {
    const Flow& flow = flows_[id];
    if (flow.settled_rate == 0 || flow.settled_rate == flow.limit) continue;
    times.push_back(flow.bytes / flow.settled_rate);
  }
  if (times.empty()) return 0;
  const auto median = times.begin() + std::ssize(times) / 2;
  std::ranges::nth_element(times, median);
  return *median;
}

// For the flows that the resource has been holding back, or may have to.
void Sharing::guess_again(int index, Seconds now) {
  const Resource& resource = resources_[index];
  const Seconds date = backlog_.date_of_change(index, -1, now);
  backlog_.forget(index);
  const BytesPerSecond even = even_share(resource);
  for (const Member& member : resource.members) {
    Flow& flow = flows_[member.flow];
    if (flow.since == now) continue;
    if (flow.settled_bottleneck == index || flow.settled_rate > even) {
      guess_rate(flow, std::max(date, flow.since), now);
    }
  }
}

void Sharing::guess_rate(Flow& flow, Seconds from, Seconds now) {
  BytesPerSecond rate = flow.limit;
  int bottleneck = -1;
  for (const Claim& claim : flow.claims) {
    const BytesPerSecond share = likely_share(flow, claim.resource);
    if (share >= rate) continue;
    rate = share;
    bottleneck = claim.resource;
  }
  flow.settled_bottleneck = bottleneck;
  if (rate != flow.settled_rate) go_on(flow, rate, from, now);
}

BytesPerSecond Sharing::likely_share(const Flow& flow, int index) {
  Resource& resource = resources_[index];
  if (resource.demand <= resource.capacity) return flow.limit;
  // Among very many flows, one guess serves until their number has changed by this part.
  constexpr std::int64_t many = 64;
  const std::int64_t members = std::ssize(resource.members);
  if (members <= many || resource.guessed_at != instant_ ||
      std::abs(members - resource.guessed_among) * many >= members) {
    resource.guess = share_beside_slower_flows(flow, index);
    resource.guessed_at = instant_;
    resource.guessed_among = members;
  }
  return resource.guess;
}

// Supposing that the flows of other bottlenecks do not speed up.
BytesPerSecond Sharing::share_beside_slower_flows(const Flow& flow, int index) const {
  const Resource& resource = resources_[index];
  for (BytesPerSecond share = 0;;) {
    BytesPerSecond room = resource.capacity;
    double weight = 0;
    for (const Member& member : resource.members) {
      const Flow& other = flows_[member.flow];
      if (&other != &flow && other.settled_rate > 0 && other.settled_rate < share &&
          other.settled_bottleneck != index) {
        room -= member.weight * other.settled_rate;
      } else {
        weight += member.weight;
      }
    }
    if (room / weight <= share) return share;
    share = room / weight;
  }
}

void Sharing::catch_up(Seconds now) {
  settle_all();
  for (const FlowId id : touched_) {
    Flow& flow = flows_[id];
    const Seconds date = backlog_.date_of_change(flow.settled_bottleneck, flow.bottleneck, now);
    adopt_rate(flow, date, now);
  }
  backlog_.close();
}

// From nothing, since a settlement may have been given up halfway.
void Sharing::settle_all() {
  begin_group();
  touched_.clear();
  for (const std::vector<int>* list : {&unsettled_, &settling_, &solved_}) {
    for (const int index : *list) {
      Resource& resource = resources_[index];
      resource.unsettled = resource.crowded = false;
      resource.binding = resource.holds > 0;
    }
  }
  unsettled_.clear();
  settling_.clear();
  solved_.clear();

  for (const FlowId id : live_) {
    Flow& flow = flows_[id];
    const std::size_t uses = problem_.uses.size();
    for (const Claim& claim : flow.claims) {
      const Resource& resource = resources_[claim.resource];
      if (resource.demand <= resource.capacity && !resource.binding) continue;
      problem_.uses.push_back({pose(claim.resource), claim.weight});
    }
    if (problem_.uses.size() > uses) {
      problem_.flows.push_back({flow.limit, problem_.uses.size()});
      group_.push_back(id);
    } else {
      set_rate(flow, flow.limit);
      touched_.push_back(id);
    }
  }
  for (const int index : posed_) problem_.capacities.push_back(resources_[index].capacity);
  fastest_.assign(posed_.size(), {});
  if (!group_.empty()) solve_group();
  for (const int index : posed_) resources_[index].binding = resources_[index].holds > 0;
  ++instant_;
}

}  // namespace plait::sim
