// Functions that hcomm exports but declares in no public header, with the signatures of its 9.2.0.
//
// On A2 and A3 a dispatcher turns primitives into tasks. Each communicator has one, which its
// channels use. Copies, reductions and thread notifies use that of the calling thread instead, and
// no public call changes which one that is.
#pragma once

#include <hccl/hccl_types.h>

#pragma GCC visibility push(default)

extern "C" {
/// By the communicator's name.
bool FindDispatcherByCommId(void** ctx, const char* commId);
/// The calling thread's. A thread that has none takes that of the communicator, if there is one.
void* GetDispatcherCtx(const char* commId);
HcclResult SetDispatcherCtx(void* ctx);
/// For all waits in the dispatcher's graphs, in seconds. 0 is no limit.
HcclResult HcclSetExecTimeOut(void* dispatcher, int32_t execTimeOut);
}

/// The member function hccl::DispatcherCtx::GetDispatcher, for a `ctx` as above.
void* DispatcherOfCtx(void* ctx) asm("_ZNK4hccl13DispatcherCtx13GetDispatcherEv");

/// A setting of the calling thread. A batch is recorded as a graph only in OP_BASE, the default.
enum class HcclWorkflowMode {
  HCCL_WORKFLOW_MODE_OPS_KERNEL_INFO_LIB = 0,
  HCCL_WORKFLOW_MODE_OP_BASE = 1,
};
HcclWorkflowMode GetWorkflowMode();
HcclResult SetWorkflowMode(HcclWorkflowMode mode);

#pragma GCC visibility pop
