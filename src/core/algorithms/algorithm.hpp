// An algorithm, and the list of those that Plait ships.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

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
};

std::span<const Algorithm> builtin_algorithms();

/// Throws Unsupported if the algorithm has an obstacle.
void require_served(const Algorithm& algorithm, const Team& team, const Call& call);

/// What `rank` enqueues for its call. Throws Unsupported if the algorithm has an obstacle.
Schedule record(const Algorithm& algorithm, const Team& team, Rank rank, const Call& call);

}  // namespace plait
