#include "backend_sim/cast.hpp"

#include "core/verify/rules.hpp"
#include "plait/error.hpp"

namespace plait::sim {

Cast cast_every_rank(const Job& job, bool keep_operands) {
  const Team& team = job.team;
  const verify::Hardware hardware{team.size(), [&](Rank a, Rank b) { return team.link(a, b); },
                                  team.limits()};
  Compiler compile(team.size(), keep_operands);
  Cast cast;
  cast.roles.reserve(team.size());
  for (Rank rank = 0; rank < team.size(); ++rank) {
    check_cancel(job);
    const Schedule schedule = job.schedule(rank);
    verify::check_rules(hardware, rank, job.calls(rank), schedule);
    cast.roles.push_back({rank, compile(schedule)});
  }
  return cast;
}

void check_cancel(const Job& job) {
  if (job.cancel != nullptr && *job.cancel) throw JobFailure("the job was cancelled");
}

}  // namespace plait::sim
