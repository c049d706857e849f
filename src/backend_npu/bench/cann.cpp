#include "backend_npu/bench/cann.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

namespace plait::bench {

CallFailed::CallFailed(const char* function, int result)
    : Error(fmt::format("{} failed with result {}", function, result)), result_(result) {}

void* find_symbol(const char* name) {
  static void* const library = [] {
    if (void* opened = dlopen("libhccl.so", RTLD_LAZY | RTLD_GLOBAL)) return opened;
    throw Error(fmt::format("{}; source a CANN's set_env.sh first", dlerror()));
  }();
  return dlsym(library, name);
}

void* need_symbol(const char* name) {
  if (void* found = find_symbol(name)) return found;
  throw Error(fmt::format("libhccl.so and the CANN under it lack {}", name));
}

Handle allocate(std::size_t bytes) {
  void* memory = nullptr;
  if (bytes > 0) PLAIT_CANN(aclrtMalloc, &memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
  return {memory, PLAIT_CANN_FUNCTION(aclrtFree)};
}

Handle create_stream() {
  aclrtStream stream = nullptr;
  PLAIT_CANN(aclrtCreateStream, &stream);
  return {stream, PLAIT_CANN_FUNCTION(aclrtDestroyStream)};
}

Handle create_event() {
  aclrtEvent event = nullptr;
  PLAIT_CANN(aclrtCreateEvent, &event);
  return {event, PLAIT_CANN_FUNCTION(aclrtDestroyEvent)};
}

}  // namespace plait::bench
