// Compares what a collective has left in symbolic memory with what its operator means.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "core/verify/lowering.hpp"
#include "core/verify/provenance.hpp"
#include "core/verify/verifier.hpp"

namespace plait::verify {

/// Returns what the trees of the outputs prove. Throws RuleViolation for the first wrong byte.
Proof check_outputs(Provenance& memory, std::span<const Call> calls, const Lowering& lowering,
                    const std::function<std::string(TaskId)>& name_of_task);

}  // namespace plait::verify
