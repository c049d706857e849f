// Which ranks of a job are simulated, and what each of them runs.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "backend_sim/job/compiled_schedule.hpp"
#include "backend_sim/job/job.hpp"
#include "backend_sim/network/bundle.hpp"

namespace plait::sim {

/// The two ends of a channel, numbered in the team.
struct RankPair {
  Rank from = 0;
  Rank to = 0;
};

/// The channels that the ranks of a class have at one port.
struct ClassChannel {
  Bundle transfers;
  /// They may lead to several classes, or ports. One channel is listed for each, and carries its
  /// signals. So a signal is sent on each of the first list, and a wait needs one on each of the
  /// second.
  std::vector<RankPair> signals_sent;
  std::vector<RankPair> signals_awaited;
};

/// A simulated rank, and its tasks.
struct RankProgram {
  Rank rank = 0;
  CompiledSchedule schedule;
  /// The rest is empty unless the rank stands for a class. These are the class's ranks in the
  /// cluster, and what its local tasks and those with each of this rank's peers stand for.
  std::vector<Rank> devices{};
  Bundle local_tasks{};
  std::unordered_map<Rank, ClassChannel> channels{};
};

struct SimulatedRanks {
  std::vector<RankProgram> programs;
  /// Null if every resource is simulated.
  std::shared_ptr<const ResourceClasses> resources{};
  /// Ranks that are not exactly alike are held in lockstep.
  bool is_approximate = false;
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

  /// Does whichever of those steps the rank still lacks.
  RankProgram program(Rank rank);
  /// The same for every rank. It empties the cache, to spare memory.
  SimulatedRanks all_programs();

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
