// Runs the lanes of all ranks in one valid order, or explains why there is none.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/verify/lowering.hpp"

namespace plait::verify {

/// A rank's tasks in the order of issue, which numbers them.
using TaskList = std::vector<Task>;

/// Calls `execute(rank, number, task)` for every task, each wait after its signal. Throws
/// RuleViolation on a deadlock. As long as no signal can be lost, each wait has the same signal in
/// every interleaving, so that either all of them deadlock or none does.
void interleave(std::span<const TaskList> ranks, const Lowering& lowering,
                const std::function<void(Rank, std::uint32_t, const DeviceTask&)>& execute);

}  // namespace plait::verify
