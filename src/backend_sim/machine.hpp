// The interface for those who submit device tasks themselves, as the virtual CANN does. Those who
// have whole schedules use simulation.hpp.
#pragma once

#include "backend_sim/device/machine.hpp"  // IWYU pragma: export
