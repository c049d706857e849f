// libhccl_vendor.so, which stands where the vendor's libhccl.so does on a real machine.
#include "cann_abi/operators/arguments.hpp"
#include "virtual_cann/hcomm/operators.hpp"

HcclResult plait::hccl::submit(const PlaitCall& call) noexcept {
  return cann::run_vendor_operator(call);
}
