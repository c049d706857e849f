// Each function returns 0, or the status of the call that failed.
#pragma once

#include <acl/acl_rt.h>

#include "common.h"

namespace custom_allgather {

// What the communicator keeps for the host.
struct Context {
  const Resources* on_device;
  ThreadHandle main;
  aclrtFuncHandle kernel;
};

// The first call acquires the threads and channels, and waits for the peers to do so too.
int context_of(HcclComm comm, Context& context);

int load_kernel(aclrtFuncHandle& kernel);
int launch_kernel(aclrtFuncHandle kernel, Arguments& arguments, aclrtStream stream);

}  // namespace custom_allgather
