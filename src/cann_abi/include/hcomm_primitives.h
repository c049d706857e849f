/* The tasks that operators are made of. Each call enqueues one on a thread and returns an
 * HcclResult. A len is in bytes, a count in elements and a timeOut in seconds. */
#ifndef PLAIT_CANN_HCOMM_PRIMITIVES_H
#define PLAIT_CANN_HCOMM_PRIMITIVES_H

#include <acl/acl_rt.h>
#include <hcomm_res_defs.h>

PLAIT_ABI_BEGIN

typedef enum {
  HCOMM_REDUCE_SUM,
  HCOMM_REDUCE_PROD,
  HCOMM_REDUCE_MAX,
  HCOMM_REDUCE_MIN,
  HCOMM_REDUCE_RESERVED = 255
} HcommReduceOp;

typedef enum {
  HCOMM_DATA_TYPE_INT8,
  HCOMM_DATA_TYPE_INT16,
  HCOMM_DATA_TYPE_INT32,
  HCOMM_DATA_TYPE_FP16,
  HCOMM_DATA_TYPE_FP32,
  HCOMM_DATA_TYPE_INT64,
  HCOMM_DATA_TYPE_UINT64,
  HCOMM_DATA_TYPE_UINT8,
  HCOMM_DATA_TYPE_UINT16,
  HCOMM_DATA_TYPE_UINT32,
  HCOMM_DATA_TYPE_FP64,
  HCOMM_DATA_TYPE_BFP16,
  HCOMM_DATA_TYPE_INT128,
  HCOMM_DATA_TYPE_HIF8 = 14,
  HCOMM_DATA_TYPE_FP8E4M3,
  HCOMM_DATA_TYPE_FP8E5M2,
  HCOMM_DATA_TYPE_FP8E8M0,
  HCOMM_DATA_TYPE_RESERVED = 255
} HcommDataType;

/* A reduction leaves op(dst, src) in dst. */
PLAIT_ABI int32_t HcommLocalCopyOnThread(ThreadHandle thread, void* dst, const void* src,
                                         uint64_t len);
PLAIT_ABI int32_t HcommLocalReduceOnThread(ThreadHandle thread, void* dst, const void* src,
                                           uint64_t count, HcommDataType dataType,
                                           HcommReduceOp reduceOp);

/* The remote operand lies in the peer's HCCL buffer. */
PLAIT_ABI int32_t HcommWriteOnThread(ThreadHandle thread, ChannelHandle channel, void* dst,
                                     const void* src, uint64_t len);
PLAIT_ABI int32_t HcommWriteReduceOnThread(ThreadHandle thread, ChannelHandle channel, void* dst,
                                           const void* src, uint64_t count, HcommDataType dataType,
                                           HcommReduceOp reduceOp);
PLAIT_ABI int32_t HcommReadOnThread(ThreadHandle thread, ChannelHandle channel, void* dst,
                                    const void* src, uint64_t len);
PLAIT_ABI int32_t HcommReadReduceOnThread(ThreadHandle thread, ChannelHandle channel, void* dst,
                                          const void* src, uint64_t count, HcommDataType dataType,
                                          HcommReduceOp reduceOp);

/* A notify is one bit, which a record sets and a wait consumes. */
PLAIT_ABI int32_t HcommThreadNotifyRecordOnThread(ThreadHandle thread, ThreadHandle dstThread,
                                                  uint32_t dstNotifyIdx);
PLAIT_ABI int32_t HcommThreadNotifyWaitOnThread(ThreadHandle thread, uint32_t notifyIdx,
                                                uint32_t timeOut);
PLAIT_ABI int32_t HcommChannelNotifyRecordOnThread(ThreadHandle thread, ChannelHandle channel,
                                                   uint32_t remoteNotifyIdx);
PLAIT_ABI int32_t HcommChannelNotifyWaitOnThread(ThreadHandle thread, ChannelHandle channel,
                                                 uint32_t localNotifyIdx, uint32_t timeOut);

/* The 950 only. */
PLAIT_ABI int32_t HcommWriteWithNotifyOnThread(ThreadHandle thread, ChannelHandle channel,
                                               void* dst, const void* src, uint64_t len,
                                               uint32_t remoteNotifyIdx);
PLAIT_ABI int32_t HcommWriteReduceWithNotifyOnThread(ThreadHandle thread, ChannelHandle channel,
                                                     void* dst, const void* src, uint64_t count,
                                                     HcommDataType dataType, HcommReduceOp reduceOp,
                                                     uint32_t remoteNotifyIdx);
PLAIT_ABI int32_t HcommChannelFenceOnThread(ThreadHandle thread, ChannelHandle channel);

/* Binds the communicator of that name to the calling thread of the host or the AICPU. */
PLAIT_ABI int32_t HcommAcquireComm(const char* commId);
PLAIT_ABI int32_t HcommReleaseComm(const char* commId);
/* Tasks between these two are submitted together, at the end. */
PLAIT_ABI int32_t HcommBatchModeStart(const char* batchTag);
PLAIT_ABI int32_t HcommBatchModeEnd(const char* batchTag);

PLAIT_ABI_END

#endif
