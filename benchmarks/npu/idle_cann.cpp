#include "idle_cann.hpp"

#include <hccl/hccl.h>
#include <hccl/hccl_rank_graph.h>
#include <hccl/hcomm_primitives.h>

#include <cstdlib>
#include <string>

#include "cann_abi/unpublished.hpp"

namespace {

constexpr std::uint32_t per_server = 8;
constexpr std::uint64_t buffer_bytes = std::uint64_t{400} << 20;

std::uint64_t tasks = 0;
char any_memory = 0;

std::int32_t count_task() {
  ++tasks;
  return 0;
}

template <class Value, class Given>
HcclResult give(Value* to, Given value) {
  *to = value;
  return HCCL_SUCCESS;
}

HcclResult give_buffer(void** buffer, uint64_t* size) {
  *buffer = &any_memory;
  return give(size, buffer_bytes);
}

IdleCommunicator& idle(HcclComm comm) { return *static_cast<IdleCommunicator*>(comm); }

}  // namespace

std::uint64_t idle_tasks_issued() { return tasks; }

const char* aclrtGetSocName() { return "Ascend910B3"; }
aclError aclsysGetVersionNum(char*, int32_t* versionNum) { return give(versionNum, 90'200'000); }
aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode* mode) {
  return give(mode, ACL_RT_OVERFLOW_MODE_INFNAN);
}
aclError aclmdlRICaptureGetInfo(aclrtStream, aclmdlRICaptureStatus* status, aclmdlRI*) {
  return give(status, ACL_MODEL_RI_CAPTURE_STATUS_NONE);
}
aclError aclrtMalloc(void** devPtr, size_t, aclrtMemMallocPolicy) {
  return give(devPtr, &any_memory);
}
aclError aclrtGetDevice(int32_t* deviceId) { return give(deviceId, 0); }
aclError aclrtFree(void*) { return 0; }
aclError aclrtFreeHost(void*) { return 0; }
aclError aclrtCreateStream(aclrtStream* stream) { return give(stream, &any_memory); }
aclError aclrtDestroyStream(aclrtStream) { return 0; }
aclError aclrtDestroyEvent(aclrtEvent) { return 0; }
aclError aclrtBinaryUnLoad(aclrtBinHandle) { return 0; }
aclError aclrtSynchronizeStream(aclrtStream) { return 0; }
aclError aclrtLaunchHostFunc(aclrtStream, aclrtHostFunc, void*) { return count_task(); }

/// Reading back repeats what was written last, as if all ranks had sent the same settings.
aclError aclrtMemcpy(void* dst, size_t, const void* src, size_t count, aclrtMemcpyKind kind) {
  static std::string written;
  if (kind == ACL_MEMCPY_HOST_TO_DEVICE) {
    written.assign(static_cast<const char*>(src), count);
    return 0;
  }
  for (size_t at = 0; at < count; ++at) static_cast<char*>(dst)[at] = written[at % written.size()];
  return 0;
}

HcclResult HcclGetRankId(HcclComm, uint32_t* rank) { return give(rank, 0); }
HcclResult HcclGetRankSize(HcclComm comm, uint32_t* rankSize) {
  return give(rankSize, idle(comm).ranks);
}
HcclResult HcclGetCommName(HcclComm, char* commName) { return give(commName, '\0'); }
HcclResult HcclGetConfig(HcclConfig, HcclConfigValue* configValue) {
  return give(&configValue->value, 0);
}
HcclResult HcclGetHcclBuffer(HcclComm, void** buffer, uint64_t* size) {
  return give_buffer(buffer, size);
}
HcclResult HcclChannelGetHcclBuffer(HcclComm, ChannelHandle, void** buffer, uint64_t* size) {
  return give_buffer(buffer, size);
}
HcclResult HcclChannelAcquire(HcclComm, CommEngine, const HcclChannelDesc*, uint32_t,
                              ChannelHandle*) {
  return HCCL_SUCCESS;
}
HcclResult HcclThreadAcquire(HcclComm, CommEngine, uint32_t, uint32_t, ThreadHandle*) {
  return HCCL_SUCCESS;
}
HcclResult HcclThreadAcquireWithStream(HcclComm, CommEngine, aclrtStream, uint32_t,
                                       ThreadHandle* thread) {
  return give(thread, 1);
}

