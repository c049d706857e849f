// Runtime objects that release themselves.
#pragma once

#include <memory>

#include "backend_npu/status.hpp"

namespace plait::npu {

/// A handle or allocation of the runtime, with the function that releases it.
using Owned = std::unique_ptr<void, aclError (*)(void*)>;

inline Owned make_stream() {
  aclrtStream stream = nullptr;
  check_acl(aclrtCreateStream(&stream), "aclrtCreateStream");
  return {stream, aclrtDestroyStream};
}

inline Owned make_event() {
  aclrtEvent event = nullptr;
  check_acl(aclrtCreateEvent(&event), "aclrtCreateEvent");
  return {event, aclrtDestroyEvent};
}

inline Owned device_memory(Bytes bytes) {
  void* memory = nullptr;
  check_acl(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST), "aclrtMalloc");
  return {memory, aclrtFree};
}

inline Owned pinned_memory(Bytes bytes) {
  void* memory = nullptr;
  check_acl(aclrtMallocHost(&memory, bytes), "aclrtMallocHost");
  return {memory, aclrtFreeHost};
}

}  // namespace plait::npu
