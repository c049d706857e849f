/* Loading and launching kernels. Programs include acl/acl_rt.h. */
#ifndef PLAIT_CANN_ACL_RT_KERNEL_H
#define PLAIT_CANN_ACL_RT_KERNEL_H

#include <acl/acl_base.h>

PLAIT_ABI_BEGIN

typedef void* aclrtBinHandle;
typedef void* aclrtFuncHandle;
typedef void* aclrtArgsHandle;
typedef void* aclrtParamHandle;

typedef enum aclrtBinaryLoadOptionType {
  ACL_RT_BINARY_LOAD_OPT_LAZY_LOAD = 1,
  ACL_RT_BINARY_LOAD_OPT_MAGIC,
  ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE
} aclrtBinaryLoadOptionType;

typedef union aclrtBinaryLoadOptionValue {
  uint32_t isLazyLoad;
  uint32_t magic;
  /* 0: the path names a JSON descriptor, and the library comes from an installed package. */
  int32_t cpuKernelMode;
  uint32_t rsv[4];
} aclrtBinaryLoadOptionValue;

typedef struct {
  aclrtBinaryLoadOptionType type;
  aclrtBinaryLoadOptionValue value;
} aclrtBinaryLoadOption;

typedef struct aclrtBinaryLoadOptions {
  aclrtBinaryLoadOption* options;
  size_t numOpt;
} aclrtBinaryLoadOptions;

typedef enum { ACL_RT_ENGINE_TYPE_AIC, ACL_RT_ENGINE_TYPE_AIV } aclrtEngineType;

typedef enum aclrtLaunchKernelAttrId {
  ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE = 1,
  ACL_RT_LAUNCH_KERNEL_ATTR_ENGINE_TYPE = 3,
  ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT = 7,
  ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT_US = 8
} aclrtLaunchKernelAttrId;

typedef struct {
  uint32_t timeoutLow;
  uint32_t timeoutHigh;
} aclrtTimeoutUs;

typedef union aclrtLaunchKernelAttrValue {
  uint8_t schemMode;
  aclrtEngineType engineType;
  uint16_t timeout; /* Seconds. */
  aclrtTimeoutUs timeoutUs;
  uint32_t rsv[4];
} aclrtLaunchKernelAttrValue;

typedef struct aclrtLaunchKernelAttr {
  aclrtLaunchKernelAttrId id;
  aclrtLaunchKernelAttrValue value;
} aclrtLaunchKernelAttr;

typedef struct aclrtLaunchKernelCfg {
  aclrtLaunchKernelAttr* attrs;
  size_t numAttrs;
} aclrtLaunchKernelCfg;

PLAIT_ABI aclError aclrtBinaryLoadFromFile(const char* binPath, aclrtBinaryLoadOptions* options,
                                           aclrtBinHandle* binHandle);
PLAIT_ABI aclError aclrtBinaryUnLoad(aclrtBinHandle binHandle);
PLAIT_ABI aclError aclrtBinaryGetFunction(aclrtBinHandle binHandle, const char* kernelName,
                                          aclrtFuncHandle* funcHandle);

/* Appending copies the parameter. An AICPU kernel receives a pointer to the whole block. */
PLAIT_ABI aclError aclrtKernelArgsInit(aclrtFuncHandle funcHandle, aclrtArgsHandle* argsHandle);
PLAIT_ABI aclError aclrtKernelArgsAppend(aclrtArgsHandle argsHandle, void* param, size_t paramSize,
                                         aclrtParamHandle* paramHandle);
PLAIT_ABI aclError aclrtKernelArgsFinalize(aclrtArgsHandle argsHandle);
PLAIT_ABI aclError aclrtLaunchKernelWithConfig(aclrtFuncHandle funcHandle, uint32_t numBlocks,
                                               aclrtStream stream, aclrtLaunchKernelCfg* cfg,
                                               aclrtArgsHandle argsHandle, void* reserve);

PLAIT_ABI_END

#endif
