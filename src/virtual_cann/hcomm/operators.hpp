// The function through which libhccl_vendor.so has the simulator run the vendor's operators.
#pragma once

#include "cann_abi/announce.h"

namespace plait::cann {

HcclResult run_vendor_operator(const PlaitCall& call) noexcept;

}  // namespace plait::cann
