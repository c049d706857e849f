// Flows in progress, each at its max-min share of the resources that it crosses.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "backend_sim/network/deferred_updates.hpp"
#include "backend_sim/network/sharing_effort.hpp"
#include "backend_sim/network/solver.hpp"
#include "backend_sim/pool.hpp"
#include "plait/types.hpp"

namespace plait::sim {

using FlowId = std::uint32_t;

/// Rates are max-min fair if they fit, and each flow is at its limit or has a *bottleneck*: a full
/// resource on which no flow is faster. So a change to a resource reaches only the flows that it
/// holds back, then the other bottlenecks that those cross, and so on. SimGrid solves that group
/// with all other flows fixed, and the group is widened until the condition holds again.
///
/// Where groups grow too large for that, a Backlog has many changes settled together, afterwards.
class Sharing {
 public:
  /// A flow whose rate has changed, and how long it now has to go.
  struct Change {
    std::uint32_t owner = 0;
    Seconds left = 0;
  };

  /// With `exact`, SimGrid solves all flows that any chain of resources joins to a change, and
  /// there is never a backlog.
  Sharing(std::span<const double> capacities, bool exact,
          std::int64_t allowance = Backlog::usual_allowance);

  /// The flow gets its rate in the next `share`. It has a finite limit, or at least one use.
  FlowId start(std::span<const Use> uses, BytesPerSecond limit, double bytes, std::uint32_t owner);
  void stop(FlowId id);
  /// Settles the rates after all that started and stopped at this instant.
  std::span<const Change> share(Seconds now);
  /// When `share` must be called again, even if nothing starts or stops; or `never`.
  Seconds deadline() const { return backlog_.deadline(); }

  /// Has `share` report each resource whose load it finds changed.
  void watch(std::function<void(int resource, BytesPerSecond load)> watcher);
  /// How long the bytes of all flows so far take at the resource's capacity.
  Seconds busy_time(int resource) const;
  SharingEffort effort() const { return effort_; }

 private:
  struct Claim {
    std::int32_t resource = 0;
    float weight = 1;
    /// Where the resource lists it.
    std::uint32_t place = 0;
  };
  struct Flow {
    std::vector<Claim> claims;
    BytesPerSecond limit = 0;
    double bytes = 0;
    BytesPerSecond rate = 0;
    /// From `since` on, `remaining` bytes have been going at `settled_rate`.
    BytesPerSecond settled_rate = 0;
    double remaining = 0;
    Seconds since = 0;
    Seconds began = 0;
    std::uint64_t visit = 0;
    /// The latest instant at which it was in a group.
    std::uint64_t instant = 0;
    std::uint32_t owner = nobody;
    /// Where `live_` lists it.
    std::uint32_t place = 0;
    std::int32_t bottleneck = -1;
    std::int32_t settled_bottleneck = -1;
  };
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
    double carried = 0;
    std::vector<Member> members;
    std::uint64_t visit = 0;
    /// Its number in the problem being posed.
    std::int32_t posed_as = 0;
    /// How many flows have it as their bottleneck.
    std::int32_t holds = 0;
    /// The last guess of a flow's share, at which instant, and among how many flows.
    BytesPerSecond guess = 0;
    std::uint64_t guessed_at = 0;
    std::int64_t guessed_among = 0;
    /// It is a bottleneck, or has been overloaded at this instant. No other is posed to SimGrid.
    bool binding = false;
    bool unsettled = false;
    /// Flows that it did not hold back before may have to give way.
    bool crowded = false;
  };

  void note_change(const Flow& flow);
  void set_rate(Flow& flow, BytesPerSecond rate);
  void set_bottleneck(Flow& flow, int resource);
  void unsettle(int index, bool crowded);
  bool settle();
  bool bind_most_overloaded(const Flow& flow);
  void begin_group();
  bool pose_group(int first_resource);
  int pose(int index);
  void free_flows_of(int index);
  static BytesPerSecond even_share(const Resource& resource);
  void solve_group();
  void find_bottleneck(Flow& flow);
  void adopt_rate(Flow& flow, Seconds from, Seconds now);
  void go_on(Flow& flow, BytesPerSecond rate, Seconds from, Seconds now);
  void report_loads();

  // In catch_up.cpp.
  void put_off(Seconds now);
  Seconds typical_flow_time() const;
  void guess_again(int index, Seconds now);
  void guess_rate(Flow& flow, Seconds from, Seconds now);
  BytesPerSecond likely_share(const Flow& flow, int index);
  BytesPerSecond share_beside_slower_flows(const Flow& flow, int index) const;
  void catch_up(Seconds now);
  void settle_all();

  bool exact_;
  std::vector<Resource> resources_;
  Pool<Flow> flows_;
  /// Unlike that of the pool, this order owes nothing to what came before the last pause.
  std::vector<FlowId> live_;
  /// How many flows have a bottleneck.
  std::int64_t held_ = 0;
  std::uint64_t visit_ = 0;
  std::uint64_t instant_ = 1;
  SharingEffort effort_;

  /// Binding resources whose flows must be solved again, and those that have been.
  std::vector<int> unsettled_;
  std::vector<int> settling_;
  std::vector<int> solved_;
  /// Flows whose rate may have changed at this instant.
  std::vector<FlowId> touched_;
  std::vector<Change> changes_;

  Backlog backlog_;
  /// Since the last `share`: the new flows, and the contended resources that flows have come to or
  /// left.
  std::vector<FlowId> started_;
  std::vector<int> changed_;

  /// The fastest flows on a posed resource, within the group and outside it.
  struct Fastest {
    BytesPerSecond free = 0;
    BytesPerSecond fixed = 0;
  };
  std::vector<FlowId> group_;
  std::vector<int> posed_;
  std::vector<Fastest> fastest_;
  SharingProblem problem_;
  std::vector<double> rates_;

  std::function<void(int, BytesPerSecond)> watcher_;
  std::vector<int> reloaded_;
};

}  // namespace plait::sim
