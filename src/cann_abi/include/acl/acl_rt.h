/* The runtime's process-wide and per-device calls, and through its parts all the others. */
#ifndef PLAIT_CANN_ACL_RT_H
#define PLAIT_CANN_ACL_RT_H

#include <acl/acl_base.h>
#include <acl/acl_rt_kernel.h>
#include <acl/acl_rt_memory.h>
#include <acl/acl_rt_settings.h>
#include <acl/acl_rt_stream.h>

PLAIT_ABI_BEGIN

typedef enum aclrtRunMode { ACL_DEVICE, ACL_HOST } aclrtRunMode;

typedef enum aclrtFloatOverflowMode {
  ACL_RT_OVERFLOW_MODE_SATURATION,
  ACL_RT_OVERFLOW_MODE_INFNAN,
  ACL_RT_OVERFLOW_MODE_UNDEF
} aclrtFloatOverflowMode;

typedef enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL } aclrtLastErrLevel;

#define ACL_PKG_VERSION_MAX_SIZE 128

PLAIT_ABI aclError aclInit(const char* configPath);
PLAIT_ABI aclError aclFinalize(void);
/* major * 10^7 + minor * 10^5 + patch * 10^3, for a package such as "hcomm". */
PLAIT_ABI aclError aclsysGetVersionNum(char* pkgName, int32_t* versionNum);
PLAIT_ABI aclError aclsysGetVersionStr(char* pkgName, char* versionStr);
PLAIT_ABI aclError aclrtGetRunMode(aclrtRunMode* runMode);

/* Getting this thread's last error clears it; peeking does not. */
PLAIT_ABI aclError aclrtGetLastError(aclrtLastErrLevel level);
PLAIT_ABI aclError aclrtPeekAtLastError(aclrtLastErrLevel level);
PLAIT_ABI const char* aclGetRecentErrMsg(void);

PLAIT_ABI aclError aclrtGetDeviceCount(uint32_t* count);
/* Binds the calling thread to the device's default context. */
PLAIT_ABI aclError aclrtSetDevice(int32_t deviceId);
PLAIT_ABI aclError aclrtGetDevice(int32_t* deviceId);
PLAIT_ABI aclError aclrtResetDevice(int32_t deviceId);
PLAIT_ABI aclError aclrtResetDeviceForce(int32_t deviceId);
PLAIT_ABI aclError aclrtSynchronizeDevice(void);
PLAIT_ABI aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout);
PLAIT_ABI aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode);
PLAIT_ABI aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode* mode);

PLAIT_ABI aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId);
PLAIT_ABI aclError aclrtDestroyContext(aclrtContext context);
PLAIT_ABI aclError aclrtSetCurrentContext(aclrtContext context);
PLAIT_ABI aclError aclrtGetCurrentContext(aclrtContext* context);

PLAIT_ABI_END

#endif
