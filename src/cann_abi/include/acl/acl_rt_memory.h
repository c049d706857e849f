/* Device and host memory. Programs include acl/acl_rt.h. */
#ifndef PLAIT_CANN_ACL_RT_MEMORY_H
#define PLAIT_CANN_ACL_RT_MEMORY_H

#include <acl/acl_base.h>

PLAIT_ABI_BEGIN

typedef enum aclrtMemMallocPolicy {
  ACL_MEM_MALLOC_HUGE_FIRST,
  ACL_MEM_MALLOC_HUGE_ONLY,
  ACL_MEM_MALLOC_NORMAL_ONLY,
  ACL_MEM_MALLOC_HUGE_FIRST_P2P,
  ACL_MEM_MALLOC_HUGE_ONLY_P2P,
  ACL_MEM_MALLOC_NORMAL_ONLY_P2P,
  ACL_MEM_TYPE_LOW_BAND_WIDTH = 0x0100,
  ACL_MEM_TYPE_HIGH_BAND_WIDTH = 0x1000
} aclrtMemMallocPolicy;

typedef enum aclrtMemcpyKind {
  ACL_MEMCPY_HOST_TO_HOST,
  ACL_MEMCPY_HOST_TO_DEVICE,
  ACL_MEMCPY_DEVICE_TO_HOST,
  ACL_MEMCPY_DEVICE_TO_DEVICE,
  ACL_MEMCPY_DEFAULT
} aclrtMemcpyKind;

typedef enum {
  ACL_RT_MEMCPY_SDMA_AUTOMATIC_SUM = 10,
  ACL_RT_MEMCPY_SDMA_AUTOMATIC_MAX,
  ACL_RT_MEMCPY_SDMA_AUTOMATIC_MIN,
  ACL_RT_MEMCPY_SDMA_AUTOMATIC_EQUAL
} aclrtReduceKind;

typedef enum aclrtMemAttr {
  ACL_DDR_MEM,
  ACL_HBM_MEM,
  ACL_DDR_MEM_HUGE,
  ACL_DDR_MEM_NORMAL,
  ACL_HBM_MEM_HUGE,
  ACL_HBM_MEM_NORMAL
} aclrtMemAttr;

PLAIT_ABI aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy);
/* Without the 32 bytes that the vendor's aclrtMalloc adds at the end. */
PLAIT_ABI aclError aclrtMallocAlign32(void** devPtr, size_t size, aclrtMemMallocPolicy policy);
PLAIT_ABI aclError aclrtFree(void* devPtr);
/* Pinned, so that asynchronous copies can reach it. */
PLAIT_ABI aclError aclrtMallocHost(void** hostPtr, size_t size);
PLAIT_ABI aclError aclrtFreeHost(void* hostPtr);
PLAIT_ABI aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t* free, size_t* total);

/* Every count below is in bytes. destMax and maxCount give the room at the destination. */
PLAIT_ABI aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count,
                               aclrtMemcpyKind kind);
PLAIT_ABI aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src, size_t count,
                                    aclrtMemcpyKind kind, aclrtStream stream);
PLAIT_ABI aclError aclrtMemset(void* devPtr, size_t maxCount, int32_t value, size_t count);
PLAIT_ABI aclError aclrtMemsetAsync(void* devPtr, size_t maxCount, int32_t value, size_t count,
                                    aclrtStream stream);
PLAIT_ABI aclError aclrtReduceAsync(void* dst, const void* src, uint64_t count,
                                    aclrtReduceKind kind, aclDataType type, aclrtStream stream,
                                    void* reserve);

/* Addresses and physical memory, obtained apart and then mapped. */
typedef void* aclrtDrvMemHandle;
typedef enum aclrtMemHandleType { ACL_MEM_HANDLE_TYPE_NONE } aclrtMemHandleType;
typedef enum aclrtMemAllocationType { ACL_MEM_ALLOCATION_TYPE_PINNED } aclrtMemAllocationType;

typedef enum aclrtMemLocationType {
  ACL_MEM_LOCATION_TYPE_HOST,
  ACL_MEM_LOCATION_TYPE_DEVICE
} aclrtMemLocationType;

typedef struct aclrtMemLocation {
  uint32_t id;
  aclrtMemLocationType type;
} aclrtMemLocation;

typedef struct aclrtPhysicalMemProp {
  aclrtMemHandleType handleType;
  aclrtMemAllocationType allocationType;
  aclrtMemAttr memAttr;
  aclrtMemLocation location;
  uint64_t reserve;
} aclrtPhysicalMemProp;

typedef enum aclrtMemGranularityOptions {
  ACL_RT_MEM_ALLOC_GRANULARITY_MINIMUM,
  ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED,
  ACL_RT_MEM_ALLOC_GRANULARITY_UNDEF = 0xFFFF
} aclrtMemGranularityOptions;

PLAIT_ABI aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp* prop,
                                                    aclrtMemGranularityOptions option,
                                                    size_t* granularity);
PLAIT_ABI aclError aclrtReserveMemAddress(void** virPtr, size_t size, size_t alignment,
                                          void* expectPtr, uint64_t flags);
PLAIT_ABI aclError aclrtReleaseMemAddress(void* virPtr);
PLAIT_ABI aclError aclrtMallocPhysical(aclrtDrvMemHandle* handle, size_t size,
                                       const aclrtPhysicalMemProp* prop, uint64_t flags);
PLAIT_ABI aclError aclrtFreePhysical(aclrtDrvMemHandle handle);
PLAIT_ABI aclError aclrtMapMem(void* virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle,
                               uint64_t flags);
PLAIT_ABI aclError aclrtUnmapMem(void* virPtr);

PLAIT_ABI_END

#endif
