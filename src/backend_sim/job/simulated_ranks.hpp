// Which ranks of a job are simulated, and what each of them runs.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "backend_sim/job/compiled_schedule.hpp"
#include "backend_sim/shortcuts/symmetry.hpp"
#include "backend_sim/simulation.hpp"

namespace plait::sim {

/// A channel between two ranks of a team.
struct Channel {
  Rank from = 0;
  Rank to = 0;
};

struct Role {
  Rank rank = 0;
  Program program;
  /// If folded: for each peer, the equivalent channel that ends at a simulated rank.
  std::unordered_map<Rank, Channel> mirrors{};
};

struct Cast {
  std::vector<Role> roles;
  /// Null if every rank is simulated.
  std::shared_ptr<const Folding> folding{};
};

/// Records, checks and compiles every rank's schedule.
Cast cast_every_rank(const Job& job, bool keep_operands);

/// Whether a few islands' schedules may speak for the job.
bool may_extrapolate(const Job& job);
/// Whether its repeats may be skipped: not if a part goes down on a date, which a skip could pass.
bool may_skip(const Job& job);

/// For time alone: one rank of each kind, or every rank where nothing folds. A large job's rules
/// are checked on those ranks only.
Cast cast_fewest_ranks(const Job& job);

/// Throws JobFailure if the job has been cancelled.
void check_cancel(const Job& job);

}  // namespace plait::sim
