// Lets one rank of each class stand for all of it.
//
// The ranks of a class run in *lockstep*: each task starts on all of them together, and ends when
// it has ended on the slowest. So a transfer gets the rate of the most hindered of those that it
// stands for, and a wait ends when every rank of the class has had its signal. Where ranks are
// exactly alike that changes nothing. Otherwise it is an approximation, and mostly a slow one.
#pragma once

#include <memory>
#include <span>

#include "backend_sim/job/simulated_ranks.hpp"
#include "backend_sim/shortcuts/symmetry.hpp"

namespace plait::sim {

/// `programs` are those of the classes' representatives, in ascending order. `resources` may be
/// null. Each rank also stands for the rank of the same number in each of the `copies`, which are
/// teams of the same size; `resources` must then be null.
SimulatedRanks in_lockstep(const Channels& channels, const RankClasses& classes,
                           std::vector<RankProgram> programs,
                           std::shared_ptr<const ResourceClasses> resources,
                           std::span<const Team> copies = {});

}  // namespace plait::sim
