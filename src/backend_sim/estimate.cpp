#include <algorithm>

#include "backend_sim/job.hpp"
#include "core/base/arithmetic.hpp"

namespace plait::sim {

Estimate estimate(const Job& job, bool with_data) {
  const int ranks = job.team.size();
  double tasks = 0;
  Bytes scratch = 0;
  const Schedule schedule = job.schedule(0);
  for (const Passage& passage : schedule.passages) {
    tasks += static_cast<double>(passage.times) * static_cast<double>(passage.body.size());
  }
  if (with_data) scratch = std::min(job.team.limits().scratch, 2 * job.calls.bytes());
  tasks *= static_cast<double>(ranks) * job.iterations;
  return {tasks, tasks * 2e-7, 40 * MiB + ranks * (16 * KiB + scratch)};
}

}  // namespace plait::sim
