/* Communicators and groups of calls, which libhcomm.so provides. */
#ifndef PLAIT_CANN_HCCL_COMM_H
#define PLAIT_CANN_HCCL_COMM_H

#include <acl/acl.h>
#include <hccl/hccl_res.h>
#include <hccl/hccl_types.h>
#include <string.h>

PLAIT_ABI_BEGIN

/* Weak references let a program that links only -lhccl reach libhcomm.so behind it. */
#ifndef HCOMM_WEAK_SYMBOL
#define HCOMM_WEAK_SYMBOL __attribute__((weak))
#endif

static inline void HcclCommConfigInit(HcclCommConfig* config) {
  const size_t size = sizeof(HcclCommConfig);
  const uint32_t stamp[2] = {HCCL_COMM_CONFIG_MAGIC_WORD, HCCL_COMM_CONFIG_VERSION};
  if (!config) return;
  memset(config, 0, size);
  memcpy(config->reserved, &size, sizeof size);
  memcpy(config->reserved + sizeof size, stamp, sizeof stamp);
  config->hcclBufferSize = HCCL_COMM_BUFFSIZE_CONFIG_NOT_SET;
  config->hcclDeterministic = HCCL_COMM_DETERMINISTIC_CONFIG_NOT_SET;
  config->hcclRdmaTrafficClass = HCCL_COMM_TRAFFIC_CLASS_CONFIG_NOT_SET;
  config->hcclRdmaServiceLevel = HCCL_COMM_SERVICE_LEVEL_CONFIG_NOT_SET;
  config->hcclExecTimeOut = HCCL_COMM_EXECTIMEOUT_CONFIG_NOT_SET;
  config->hcclQos = HCCL_COMM_QOS_CONFIG_NOT_SET;
  config->hcclSymWinMaxMemSizePerRank = HCCL_DEFAULT_SYMMETRIC_MEMORY_STRIDE;
  config->hcclChannelSqDepth = HCCL_COMM_SQ_DEPTH_CONFIG_NOT_SET;
}

/* From root info: one rank makes it, and all join with a copy, each on its own device. */
PLAIT_ABI HcclResult HcclGetRootInfo(HcclRootInfo* rootInfo) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo* rootInfo,
                                          uint32_t rank, HcclComm* comm) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo* rootInfo,
                                                uint32_t rank, const HcclCommConfig* config,
                                                HcclComm* comm) HCOMM_WEAK_SYMBOL;

/* From the path of a rank table. */
PLAIT_ABI HcclResult HcclCommInitClusterInfo(const char* clusterInfo, uint32_t rank,
                                             HcclComm* comm) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclCommInitClusterInfoConfig(const char* clusterInfo, uint32_t rank,
                                                   HcclCommConfig* config,
                                                   HcclComm* comm) HCOMM_WEAK_SYMBOL;

/* For devices of one server, in one call. Their order is the order of the ranks. */
PLAIT_ABI HcclResult HcclCommInitAll(uint32_t ndev, int32_t* devices,
                                     HcclComm* comms) HCOMM_WEAK_SYMBOL;

/* For some ranks of a communicator. It does not wait for the other members. */
PLAIT_ABI HcclResult HcclCreateSubCommConfig(HcclComm* comm, uint32_t rankNum, uint32_t* rankIds,
                                             uint64_t subCommId, uint32_t subCommRankId,
                                             HcclCommConfig* config,
                                             HcclComm* subComm) HCOMM_WEAK_SYMBOL;

PLAIT_ABI HcclResult HcclCommDestroy(HcclComm comm) HCOMM_WEAK_SYMBOL;

PLAIT_ABI HcclResult HcclGetRankSize(HcclComm comm, uint32_t* rankSize) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclGetRankId(HcclComm comm, uint32_t* rank) HCOMM_WEAK_SYMBOL;
/* commName has room for COMM_NAME_MAX_LENGTH bytes. */
PLAIT_ABI HcclResult HcclGetCommName(HcclComm comm, char* commName) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclCommGetHandleWithName(const char* commName, HcclComm* comm);

/* Holds the stream until every rank's stream has reached its barrier. */
PLAIT_ABI HcclResult HcclBarrier(HcclComm comm, aclrtStream stream) HCOMM_WEAK_SYMBOL;

/* Calls between these two are deferred to the end. Groups nest, and belong to their thread. */
PLAIT_ABI HcclResult HcclGroupStart(void);
PLAIT_ABI HcclResult HcclGroupEnd(void);
PLAIT_ABI HcclResult HcclGroupStatusGet(bool* isGroupEnabled);

PLAIT_ABI HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult* asyncError) HCOMM_WEAK_SYMBOL;
PLAIT_ABI const char* HcclGetErrorString(HcclResult code) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclCommSuspend(HcclComm comm) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclCommResume(HcclComm comm) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclCommGetStatus(const char* commId, HcclCommStatus* status);
PLAIT_ABI HcclResult HcclCommWorkingDevNicSet(HcclComm comm, uint32_t* ranks, bool* useBackup,
                                              uint32_t nRanks) HCOMM_WEAK_SYMBOL;

typedef enum {
  HCCL_OP_EXPANSION_MODE_INVALID = -1,
  HCCL_OP_EXPANSION_MODE_AI_CPU,
  HCCL_OP_EXPANSION_MODE_AIV,
  HCCL_OP_EXPANSION_MODE_HOST,
  HCCL_OP_EXPANSION_MODE_HOST_TS,
  HCCL_OP_EXPANSION_MODE_CCU_MS,
  HCCL_OP_EXPANSION_MODE_CCU_SCHED,
  HCCL_OP_EXPANSION_AIV_ONLY
} HcclOpExpansionMode;
typedef HcclOpExpansionMode HcclConfigTypeOpExpansionMode;

typedef enum {
  HCCL_CONFIG_TYPE_INVALID = -1,
  HCCL_CONFIG_TYPE_OP_EXPANSION_MODE,
  HCCL_CONFIG_TYPE_HCCL_ALGO
} HcclConfigType;

PLAIT_ABI HcclResult HcclSetConfig(HcclConfig config,
                                   HcclConfigValue configValue) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclGetConfig(HcclConfig config,
                                   HcclConfigValue* configValue) HCOMM_WEAK_SYMBOL;
PLAIT_ABI uint32_t HcclGetCommConfigCapability(void) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclConfigGetInfo(HcclComm comm, HcclConfigType cfgType, uint32_t infoLen,
                                       void* info);

/* User memory that the vendor's operators may address without staging it. */
PLAIT_ABI HcclResult HcclCommSetMemoryRange(HcclComm comm, void* baseVirPtr, size_t size,
                                            size_t alignment, uint64_t flags) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclCommUnsetMemoryRange(HcclComm comm, void* baseVirPtr) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclCommActivateCommMemory(HcclComm comm, void* virPtr, size_t size,
                                                size_t offset, aclrtDrvMemHandle handle,
                                                uint64_t flags) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclCommDeactivateCommMemory(HcclComm comm, void* virPtr) HCOMM_WEAK_SYMBOL;
PLAIT_ABI HcclResult HcclCommSymWinRegister(HcclComm comm, void* addr, uint64_t size,
                                            HcclCommSymWindow* winHandle, uint32_t flag);
PLAIT_ABI HcclResult HcclCommSymWinDeregister(HcclCommSymWindow winHandle);
PLAIT_ABI HcclResult HcclCommSymWinGet(HcclComm comm, void* ptr, size_t size,
                                       HcclCommSymWindow* winHandle, size_t* offset);

PLAIT_ABI_END

#endif
