// Simulates pending work to its end. Each step starts no sooner than its host had issued it.
#pragma once

#include "virtual_cann/server/pending_work.hpp"

namespace plait::cann {

/// None of the work may be missing. Afterwards each of its steps has either run or been dropped,
/// and each of its marks is reached. A race, a cycle of waits, a timeout or a fault fails the
/// communicator.
void run_timed(World& world, const PendingWork& work);

}  // namespace plait::cann
