/* The operators, which libhccl.so provides. Each enqueues its work on the stream and returns.
 * Counts and displacements are in elements; arrays of them hold uint64_t and live on the host. */
#ifndef PLAIT_CANN_HCCL_H
#define PLAIT_CANN_HCCL_H

#include <acl/acl.h>
#include <hccl/hccl_comm.h>
#include <hccl/hccl_types.h>

PLAIT_ABI_BEGIN

PLAIT_ABI HcclResult HcclAllReduce(void* sendBuf, void* recvBuf, uint64_t count,
                                   HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                                   aclrtStream stream);
PLAIT_ABI HcclResult HcclBroadcast(void* buf, uint64_t count, HcclDataType dataType, uint32_t root,
                                   HcclComm comm, aclrtStream stream);
/* recvBuf must not be null on any rank, though only the root's is written. */
PLAIT_ABI HcclResult HcclReduce(void* sendBuf, void* recvBuf, uint64_t count, HcclDataType dataType,
                                HcclReduceOp op, uint32_t root, HcclComm comm, aclrtStream stream);
/* sendBuf may be null off the root. */
PLAIT_ABI HcclResult HcclScatter(void* sendBuf, void* recvBuf, uint64_t recvCount,
                                 HcclDataType dataType, uint32_t root, HcclComm comm,
                                 aclrtStream stream);

PLAIT_ABI HcclResult HcclAllGather(void* sendBuf, void* recvBuf, uint64_t sendCount,
                                   HcclDataType dataType, HcclComm comm, aclrtStream stream);
PLAIT_ABI HcclResult HcclAllGatherV(void* sendBuf, uint64_t sendCount, void* recvBuf,
                                    const void* recvCounts, const void* recvDispls,
                                    HcclDataType dataType, HcclComm comm, aclrtStream stream);
PLAIT_ABI HcclResult HcclReduceScatter(void* sendBuf, void* recvBuf, uint64_t recvCount,
                                       HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                                       aclrtStream stream);
PLAIT_ABI HcclResult HcclReduceScatterV(void* sendBuf, const void* sendCounts,
                                        const void* sendDispls, void* recvBuf, uint64_t recvCount,
                                        HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                                        aclrtStream stream);

/* These three write to recvBuf in spite of its const, and cannot run in place. */
PLAIT_ABI HcclResult HcclAlltoAll(const void* sendBuf, uint64_t sendCount, HcclDataType sendType,
                                  const void* recvBuf, uint64_t recvCount, HcclDataType recvType,
                                  HcclComm comm, aclrtStream stream);
PLAIT_ABI HcclResult HcclAlltoAllV(const void* sendBuf, const void* sendCounts, const void* sdispls,
                                   HcclDataType sendType, const void* recvBuf,
                                   const void* recvCounts, const void* rdispls,
                                   HcclDataType recvType, HcclComm comm, aclrtStream stream);
/* The matrix has a row for each sender. Blocks lie packed in both buffers. */
PLAIT_ABI HcclResult HcclAlltoAllVC(const void* sendBuf, const void* sendCountMatrix,
                                    HcclDataType sendType, const void* recvBuf,
                                    HcclDataType recvType, HcclComm comm, aclrtStream stream);

/* A send holds its stream until the receive that matches it has run. */
PLAIT_ABI HcclResult HcclSend(void* sendBuf, uint64_t count, HcclDataType dataType,
                              uint32_t destRank, HcclComm comm, aclrtStream stream);
PLAIT_ABI HcclResult HcclRecv(void* recvBuf, uint64_t count, HcclDataType dataType,
                              uint32_t srcRank, HcclComm comm, aclrtStream stream);
/* The items of one batch never wait for each other. */
PLAIT_ABI HcclResult HcclBatchSendRecv(HcclSendRecvItem* sendRecvInfo, uint32_t itemNum,
                                       HcclComm comm, aclrtStream stream);

PLAIT_ABI_END

#endif
