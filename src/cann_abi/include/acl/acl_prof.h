/* The profiler's switches. */
#ifndef PLAIT_CANN_ACL_PROF_H
#define PLAIT_CANN_ACL_PROF_H

#include <acl/acl_base.h>

PLAIT_ABI_BEGIN

#define ACL_PROF_ACL_API 0x0001ULL
#define ACL_PROF_TASK_TIME 0x0002ULL
#define ACL_PROF_AICORE_METRICS 0x0004ULL
#define ACL_PROF_AICPU 0x0008ULL
#define ACL_PROF_L2CACHE 0x0010ULL
#define ACL_PROF_HCCL_TRACE 0x0020ULL
#define ACL_PROF_TRAINING_TRACE 0x0040ULL
#define ACL_PROF_MSPROFTX 0x0080ULL
#define ACL_PROF_RUNTIME_API 0x0100ULL

typedef enum {
  ACL_AICORE_ARITHMETIC_UTILIZATION,
  ACL_AICORE_PIPE_UTILIZATION,
  ACL_AICORE_MEMORY_BANDWIDTH,
  ACL_AICORE_NONE = 0xFF
} aclprofAicoreMetrics;

typedef struct aclprofConfig aclprofConfig;
typedef struct aclprofAicoreEvents aclprofAicoreEvents;

PLAIT_ABI aclError aclprofInit(const char* profilerResultPath, size_t length);
PLAIT_ABI aclError aclprofFinalize(void);
PLAIT_ABI aclprofConfig* aclprofCreateConfig(uint32_t* deviceIdList, uint32_t deviceNums,
                                             aclprofAicoreMetrics aicoreMetrics,
                                             const aclprofAicoreEvents* aicoreEvents,
                                             uint64_t dataTypeConfig);
PLAIT_ABI aclError aclprofDestroyConfig(const aclprofConfig* profilerConfig);
PLAIT_ABI aclError aclprofStart(const aclprofConfig* profilerConfig);
PLAIT_ABI aclError aclprofStop(const aclprofConfig* profilerConfig);

PLAIT_ABI_END

#endif
