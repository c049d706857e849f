// Checks the calls that must surround a thread's tasks: HcommAcquireComm and HcommReleaseComm, the
// start and end of a batch, and the fork and join of each auxiliary thread. The vendor's library
// may accept a wrong order and misbehave later; here it is refused at once.
#pragma once

#include "virtual_cann/hcomm/comm.hpp"

namespace plait::cann {

Side calling_side();

/// Refuses a task that lacks its HcommAcquireComm or its batch, and notes it for the check that
/// every auxiliary thread is forked and joined.
void check_call_order(const Runtime& runtime, const CommThread& thread, const DeviceTask& task);
/// Whether the kernel's return or an HcommReleaseComm is still to come. Tasks can then be held back
/// and sent to the simulator together.
bool is_in_kernel_or_acquire();

}  // namespace plait::cann
