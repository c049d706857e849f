// The runtime's entry points that reserve addresses, allocate physical memory and map one to the
// other. An operand must lie within one mapping.
#include <acl/acl.h>
#include <sys/mman.h>

#include "core/base/arithmetic.hpp"
#include "virtual_cann/runtime/runtime.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

constexpr Bytes mapping_granularity = 2 * MiB;

}  // namespace

aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp*, aclrtMemGranularityOptions,
                                          size_t* granularity) {
  return enter_acl(__func__,
                   [&](Runtime&) { required(granularity, "granularity") = mapping_granularity; });
}

aclError aclrtReserveMemAddress(void** virPtr, size_t size, size_t, void*, uint64_t) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(virPtr, "virPtr");
    void* start =
        mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) fail_system_call("reserve addresses");
    runtime.reservations[reinterpret_cast<std::uintptr_t>(start)] = size;
    *virPtr = start;
  });
}

aclError aclrtReleaseMemAddress(void* virPtr) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const auto reservation = runtime.reservations.extract(reinterpret_cast<std::uintptr_t>(virPtr));
    if (!reservation) refuse(Status::bad_argument, "no reservation starts at {}", virPtr);
    runtime.memory.forget_mappings(virPtr, reservation.mapped());
    munmap(virPtr, reservation.mapped());
  });
}

aclError aclrtMallocPhysical(aclrtDrvMemHandle* handle, size_t size,
                             const aclrtPhysicalMemProp* prop, uint64_t) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(handle, "handle");
    Device& device = runtime.device(static_cast<int>(required(prop, "prop").location.id));
    *handle = runtime.physical_memory.add(
        std::make_shared<Allocation>(runtime.memory.commit(&device, size, MemoryKind::device)));
  });
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Allocation> physical = runtime.physical_memory.at(handle);
    if (runtime.memory.is_mapped(physical->address.region)) {
      refuse(Status::bad_argument, "the memory is still mapped");
    }
    runtime.physical_memory.remove(physical.get());
    runtime.memory.release(*physical);
  });
}

aclError aclrtMapMem(void* virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle, uint64_t) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    Allocation part = *runtime.physical_memory.at(handle);
    if (offset != 0 || size > part.size) {
      refuse(Status::bad_argument, "a mapping starts at offset 0 and has at most {} bytes",
             part.size);
    }
    const auto start = reinterpret_cast<std::uintptr_t>(virPtr);
    const auto next = runtime.reservations.upper_bound(start);
    if (next == runtime.reservations.begin() ||
        start + size > std::prev(next)->first + std::prev(next)->second) {
      refuse(Status::bad_argument, "the {} bytes at {} are not reserved", size, virPtr);
    }
    part.size = size;
    part.owner = Allocation::Owner::mapping;
    runtime.memory.map(part, virPtr);
  });
}

aclError aclrtUnmapMem(void* virPtr) {
  return enter_acl(__func__, [&](Runtime& runtime) { runtime.memory.unmap(virPtr); });
}
