// Compares what a collective has left in symbolic memory with what its operator means.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "core/verify/lowering.hpp"
#include "core/verify/symbolic_memory.hpp"
#include "core/verify/verifier.hpp"

namespace plait::verify {

/// Throws RuleViolation for the first wrong byte. If all are right, the result says how
/// reproducible they are, which follows from the order in which each was reduced.
Proof check_outputs(SymbolicMemory& memory, std::span<const Call> calls, const Lowering& lowering,
                    const std::function<std::string(TaskId)>& name_of_task);

}  // namespace plait::verify
