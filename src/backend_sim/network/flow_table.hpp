// The flows and resources of the fast network, on which both its exact and its deferred updates
// work.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "backend_sim/network/flow_network.hpp"
#include "backend_sim/network/pool.hpp"

namespace plait::sim {

/// A flow's *bottleneck* is a full resource on which no other flow is faster. A flow that runs at
/// its own limit has none, which is written -1.
struct FlowTable {
  /// A flow's use of one resource.
  struct Claim {
    std::int32_t resource = 0;
    float weight = 1;
    /// Its index in the resource's `members`.
    std::uint32_t place = 0;
  };
  struct Flow {
    std::vector<Claim> claims;
    BytesPerSecond limit = 0;
    double bytes = 0;
    /// The solver's working value, which may change several times within an instant.
    BytesPerSecond rate = 0;
    /// The rate behind the latest prediction, or 0 before the first. `remaining` bytes were left at
    /// the time `since`.
    BytesPerSecond applied_rate = 0;
    double remaining = 0;
    Seconds since = 0;
    Seconds began = 0;
    /// The latest search that reached it, and the latest update in which it was solved.
    std::uint64_t visit = 0;
    std::uint64_t update = 0;
    /// `no_id` once it has been stopped.
    std::uint32_t owner = no_id;
    /// Its index in `live`.
    std::uint32_t place = 0;
    /// These go with `rate` and `applied_rate`.
    std::int32_t bottleneck = -1;
    std::int32_t applied_bottleneck = -1;
  };
  /// A flow as a resource lists it, with the index of the matching claim.
  struct Member {
    FlowId flow = 0;
    std::uint32_t claim = 0;
    float weight = 1;
  };
  struct Resource {
    BytesPerSecond capacity = 0;
    BytesPerSecond load = 0;
    /// The load if every flow were at its limit.
    BytesPerSecond demand = 0;
    /// The bytes of all flows that have ever started on it.
    double carried = 0;
    std::vector<Member> members;
    /// The latest search that reached it, and its number in the problem that this search made.
    std::uint64_t visit = 0;
    std::int32_t index_in_problem = 0;
    /// How many flows have it as their bottleneck.
    std::int32_t bottleneck_of = 0;
    /// It is a bottleneck, or has been overloaded at this instant. The solver sees no other.
    bool binding = false;
    /// Its flows must be solved again.
    bool dirty = false;
    /// It has gained load, so even flows with another bottleneck may have to slow down.
    bool crowded = false;

    /// Each flow's rate if all got the same.
    BytesPerSecond even_share() const {
      double weights = 0;
      for (const Member& member : members) weights += member.weight;
      return capacity / std::max(weights, 1.0);
    }
  };

  /// Predicts the flow's end anew if the solver has changed its rate by more than a rounding error.
  void apply_solved_rate(Flow& flow, Seconds from, Seconds now) {
    constexpr double rounding = 1e-13;
    flow.applied_bottleneck = flow.bottleneck;
    if (std::abs(flow.rate - flow.applied_rate) <= flow.rate * rounding) return;
    apply_rate(flow, flow.rate, from, now);
  }

  /// Predicts the flow's end as if it had run at `rate` since the time `from`, or since it began if
  /// that is later.
  void apply_rate(Flow& flow, BytesPerSecond rate, Seconds from, Seconds now) {
    if (flow.applied_rate == 0) flow.began = now;
    from = std::max(from, flow.began);
    const double moved = flow.applied_rate * (from - flow.since) + rate * (now - from);
    flow.remaining = std::max(0.0, flow.remaining - moved);
    flow.since = now;
    flow.applied_rate = rate;
    predictions.push_back({flow.owner, flow.remaining / rate});
  }

  std::vector<Resource> resources;
  Pool<Flow> flows;
  /// The flows in progress. Ids are reused, so their order depends on all earlier flows. The order
  /// of this list does not, which keeps rounding errors the same whatever ran before.
  std::vector<FlowId> live;
  /// How many flows have a bottleneck.
  std::int64_t bottlenecked = 0;
  /// Numbers the updates of rates. It grows each time that one is completed.
  std::uint64_t update = 1;
  /// Those made at this instant.
  std::vector<FlowNetwork::Prediction> predictions;
};

}  // namespace plait::sim
