// Which calls the vendor's library may run on vector cores, or on another engine that `stock`
// cannot time. PLAIT_MODE=auto needs this to compare Plait with what the vendor would really do.
#pragma once

#include <vector>

#include "core/algorithms/team.hpp"
#include "core/topology/expansion_mode.hpp"
#include "plait/collective.hpp"

namespace plait {

/// Whether the vendor may run the call on an engine, or with a kernel, that `stock` cannot time.
bool is_beyond_stock(const Team& team, const Call& call, ExpansionMode vendor_mode);

/// The team as the vendor's vector kernel for this call would see it: none if there is no such
/// kernel, and two if `team` does not tell whether the ordered or the unordered kernel would run.
std::vector<Team> vector_kernel_teams(const Team& team, const Call& call);

}  // namespace plait
