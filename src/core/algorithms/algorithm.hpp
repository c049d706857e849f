// An algorithm, and the ones that Plait ships. README.md in this folder defines the terms that they
// use, such as island, rail, chunk and tick, and the symbols of their costs.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/algorithms/team.hpp"
#include "core/fabric/schedule.hpp"
#include "plait/collective.hpp"

namespace plait {

struct Algorithm {
  std::string name;
  std::string summary;
  /// The reason why it cannot run this call, or nothing if it can. All ranks must get the same
  /// answer from their own calls, or some would wait for others that have given up.
  std::function<std::optional<std::string>(const Team&, const Call&)> obstacle;
  /// Enqueues the tasks of the fabric's rank. The call must have no obstacle.
  std::function<void(Fabric&, const Team&, const Call&)> run;
  /// Set only if the algorithm can overlap its stages. It gives the same algorithm with the data
  /// cut into at least this many chunks. The planner picks the number.
  std::function<Algorithm(int chunks)> in_chunks{};
  /// Whether all islands run the same tasks, apart from the effects of a root, a short last block
  /// or a count of islands that is no power of two. The simulator may then examine a few islands
  /// and infer the others.
  bool uniform = false;
  /// Whether it may overwrite the input, its own and on symmetric memory its peers'. Only a model
  /// of the vendor's library does, and libhccl.so cannot run it.
  bool works_in_input = false;
};

/// The algorithms that `auto` chooses from. Where two are equally fast, the earlier one wins.
std::span<const Algorithm> builtin_algorithms();
/// A built-in algorithm, or one that the name composes from patterns: see docs/algorithms.md.
/// Throws InputError, with a suggestion, for any other name. The names that start with `hccl-`
/// belong to core/stock, whose any_algorithm_named knows both kinds.
Algorithm algorithm_named(std::string_view name);

/// Throws Unsupported if the algorithm has an obstacle.
void require_served(const Algorithm& algorithm, const Team& team, const Call& call);

/// What `rank` enqueues for its call. Throws Unsupported if the algorithm has an obstacle.
Schedule record(const Algorithm& algorithm, const Team& team, Rank rank, const Call& call);

}  // namespace plait
