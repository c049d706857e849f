// Runs a closed set of steps to its end, in the time of the hosts that issued them.
#pragma once

#include "virtual_cann/server/pending_work.hpp"

namespace plait::cann {

/// The closure lacks nothing. Afterwards each of its steps has either run or been dropped, and each
/// of its marks is reached. A race, a wait cycle, a timeout or a fault fails the communicator.
void run_epoch(World& world, const Closure& closure);

}  // namespace plait::cann
