// What the vendor's AICPU kernels do to other operators of their communicator.
//
// Such a kernel does not wait for the caller's stream. It runs ahead on a stream of its own, holds
// the communicator's lock, and queues tasks whose first waits for the caller's stream.
// stock_operators.hpp queues those tasks at once, on lanes of their own, so this file adds only the
// effects that other operators can notice.
#pragma once

#include <memory>

#include "virtual_cann/server/world.hpp"

namespace plait::cann {

/// The gate of the host's oldest kernel, if its stream reaches that kernel by `time`, or else null.
/// A kernel that runs ahead must wait for this gate, so that their order follows from simulated
/// time and not from how this machine schedules threads.
std::shared_ptr<Mark> gate_of_started_kernel(World& world, Host& host, Seconds time);

/// The kernel starts once the kernels before it have returned. Then it takes the lock, and holds
/// the shared thread until the caller's stream has reached `start`.
void launch_vendor_kernel(World& world, const VendorCall& request,
                          const std::shared_ptr<LiveCall>& call, const std::shared_ptr<Mark>& start,
                          const VendorKernel& kernel);

/// The mark until which one of the member's vendor kernels keeps the lock, or null if none does.
/// A kernel keeps it while a queue is too full for its tasks, or while it may have to retry them.
std::shared_ptr<Mark> release_of_lock(const Member& member);

}  // namespace plait::cann
