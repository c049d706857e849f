#include "backend_sim/job/simulated_ranks.hpp"

#include <utility>

#include "core/base/progress.hpp"
#include "core/verify/rules.hpp"
#include "plait/error.hpp"

namespace plait::sim {

ScheduleCache::ScheduleCache(const Job& job, bool keep_operands)
    : job_(job),
      hardware_(hardware_of(job.team)),
      compiler_(job.team.size(), keep_operands),
      compiled_(job.team.size()),
      checked_(job.team.size()) {}

Schedule ScheduleCache::record(Rank rank) const {
  if (job_.cancel != nullptr && *job_.cancel) throw JobFailure("the job was cancelled");
  return job_.schedule(rank);
}

void ScheduleCache::check(Rank rank, const Schedule& schedule) {
  if (!checked_[rank]) verify::check_rules(hardware_, rank, job_.calls(rank), schedule);
  checked_[rank] = true;
}

const CompiledSchedule& ScheduleCache::compile(Rank rank, const Schedule& schedule) {
  return compiled_[rank].emplace(compiler_(schedule));
}

const CompiledSchedule* ScheduleCache::find(Rank rank) const {
  return compiled_[rank] ? &*compiled_[rank] : nullptr;
}

RankProgram ScheduleCache::program(Rank rank) {
  if (!checked_[rank] || !compiled_[rank]) {
    const Schedule schedule = record(rank);
    check(rank, schedule);
    if (!compiled_[rank]) return {rank, compiler_(schedule)};
  }
  return {rank, *compiled_[rank]};
}

SimulatedRanks ScheduleCache::all_programs() {
  SimulatedRanks simulated;
  simulated.programs.reserve(job_.team.size());
  for (Rank rank = 0; rank < job_.team.size(); ++rank) {
    simulated.programs.push_back(program(rank));
    compiled_[rank].reset();
    report_progress(static_cast<double>(rank) / job_.team.size());
  }
  return simulated;
}

SimulatedRanks every_rank(const Job& job, bool keep_operands) {
  return ScheduleCache(job, keep_operands).all_programs();
}

}  // namespace plait::sim
