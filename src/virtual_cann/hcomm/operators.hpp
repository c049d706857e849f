// The way into the stand-ins, for libhccl_vendor.so.
#pragma once

#include "cann_abi/announce.h"

namespace plait::cann {

HcclResult run_vendor_operator(const PlaitCall& call) noexcept;

}  // namespace plait::cann
