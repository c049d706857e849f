// Whether PLAIT_MODE=auto runs a call or forwards it to the vendor's library. libhccl.so and
// `--algo deployed` both ask here.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/planner/planner.hpp"
#include "core/stock/vector_kernel_rules.hpp"
#include "core/topology/expansion_mode.hpp"

namespace plait {

/// The reason to forward every call of a communicator for which `enables_retry` holds.
inline constexpr const char* only_vendor_retries = "only the vendor offers HCCL_OP_RETRY_ENABLE";

/// Nothing means that Plait runs the call. `ours` is the planner's `auto` for it, and `hccl_algo`
/// the value of HCCL_ALGO. Every rank gets the same answer, which for an alltoallv does not depend
/// on the counts. It may run the cost model, so keep the answer with the call's plan.
std::optional<std::string> reason_to_forward(const Planner& planner, const Call& call,
                                             const Choice& ours, ExpansionMode vendor_mode,
                                             std::string_view hccl_algo);

}  // namespace plait
