// The fast simulator's network: it keeps each flow at its max-min share, and predicts its end.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend_sim/network/deferred_updates.hpp"
#include "backend_sim/network/flow_network.hpp"
#include "backend_sim/network/flow_table.hpp"

namespace plait::sim {

/// Rates are max-min fair if they fit, and each flow is at its limit or has a *bottleneck*: a full
/// resource on which no flow is faster. So a change to a resource reaches only the flows whose
/// bottleneck it is, then the other bottlenecks that those flows cross, and so on. SimGrid's solver
/// gets that *group* of flows, with all others fixed at their rates. If the result breaks the
/// condition anywhere, the group is widened and solved again.
///
/// Where groups grow too large for that, DeferredUpdates has many changes solved together.
class MaxMinNetwork final : public FlowNetwork {
 public:
  /// With `exact`, the group is all flows that any chain of resources joins to a change, and no
  /// update is deferred. Throws Error if the solver cannot be loaded.
  MaxMinNetwork(std::span<const double> capacities, bool exact,
                std::int64_t solve_budget = DeferredUpdates::usual_budget);
  MaxMinNetwork(const MaxMinNetwork&) = delete;
  MaxMinNetwork& operator=(const MaxMinNetwork&) = delete;

  int add_resource(BytesPerSecond capacity) override;
  FlowId start(std::span<const Use> uses, BytesPerSecond limit, double bytes,
               std::uint32_t owner) override;
  void stop(FlowId id) override;
  double withdraw(FlowId id, Seconds now) override;
  Shared share(Seconds now) override;
  /// Every end is predicted, so the caller's events are all that there is.
  Advanced advance(Seconds until) override { return {until}; }
  void set_clock(Seconds /*time*/) override {}

  void watch(LoadWatcher watcher) override;
  std::vector<Seconds> busy_times() const override;
  SharingEffort effort() const override {
    return {flows_solved_, uses_visited_, deferred_.count()};
  }

 private:
  using Claim = FlowTable::Claim;
  using Flow = FlowTable::Flow;
  using Member = FlowTable::Member;
  using Resource = FlowTable::Resource;

  /// The rates of the fastest flows on a resource, within the group and outside it.
  struct Fastest {
    BytesPerSecond in_group = 0;
    BytesPerSecond fixed = 0;
  };

  void set_rate(Flow& flow, BytesPerSecond rate);
  void set_bottleneck(Flow& flow, int resource);
  void mark_dirty(int index, bool crowded);
  bool solve_changes();
  void solve_all();
  bool bind_most_overloaded(const Flow& flow);
  void begin_group();
  bool gather_group(int first_resource);
  int add_to_problem(int index);
  void add_flows_of(int index);
  void solve_group();
  void find_bottleneck(Flow& flow);
  void report_loads();

  bool exact_;
  FlowTable table_;
  DeferredUpdates deferred_;
  /// Numbers the searches through flows and resources, so that their marks need no clearing.
  std::uint64_t visit_ = 0;
  std::uint64_t flows_solved_ = 0;
  std::uint64_t uses_visited_ = 0;

  /// Binding resources whose flows are yet to be solved, are being solved, and have been solved.
  std::vector<int> dirty_;
  std::vector<int> solving_;
  std::vector<int> solved_;
  /// Flows whose rate may have changed at this instant.
  std::vector<FlowId> touched_;

  /// The problem for the solver, and which of our flows and resources it is made of.
  SharingProblem problem_;
  std::vector<FlowId> group_;
  std::vector<int> group_resources_;
  std::vector<Fastest> fastest_;
  std::vector<double> rates_;

  LoadWatcher watcher_;
  /// Resources whose load has changed since the last report, with repeats.
  std::vector<int> load_changed_;
};

}  // namespace plait::sim
