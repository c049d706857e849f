// libhccl_vendor.so, the virtual CANN's version of the vendor's libhccl.so.
#include "cann_abi/operators/arguments.hpp"
#include "virtual_cann/hcomm/operators.hpp"

HcclResult plait::hccl::submit(const PlaitCall& call) noexcept {
  return cann::run_vendor_operator(call);
}
