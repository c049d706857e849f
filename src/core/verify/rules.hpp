// The rules of the Fabric that one rank can check alone.
#pragma once

#include <cstdint>
#include <string>

#include "core/fabric/schedule.hpp"
#include "plait/algorithm.hpp"

namespace plait::verify {

enum class Depth : std::uint8_t {
  /// In a long repeat whose peers stay the same, checks the first and last iterations task by task,
  /// and of the others only that their operands are in bounds. It may miss an error, but never
  /// rejects a correct schedule.
  quick,
  every_iteration,
};

/// Checks bounds, budgets, operands, the use of channels, and how lanes fork, signal and join.
/// Throws RuleViolation, naming the rank, the lane and the task.
void check_rules(const Hardware& hardware, Rank rank, const Call& call, const Schedule& schedule,
                 Depth depth = Depth::quick);

/// As "rank 2, lane 1, task 7 (copy output[0, 8) from input[0, 8))". A rank's tasks count from 0 in
/// the order of issue.
std::string locate(Rank rank, std::uint64_t number, const Task& task);

}  // namespace plait::verify
