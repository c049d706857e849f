// Chooses the fewest ranks that give the same time as simulating all of a job's.
#pragma once

#include "backend_sim/job/simulated_ranks.hpp"

namespace plait::sim {

/// One rank of each symmetry class, or every rank if the job has no symmetry. Operands are left
/// out, so the result serves for time alone. In a large job, only the simulated ranks have their
/// rules checked.
SimulatedRanks fewest_ranks(const Job& job);

/// Whether the signatures of all ranks may be inferred from the schedules of a few islands.
bool may_infer_signatures(const Job& job);

}  // namespace plait::sim
