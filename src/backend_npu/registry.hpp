// From the vendor's handles to our communicators.
#pragma once

#include <functional>
#include <memory>

#include "backend_npu/communicator.hpp"

namespace plait::npu {

/// Makes our state on first use. Throws HcclError if the handle is not a communicator.
std::shared_ptr<Communicator> communicator_of(HcclComm comm);

/// For a communicator that has just been made.
void adopt(HcclComm comm, const Overrides& overrides);

/// Drops our state if `destroy` succeeds, and returns its result.
HcclResult release(HcclComm comm, const std::function<HcclResult()>& destroy);

}  // namespace plait::npu
