// Entry points for what is not simulated. Their declarations are weak, so a program that called a
// missing one would crash; here it is told why instead.
#include "virtual_cann/hcomm/comm.hpp"

namespace {

HcclResult not_simulated(const char* function, const char* feature) {
  using namespace plait::cann;
  return enter_hccl(function, [&](Runtime&) {
    refuse(Status::unsupported, "the virtual CANN does not simulate {}", feature);
  });
}

constexpr const char* zero_copy = "zero-copy transfers";

}  // namespace

HcclResult HcclCommWorkingDevNicSet(HcclComm, uint32_t*, bool*, uint32_t) {
  return not_simulated(__func__, "backup NICs");
}
HcclResult HcclCommSetMemoryRange(HcclComm, void*, size_t, size_t, uint64_t) {
  return not_simulated(__func__, zero_copy);
}
HcclResult HcclCommUnsetMemoryRange(HcclComm, void*) { return not_simulated(__func__, zero_copy); }
HcclResult HcclCommActivateCommMemory(HcclComm, void*, size_t, size_t, aclrtDrvMemHandle,
                                      uint64_t) {
  return not_simulated(__func__, zero_copy);
}
HcclResult HcclCommDeactivateCommMemory(HcclComm, void*) {
  return not_simulated(__func__, zero_copy);
}
