// An algorithm, and the ones that Plait ships.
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
  /// Why it cannot serve this call, if so. Every rank's call gives the same answer.
  std::function<std::optional<std::string>(const Team&, const Call&)> obstacle;
  /// Enqueues the part of the fabric's rank.
  std::function<void(Fabric&, const Team&, const Call&)> run;
  /// If it can overlap its stages: the same algorithm on at least this many chunks. The planner
  /// picks the number.
  std::function<Algorithm(int chunks)> in_chunks{};
  /// No island is special, unless a root, a short tail or a count of islands that is no power of
  /// two makes it so. The simulator may then judge all islands by a sample.
  bool uniform = false;
};

/// Those that `auto` chooses from.
std::span<const Algorithm> builtin_algorithms();
/// A built-in algorithm, or one that the name composes: see docs/algorithms.md. Throws InputError,
/// with a suggestion, for any other name.
Algorithm algorithm_named(std::string_view name);

/// Throws Unsupported if the algorithm has an obstacle.
void require_served(const Algorithm& algorithm, const Team& team, const Call& call);

/// What `rank` enqueues for its call. Throws Unsupported if the algorithm has an obstacle.
Schedule record(const Algorithm& algorithm, const Team& team, Rank rank, const Call& call);

}  // namespace plait