HcclResult HcclEngineCtxCreate(HcclComm comm, const char*, CommEngine, uint64_t size, void** ctx) {
  return give(ctx, idle(comm).context = std::malloc(size));
}

HcclResult HcclEngineCtxGet(HcclComm comm, const char*, CommEngine, void** ctx, uint64_t*) {
  return idle(comm).context == nullptr ? HCCL_E_NOT_FOUND : give(ctx, idle(comm).context);
}

HcclResult HcclRankGraphGetLayers(HcclComm, uint32_t** netLayers, uint32_t* netLayerNum) {
  static uint32_t only = 0;
  *netLayers = &only;
  return give(netLayerNum, 1);
}

HcclResult HcclRankGraphGetRanksByLayer(HcclComm, uint32_t, uint32_t**, uint32_t*) {
  return HCCL_E_NOT_SUPPORT;
}

HcclResult HcclRankGraphGetLinks(HcclComm, uint32_t, uint32_t srcRank, uint32_t, CommLink** links,
                                 uint32_t* linkNum) {
  static CommLink link;
  CommLinkInit(&link, 1);
  link.srcEndpointDesc.loc.device.devPhyId = srcRank % per_server;
  link.srcEndpointDesc.loc.device.serverIdx = srcRank / per_server;
  *links = &link;
  return give(linkNum, 1);
}

bool FindDispatcherByCommId(void** ctx, const char*) { return (*ctx = &any_memory) != nullptr; }
void* GetDispatcherCtx(const char*) { return &any_memory; }
HcclResult SetDispatcherCtx(void*) { return HCCL_SUCCESS; }
void* DispatcherOfCtx(void* ctx) { return ctx; }
HcclResult HcclSetExecTimeOut(void*, int32_t) { return HCCL_SUCCESS; }
HcclWorkflowMode GetWorkflowMode() { return HcclWorkflowMode::HCCL_WORKFLOW_MODE_OP_BASE; }
HcclResult SetWorkflowMode(HcclWorkflowMode) { return HCCL_SUCCESS; }
int32_t HcommBatchModeStart(const char*) { return 0; }
int32_t HcommBatchModeEnd(const char*) { return 0; }
int32_t HcommAcquireComm(const char*) { return 0; }
int32_t HcommReleaseComm(const char*) { return 0; }
int32_t HcommLocalCopyOnThread(ThreadHandle, void*, const void*, uint64_t) { return count_task(); }
int32_t HcommLocalReduceOnThread(ThreadHandle, void*, const void*, uint64_t, HcommDataType,
                                 HcommReduceOp) {
  return count_task();
}
int32_t HcommWriteOnThread(ThreadHandle, ChannelHandle, void*, const void*, uint64_t) {
  return count_task();
}
int32_t HcommReadOnThread(ThreadHandle, ChannelHandle, void*, const void*, uint64_t) {
  return count_task();
}
int32_t HcommWriteReduceOnThread(ThreadHandle, ChannelHandle, void*, const void*, uint64_t,
                                 HcommDataType, HcommReduceOp) {
  return count_task();
}
int32_t HcommReadReduceOnThread(ThreadHandle, ChannelHandle, void*, const void*, uint64_t,
                                HcommDataType, HcommReduceOp) {
  return count_task();
}
int32_t HcommThreadNotifyRecordOnThread(ThreadHandle, ThreadHandle, uint32_t) {
  return count_task();
}
int32_t HcommThreadNotifyWaitOnThread(ThreadHandle, uint32_t, uint32_t) { return count_task(); }
int32_t HcommChannelNotifyRecordOnThread(ThreadHandle, ChannelHandle, uint32_t) {
  return count_task();
}
int32_t HcommChannelNotifyWaitOnThread(ThreadHandle, ChannelHandle, uint32_t, uint32_t) {
  return count_task();
}
