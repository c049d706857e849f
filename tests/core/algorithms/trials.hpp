// Proves one algorithm on one collective, and runs it on data.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "core/algorithms/algorithm.hpp"
#include "core/verify/verifier.hpp"

namespace plait::trials {

Team team_of(const std::string& yaml, TeamOptions options = {}, std::vector<Rank> members = {});

/// Every operator, with uneven counts, roots and messages that vary with `count`.
std::vector<Collective> every_operator(int ranks, Count count, DataType type, ReduceOp reduction);

/// Each registered algorithm, and each that can overlap its stages on several chunks too.
std::vector<Algorithm> every_algorithm();

bool serves(const Algorithm& algorithm, const Team& team, const Collective& collective);

/// Throws RuleViolation.
verify::Proof prove(const Algorithm& algorithm, const Team& team, const Collective& collective);

/// Proves the schedules, and that they keep the team's promise of determinism.
testing::AssertionResult is_proved(const Algorithm& algorithm, const Team& team,
                                   const Collective& collective);

/// Simulates with data, and compares with the reference, with the time of a run without data, and
/// with the lower bound.
testing::AssertionResult runs_right(const Algorithm& algorithm, const Team& team,
                                    const Collective& collective, bool in_place);

Seconds simulated_time(const Algorithm& algorithm, const Team& team, const Collective& collective);

}  // namespace plait::trials
