/* A device's properties, its access to its peers, and the settings that frameworks make. */
#ifndef PLAIT_CANN_ACL_RT_SETTINGS_H
#define PLAIT_CANN_ACL_RT_SETTINGS_H

#include <acl/acl_base.h>

PLAIT_ABI_BEGIN

typedef enum aclDeviceInfo {
  ACL_DEVICE_INFO_UNDEFINED = -1,
  ACL_DEVICE_INFO_AI_CORE_NUM,
  ACL_DEVICE_INFO_VECTOR_CORE_NUM,
  ACL_DEVICE_INFO_L2_SIZE
} aclDeviceInfo;

typedef enum aclSysParamOpt {
  ACL_OPT_DETERMINISTIC,
  ACL_OPT_ENABLE_DEBUG_KERNEL,
  ACL_OPT_STRONG_CONSISTENCY
} aclSysParamOpt;

PLAIT_ABI aclError aclGetDeviceCapability(uint32_t deviceId, aclDeviceInfo deviceInfo,
                                          int64_t* value);
/* The id by which other processes name this one. */
PLAIT_ABI aclError aclrtDeviceGetBareTgid(int32_t* pid);
PLAIT_ABI aclError aclrtDeviceCanAccessPeer(int32_t* canAccessPeer, int32_t deviceId,
                                            int32_t peerDeviceId);
PLAIT_ABI aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags);

/* For the process, and for the calling thread's context. */
PLAIT_ABI aclError aclrtSetSysParamOpt(aclSysParamOpt opt, int64_t value);
PLAIT_ABI aclError aclrtGetSysParamOpt(aclSysParamOpt opt, int64_t* value);
PLAIT_ABI aclError aclrtCtxSetSysParamOpt(aclSysParamOpt opt, int64_t value);
PLAIT_ABI aclError aclrtCtxGetSysParamOpt(aclSysParamOpt opt, int64_t* value);

/* Whether the stream's operators are to note overflows, on a device that saturates. */
PLAIT_ABI aclError aclrtSetStreamOverflowSwitch(aclrtStream stream, uint32_t flag);
PLAIT_ABI aclError aclrtGetStreamOverflowSwitch(aclrtStream stream, uint32_t* flag);

/* How many seconds a stream may wait for an event, and an operator may run. 0 is no limit. */
PLAIT_ABI aclError aclrtSetOpWaitTimeout(uint32_t timeout);
PLAIT_ABI aclError aclrtSetOpExecuteTimeOut(uint32_t timeout);
/* In microseconds. */
PLAIT_ABI aclError aclrtSetOpExecuteTimeOutV2(uint64_t timeout, uint64_t* actualTimeout);

PLAIT_ABI_END

#endif
