// Which ranks of a job are simulated, and what each of them runs.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "backend_sim/job/compiled_schedule.hpp"
#include "backend_sim/job/job.hpp"
#include "backend_sim/network/symmetry_classes.hpp"

namespace plait::sim {

/// The two ends of a channel, numbered in the team.
struct RankPair {
  Rank from = 0;
  Rank to = 0;
};

/// A simulated rank, and its tasks.
struct RankProgram {
  Rank rank = 0;
  CompiledSchedule schedule;
  /// Under symmetry reduction: for each peer, the channel that is equivalent to the one from this
  /// rank to that peer, and that ends at a simulated rank.
  std::unordered_map<Rank, RankPair> equivalent_channels{};
};

struct SimulatedRanks {
  std::vector<RankProgram> programs;
  /// Null if every rank is simulated.
  std::shared_ptr<const SymmetryClasses> symmetry{};
};

/// Records, checks and compiles the schedules of a job's ranks, and keeps what it has compiled.
class ScheduleCache {
 public:
  /// The job must outlive this. Operands are needed for data, for traces and for the race checker.
  ScheduleCache(const Job& job, bool keep_operands);

  /// Throws JobFailure if the job has been cancelled.
  Schedule record(Rank rank) const;
  /// Throws RuleViolation if the rank's schedule breaks a rule. Each rank is checked only once.
  void check(Rank rank, const Schedule& schedule);
  const CompiledSchedule& compile(Rank rank, const Schedule& schedule);
  /// Null unless the rank has been compiled.
  const CompiledSchedule* find(Rank rank) const;

  /// Does whichever of those steps the rank still lacks, and moves the result out of the cache.
  RankProgram take(Rank rank);
  SimulatedRanks take_all();

 private:
  const Job& job_;
  Hardware hardware_;
  ScheduleCompiler compiler_;
  std::vector<std::optional<CompiledSchedule>> compiled_;
  std::vector<bool> checked_;
};

/// Records, checks and compiles every rank's schedule.
SimulatedRanks every_rank(const Job& job, bool keep_operands);

}  // namespace plait::sim
