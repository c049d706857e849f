#include "backend_sim/simgrid/simgrid_network.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "backend_sim/network/ticks.hpp"

namespace plait::sim {

SimGridNetwork::SimGridNetwork(std::size_t most_resources)
    : most_resources_(most_resources), engine_(std::in_place, most_resources) {}

int SimGridNetwork::add_resource(BytesPerSecond capacity) {
  capacities_.push_back(capacity);
  carried_.push_back(0);
  loads_.push_back(0);
  return static_cast<int>(capacities_.size()) - 1;
}

FlowId SimGridNetwork::start(std::span<const Use> uses, BytesPerSecond limit, double bytes,
                             std::uint32_t owner) {
  const FlowId id = flows_.take();
  flows_[id] = {FlowState::unsent, owner, {uses.begin(), uses.end()}, limit, bytes};
  for (const auto [resource, weight] : uses) carried_[resource] += weight * bytes;
  started_.push_back(id);
  unshared_.push_back(id);
  return id;
}

void SimGridNetwork::stop(FlowId id) {
  std::erase(unshared_, id);
  switch (flows_[id].state) {
    case FlowState::unsent: std::erase(started_, id); break;
    case FlowState::running: cancelled_.push_back(id); break;
    case FlowState::ended: std::erase(ended_, id); break;
  }
  // A request cancels before it starts, so the id may be used again at once.
  flows_.release(id);
}

double SimGridNetwork::withdraw(FlowId id, Seconds /*now*/) {
  const Flow flow = flows_[id];
  stop(id);
  if (flow.state == FlowState::ended) return 0;
  // A time that has passed leaves the clock where it is.
  exchange(0, false);
  const double left = reply_.remaining.back();
  for (const auto [resource, weight] : flow.uses) carried_[resource] -= weight * left;
  return left;
}

FlowNetwork::Shared SimGridNetwork::share(Seconds /*now*/) {
  predictions_.clear();
  for (const FlowId id : unshared_) predictions_.push_back({flows_[id].owner, never});
  unshared_.clear();
  if (watcher_) report_loads();
  return {predictions_};
}

FlowNetwork::Advanced SimGridNetwork::advance(Seconds until) {
  if (ended_.empty()) exchange(until - origin_, false);
  ended_owners_.clear();
  for (const FlowId id : ended_) ended_owners_.push_back(flows_[id].owner);
  ended_.clear();
  if (ended_owners_.empty() && until == never) return {never};
  // Our times are whole ticks, whereas a flow in SimGrid may end between two.
  now_ = ended_owners_.empty() ? until : std::clamp(origin_ + whole_ticks(reply_.now), now_, until);
  return {now_, ended_owners_};
}

// SimGrid's clock cannot be set, so this takes a new engine.
void SimGridNetwork::set_clock(Seconds time) {
  engine_.emplace(most_resources_);
  capacities_sent_ = 0;
  cancelled_.clear();
  origin_ = now_ = time;
}

void SimGridNetwork::watch(LoadWatcher watcher) { watcher_ = std::move(watcher); }

std::vector<Seconds> SimGridNetwork::busy_times() const {
  std::vector<Seconds> times(carried_.size());
  std::ranges::transform(carried_, capacities_, times.begin(), std::divides());
  return times;
}

/// Sends the outstanding starts and stops, and lets SimGrid run until its clock shows `until`.
void SimGridNetwork::exchange(double until, bool wants_loads) {
  protocol::Request request{until, wants_loads, {cancelled_.begin(), cancelled_.end()}};
  const auto added =
      std::span(capacities_).subspan(std::exchange(capacities_sent_, capacities_.size()));
  request.added.assign(added.begin(), added.end());
  for (const FlowId id : started_) {
    Flow& flow = flows_[id];
    flow.state = FlowState::running;
    request.started.push_back(
        {id, flow.limit, static_cast<std::uint64_t>(flow.bytes), flow.uses.size()});
    request.uses.insert(request.uses.end(), flow.uses.begin(), flow.uses.end());
  }
  started_.clear();
  cancelled_.clear();
  engine_->exchange(request, reply_);
  for (const std::uint64_t id : reply_.ended) {
    flows_[ended_.emplace_back(static_cast<FlowId>(id))].state = FlowState::ended;
  }
}

void SimGridNetwork::report_loads() {
  // A time that has passed leaves the clock where it is.
  exchange(0, true);
  for (int resource = 0; resource < std::ssize(loads_); ++resource) {
    const BytesPerSecond load = reply_.loads[resource];
    if (std::exchange(loads_[resource], load) != load) watcher_(resource, load);
  }
}

}  // namespace plait::sim
