// The ways to simulate fewer ranks than a job has, from exact to rough.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "backend_sim/job/simulated_ranks.hpp"
#include "backend_sim/shortcuts/symmetry.hpp"

namespace plait::sim {

/// Operands are left out, so the results serve for time alone. In a large job, only the simulated
/// ranks have their rules checked.
class RankReduction {
 public:
  /// The job must outlive this.
  explicit RankReduction(const Job& job);

  /// The fewest classes that were found to give the same time as simulating every rank.
  const RankClasses& exact() const { return exact_; }
  /// Classes that are fewer than those, from the fewest. Their ranks are only roughly alike.
  std::vector<RankClasses> approximations() const;
  /// The processor time that recording one schedule for each class takes.
  Seconds recording_cost(const RankClasses& classes) const;

  /// For a job that is alone on its machine. Nothing if a rank turns out to differ from what was
  /// inferred of it.
  std::optional<SimulatedRanks> alone(const RankClasses& classes);
  /// The same beside other jobs, with the copies that `in_lockstep` takes.
  std::optional<SimulatedRanks> beside_others(const RankClasses& classes,
                                              std::span<const Team> copies);

 private:
  RankSignature signature(Rank rank, bool checks = false);
  std::vector<RankSignature> find_signatures();
  void refine();
  std::optional<std::vector<RankProgram>> programs_of(const RankClasses& classes);

  const Job& job_;
  ScheduleCache schedules_;
  /// The hashes of tasks met so far.
  std::unordered_set<std::uint64_t> seen_;
  /// False if the signatures were inferred from ranks that had only their skeletons in common.
  bool knows_tasks_ = true;
  /// Its signatures are found with the members above.
  Channels channels_;
  RankClasses exact_;
  std::shared_ptr<const ResourceClasses> exact_resources_;
  /// The classes after some rounds of refinement. Each has at least twice as many as the one
  /// before.
  std::vector<RankClasses> rounds_;
};

/// Whether the signatures of all ranks may be inferred from the schedules of a few islands.
bool may_infer_signatures(const Job& job);

}  // namespace plait::sim
