// Runs the lanes of all ranks in one valid order, or explains why there is none.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/verify/lowering.hpp"

namespace plait::verify {

/// A rank's tasks in the order of issue. A task's number is its index.
using TaskList = std::vector<Task>;

/// Calls `execute(rank, number, task)` for every task, each wait after its signal. Throws
/// RuleViolation on a deadlock.
///
/// One order is enough to rule out deadlock. If no signal can be lost, which the race checker
/// proves, each wait is ended by the same signal in every order, so either all orders deadlock or
/// none does.
void interleave(std::span<const TaskList> ranks, const Lowering& lowering,
                const std::function<void(Rank, std::uint32_t, const DeviceTask&)>& execute);

}  // namespace plait::verify
