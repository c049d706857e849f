#pragma once

#include <optional>

#include "core/algorithms/algorithm.hpp"

namespace plait {

/// An algorithm that gives less work to the ranks behind slow links and NICs, if the team has any.
/// Its name holds the weights, so a tuning table can carry it to a library that sees no faults.
std::optional<Algorithm> weighted_for_faults(const Team& team);

}  // namespace plait
