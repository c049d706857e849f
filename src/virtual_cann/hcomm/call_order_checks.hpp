// The brackets that a thread of the operating system must keep around its tasks. The hardware's
// library may let a breach pass and misbehave later; here it is refused.
#pragma once

#include "virtual_cann/hcomm/comm.hpp"

namespace plait::cann {

Side calling_side();

/// Refuses a task that lacks its HcommAcquireComm or its batch, and notes it for the check that
/// every auxiliary thread is forked and joined.
void admit(const Runtime& runtime, const CommThread& thread, const DeviceTask& task);
/// Whether a closing bracket is to come, which sends the tasks that are batched until then.
bool is_inside_brackets();

}  // namespace plait::cann
