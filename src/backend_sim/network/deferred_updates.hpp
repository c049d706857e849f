// Keeps the cost of sharing bandwidth in proportion to the number of flows, by approximation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "backend_sim/network/flow_table.hpp"

namespace plait::sim {

/// Where many flows contend and each starts and ends at its own time, every start or stop changes
/// the rates of a large part of them, so exact updates cost the square of their number.
///
/// Solving therefore has a *budget*, counted in flows solved, to which each start or stop adds a
/// little. When an update would exceed it, a *deferral* begins: starts and stops accumulate, and
/// the flows that they affect run at estimated rates. The deferral ends with one solve of all
/// flows. Each new rate is then applied from the past time at which it should have changed, which
/// cancels most of the error.
class DeferredUpdates {
 public:
  /// About a second of processor time, so that small jobs are never approximated.
  static constexpr std::int64_t usual_budget = 1 << 21;

  /// How many flows may be solved for each start or stop, while `flows` have a bottleneck. Few
  /// flows get more, since each of them matters more and together they cost little.
  /// docs/performance.md has the errors that result.
  static std::int64_t solves_per_change(std::int64_t flows) {
    return std::max(least_solves_per_change, (1 << 18) / std::max<std::int64_t>(flows, 1));
  }

  /// The table must outlive this, and have no resources yet.
  DeferredUpdates(FlowTable& table, std::int64_t budget);

  void note_new_resource() { change_times_.emplace_back(); }
  void note_start(FlowId id);
  /// To be called while the flow still counts in the demand of its resources.
  void note_stop(const FlowTable::Flow& flow) { note_change(flow); }

  bool can_afford(std::size_t flows) const { return static_cast<std::int64_t>(flows) <= budget_; }
  void spend(std::size_t flows) { budget_ -= static_cast<std::int64_t>(flows); }
  /// All starts and stops so far have had their exact update.
  void note_exact_update() { changes_ = 0; }

  bool is_deferring() const { return deadline_ != never; }
  /// When the deferral must end at the latest, or `never` if there is none.
  Seconds deadline() const { return deadline_; }
  /// Begins or continues a deferral, with estimates for the changes of this instant. If it is time
  /// to end it, returns false: the caller must solve all flows, and pass them to `catch_up`.
  bool defer(Seconds now);
  /// Applies the solved rates, each from the time at which it should have changed.
  void catch_up(std::span<const FlowId> solved, Seconds now);
  /// To be called last in each `share`.
  void end_instant();

  /// How many deferrals have used estimated rates.
  std::uint64_t count() const { return count_; }

 private:
  using Flow = FlowTable::Flow;
  using Resource = FlowTable::Resource;

  static constexpr std::int64_t least_solves_per_change = 64;

  /// The starts and stops on one resource, with the sum of their times since the deferral began.
  struct ChangeTimes {
    Seconds sum = 0;
    int count = 0;
  };
  /// The latest estimate of a flow's share of one resource, and when it was made.
  struct CachedShare {
    BytesPerSecond share = 0;
    std::uint64_t update = 0;
    std::int64_t members = 0;
  };

  void note_change(const Flow& flow);
  Seconds median_flow_time() const;
  Seconds mean_change_time(int old_bottleneck, int new_bottleneck, Seconds now) const;
  void estimate_flows_of(int index, Seconds now);
  void estimate_rate(Flow& flow, Seconds from, Seconds now);
  BytesPerSecond estimated_share(const Flow& flow, int index);
  BytesPerSecond share_beside_slower_flows(const Flow& flow, int index) const;

  FlowTable& table_;
  std::int64_t full_budget_;
  std::int64_t budget_;
  /// Starts and stops of contending flows whose update is outstanding.
  std::int64_t changes_ = 0;
  Seconds began_ = 0;
  Seconds deadline_ = never;
  std::uint64_t count_ = 0;

  /// At this instant: the new flows, and the contended resources that a flow has joined or left.
  std::vector<FlowId> started_;
  std::vector<int> changed_now_;
  /// The same resources, over the whole deferral.
  std::vector<int> changed_in_deferral_;
  /// For each resource.
  std::vector<ChangeTimes> change_times_;
  std::vector<CachedShare> cached_shares_;
};

}  // namespace plait::sim
