// Runs a workload on a simulated cluster.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "replay/folded_calls.hpp"
#include "replay/step_times.hpp"
#include "replay/workload.hpp"
#include "service/predictor.hpp"
#include "service/tracer.hpp"

namespace plait::replay {

/// A collective that shares no link and no NPU with another while it runs takes the time that it
/// takes alone, which is simulated once. So a first pass runs the workload with those times.
/// Collectives that turn out to overlap are simulated together in the next pass, until a pass finds
/// no more overlaps. If that is too much work, groups that sit alike and start a collective at the
/// same instant run it in lockstep, as one job.
class Replay {
 public:
  /// Chooses the algorithms, and simulates nothing. Throws InputError for a collective that none
  /// can serve.
  Replay(std::shared_ptr<const Workload> workload, const Cluster& cluster,
         const Settings& settings);

  /// What `run` will take at least. Which collectives overlap, and so cost more, is not known yet.
  HostUsage cost() const;
  /// Called before each pass with the cost of all passes so far, that one included. It may throw to
  /// end the replay.
  using Admit = std::function<void(const HostUsage&)>;
  StepTimes run(Tracer* tracer = nullptr, const Admit& admit = {});

  /// The two halves of `run`. The spans are those of the nodes of `workload()`.
  std::vector<Span> time_nodes(Tracer* tracer, const Admit& admit);
  StepTimes summarise(std::span<const Span> spans, Approximations approximations) const;
  Approximations approximations() const { return approximations_; }
  /// With the compute of late and slow NPUs in nodes of its own.
  const Workload& workload() const { return *workload_; }

 private:
  /// A collective on a group, however often it is called.
  struct PlannedCall {
    /// One plan, or for `best` all contenders until `run` has picked the fastest.
    std::vector<Plan> plans;
    /// Its time when nothing else runs.
    Seconds alone = 0;
    /// Its ranks, and then its wires, numbered after the ranks of the cluster.
    std::vector<int> resources{};
    /// The first call that is the same collective on a group that sits alike.
    int kind = 0;
    /// Null until it is first simulated beside others.
    sim::Prepared prepared{};
  };

  class Pass;
  static constexpr int no_call = -1;

  void plan_calls(const Settings& settings);
  HostUsage cost_of_simulating(const std::vector<bool>& chosen, sim::Extent extent) const;
  void time_calls_alone();
  void note_approximations(const sim::Outcome& outcome);
  void choose_traced(const Tracer& tracer);
  std::vector<Span> run_until_overlaps_are_known(const Admit& admit);
  bool needs_lockstep(const HostUsage& pass) const;
  void mark_overlaps(const std::vector<Span>& spans);
  void require_live_npus(const std::vector<Span>& spans) const;
  std::vector<Rank> unfinished_ranks(const std::vector<Span>& spans) const;

  std::shared_ptr<const Workload> workload_;
  const std::vector<Node>& nodes_;
  Cluster cluster_;
  /// The cluster as collectives see it: without faults that only slow compute.
  Cluster network_;
  bool exact_;
  Simulator simulator_;
  Seconds effort_;
  Followers followers_;
  std::vector<PlannedCall> calls_;
  FoldedCalls folded_;
  /// For each node, its index in `calls_`. Compute and folded calls have none.
  std::vector<int> call_of_;
  /// For each node, whether a pass simulates its tasks, or only lets its time alone go by.
  std::vector<bool> simulated_;
  /// The schedules of each set of calls that has run in lockstep.
  std::map<std::vector<int>, sim::Prepared> prepared_in_lockstep_;
  /// Whether the next pass does that.
  bool in_lockstep_ = false;
  bool traces_tasks_ = false;
  Approximations approximations_;
};

}  // namespace plait::replay
