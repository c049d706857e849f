#include "core/planner/analytic_timer.hpp"

#include <algorithm>
#include <cmath>

#include "core/algorithms/realign.hpp"
#include "core/algorithms/shape.hpp"
#include "core/fabric/lane_scope.hpp"
#include "core/planner/time_on_lane.hpp"
#include "core/topology/network/switch_fabric.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

// About how many flows a hash puts on the fullest uplink (Raab and Steger, "Balls into Bins").
double fullest_uplink(double flows, int uplinks) {
  const double mean = flows / uplinks;
  return std::min(flows, mean + std::sqrt(2 * mean * std::log(uplinks)));
}

}  // namespace

AnalyticTimer::AnalyticTimer(const Team& team, Rank rank, const Call& call,
                             std::span<const int> uplink_sharers, Engine engine, Seconds limit)
    : team_(team),
      rank_(rank),
      uplink_sharers_(uplink_sharers),
      engine_(engine),
      device_(team.cluster().product().device),
      costs_(device_.costs(engine)),
      rates_on_user_memory_(rates_on_user_memory(team, engine, call)),
      limit_(limit),
      issued_(costs_.launch) {}

void AnalyticTimer::enqueue(const Task& task) {
  LaneTimes& lane = lanes_[static_cast<int>(task.lane)];
  lane.clock = std::max(lane.clock, issued_);
  issued_ += costs_.issue;
  ++tasks_;
  if (lane.clock > limit_) throw OverLimit();
  if (task.verb == Verb::wait) return wait_for(task, lane);

  lane.clock += time_on_lane(costs_, task.verb, team_.cores());
  if (task.verb == Verb::signal) {
    if (task.peer != no_peer && mirrors_signals_) {
      PeerTimes& peer = peers_[task.peer];
      peer.signalled = std::max(peer.sent, lane.clock + link(task.peer).latency);
    } else if (task.peer != no_peer) {
      if (task.signal == LaneScope::ready) lane.granted = lane.clock;
    } else if (task.signal == Signal{0}) {
      lanes_[static_cast<int>(task.target)].forked = lane.clock;
    } else {
      lanes_[static_cast<int>(task.signal)].joined = lane.clock;
    }
  } else if (task.peer == no_peer) {
    const BytesPerSecond rate = device_.task_rate(engine_, team_.cores(), {}, reduces(task.verb));
    lane.clock += static_cast<double>(task.to.length) / rate;
  } else {
    const Link path = link(task.peer);
    Seconds& sent = peers_[task.peer].sent;
    const Seconds start = std::max(sent, lane.clock + path.latency);
    const bool reads = reads_remote(task.verb);
    sent = transfer(lane, reads ? task.peer : rank_, reads ? rank_ : task.peer,
                    reads ? task.to : task.from, reduces(task.verb), start);
    if (reads || !path.posted) lane.clock = sent;
  }
}

void AnalyticTimer::wait_for(const Task& task, LaneTimes& lane) {
  Seconds arrival = 0;
  if (task.peer == no_peer) {
    arrival = task.signal == Signal{0} ? lane.forked : lanes_[static_cast<int>(task.signal)].joined;
    if (task.signal == Signal{0}) lane.granted = arrival;
  } else if (mirrors_signals_) {
    arrival = peers_[task.peer].signalled;
  } else if (task.signal == LaneScope::ready) {
    arrival = lane.granted + link(task.peer).latency;
  } else if (task.signal == LaneScope::done) {
    arrival = peers_[task.peer].visited;
  } else {
    arrival = peers_[task.peer].sent + costs_.signal + link(task.peer).latency;
  }
  lane.clock = std::max(lane.clock, arrival);
}

void AnalyticTimer::visited(Lane on, const Exchange::Partner& partner) {
  const LaneTimes& lane = lanes_[static_cast<int>(on)];
  const Rank peer = partner.peer.at(0);
  const Link path = link(peer);
  Seconds clock = std::max({lane.clock, issued_, lane.granted + path.latency});
  Seconds end = 0;
  for (const Exchange::Move& move : partner.visits) {
    const Slice local = move.local.at(0);
    if (local.length == 0) continue;
    clock += costs_.task;
    end = transfer(lane, move.reads ? rank_ : peer, move.reads ? peer : rank_, local, move.reduces,
                   std::max(end, clock + path.latency));
    if (move.reads || !path.posted) clock = end;
  }
  peers_[peer].visited = std::max(end, clock + costs_.signal + path.latency);
}

void AnalyticTimer::multiply(Lane on, double times, const std::function<void()>& work) {
  Seconds& clock = lanes_[static_cast<int>(on)].clock;
  const Seconds began = clock = std::max(clock, issued_);
  const Seconds first_issued = issued_;
  work();
  clock += (clock - began) * (times - 1);
  issued_ += (issued_ - first_issued) * (times - 1);
}

// Tasks arrive lane by lane, not in the order of time, so a transfer that is timed later may really
// overlap this one. A wire therefore counts as idle only if it fell free before the lane was
// forked; otherwise the transfer queues behind its load. Posted transfers do arrive roughly in the
// order of time, so for them the wire need only be free at their start.
Seconds AnalyticTimer::transfer(const LaneTimes& lane, Rank from, Rank to, Slice local,
                                bool reduces, Seconds start) {
  if (from == to) throw RuleViolation("a rank has no channel to itself");
  const Cluster& cluster = team_.cluster();
  const int paths = cluster.route(team_.members()[from], team_.members()[to], route_,
                                  team_.detour(), local.length);
  const double bytes = static_cast<double>(local.length) / paths;
  const Link path = team_.link(from, to);
  BytesPerSecond rate = device_.task_rate(engine_, team_.cores(), path.kind, reduces);
  if (local.region != Region::scratch)
    rate = std::min(rate, rates_on_user_memory_[reduces ? 1 : 0]);
  Seconds end = start + bytes / std::min(path.bandwidth, rate);
  for (const WireId id : route_) {
    const Wire& wire = cluster.wire(id);
    Seconds busy = bytes / wire.bandwidth;
    WireId shared = id;
    if (wire.level == Level::spine) {
      const SwitchFabric& switches = cluster.switch_fabric();
      UplinkWire uplink = switches.uplink_of(id);
      const int uplinks = switches.tiers()[uplink.tier].wires_per_subtree;
      const double flows = flows_on_uplinks(uplink_sharers_[uplink.tier], from, to);
      // This transfer may be on the fullest uplink. Later transfers may take any other, so they
      // find the subtree's uplinks busy for only the mean load.
      end = std::max(end, start + busy * fullest_uplink(flows * paths, uplinks));
      busy *= flows / uplinks;
      uplink.index = 0;
      shared = switches.wire_of(uplink);
    } else if (wire.is_uplink()) {
      busy *= flows_on_uplinks(uplink_sharers_.back(), from, to);
    }
    Seconds& free = wire_free_[shared];
    if (free <= (path.posted ? start : std::max(lane.forked, lanes_[0].clock))) free = start;
    free += busy;
    end = std::max(end, free);
  }
  return end;
}

// How many flows leave a subtree at once, if every rank sends the same distance along the team. In
// a ring, where that distance is 1, only the subtree's last rank sends to another subtree.
double AnalyticTimer::flows_on_uplinks(int sharers, Rank from, Rank to) const {
  const int apart = std::abs(from - to);
  return std::min({sharers, apart, team_.size() - apart});
}

}  // namespace plait
