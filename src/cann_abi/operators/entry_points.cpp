// The 14 operators of the C interface, each of which packs its arguments for submit().
#include "cann_abi/operators/arguments.hpp"

using plait::hccl::submit;

namespace {

const uint64_t* numbers(const void* array) { return static_cast<const uint64_t*>(array); }

}  // namespace

HcclResult HcclAllReduce(void* sendBuf, void* recvBuf, uint64_t count, HcclDataType dataType,
                         HcclReduceOp op, HcclComm comm, aclrtStream stream) {
  return submit({.op = HCCL_CMD_ALLREDUCE,
                 .type = dataType,
                 .reduction = op,
                 .count = count,
                 .send = sendBuf,
                 .recv = recvBuf,
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclBroadcast(void* buf, uint64_t count, HcclDataType dataType, uint32_t root,
                         HcclComm comm, aclrtStream stream) {
  return submit({.op = HCCL_CMD_BROADCAST,
                 .type = dataType,
                 .root = root,
                 .count = count,
                 .recv = buf,
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclReduce(void* sendBuf, void* recvBuf, uint64_t count, HcclDataType dataType,
                      HcclReduceOp op, uint32_t root, HcclComm comm, aclrtStream stream) {
  return submit({.op = HCCL_CMD_REDUCE,
                 .type = dataType,
                 .reduction = op,
                 .root = root,
                 .count = count,
                 .send = sendBuf,
                 .recv = recvBuf,
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclScatter(void* sendBuf, void* recvBuf, uint64_t recvCount, HcclDataType dataType,
                       uint32_t root, HcclComm comm, aclrtStream stream) {
  return submit({.op = HCCL_CMD_SCATTER,
                 .type = dataType,
                 .root = root,
                 .count = recvCount,
                 .send = sendBuf,
                 .recv = recvBuf,
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclAllGather(void* sendBuf, void* recvBuf, uint64_t sendCount, HcclDataType dataType,
                         HcclComm comm, aclrtStream stream) {
  return submit({.op = HCCL_CMD_ALLGATHER,
                 .type = dataType,
                 .count = sendCount,
                 .send = sendBuf,
                 .recv = recvBuf,
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclAllGatherV(void* sendBuf, uint64_t sendCount, void* recvBuf, const void* recvCounts,
                          const void* recvDispls, HcclDataType dataType, HcclComm comm,
                          aclrtStream stream) {
  return submit({.op = HCCL_CMD_ALLGATHER_V,
                 .type = dataType,
                 .count = sendCount,
                 .send = sendBuf,
                 .recv = recvBuf,
                 .recv_counts = numbers(recvCounts),
                 .recv_displs = numbers(recvDispls),
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclReduceScatter(void* sendBuf, void* recvBuf, uint64_t recvCount,
                             HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                             aclrtStream stream) {
  return submit({.op = HCCL_CMD_REDUCE_SCATTER,
                 .type = dataType,
                 .reduction = op,
                 .count = recvCount,
                 .send = sendBuf,
                 .recv = recvBuf,
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclReduceScatterV(void* sendBuf, const void* sendCounts, const void* sendDispls,
                              void* recvBuf, uint64_t recvCount, HcclDataType dataType,
                              HcclReduceOp op, HcclComm comm, aclrtStream stream) {
  return submit({.op = HCCL_CMD_REDUCE_SCATTER_V,
                 .type = dataType,
                 .reduction = op,
                 .count = recvCount,
                 .send = sendBuf,
                 .recv = recvBuf,
                 .send_counts = numbers(sendCounts),
                 .send_displs = numbers(sendDispls),
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclAlltoAll(const void* sendBuf, uint64_t sendCount, HcclDataType sendType,
                        const void* recvBuf, uint64_t recvCount, HcclDataType recvType,
                        HcclComm comm, aclrtStream stream) {
  return submit({.op = HCCL_CMD_ALLTOALL,
                 .type = sendType,
                 .count = sendCount,
                 .send = sendBuf,
                 .recv = const_cast<void*>(recvBuf),
                 .recv_count = recvCount,
                 .recv_type = recvType,
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclAlltoAllV(const void* sendBuf, const void* sendCounts, const void* sdispls,
                         HcclDataType sendType, const void* recvBuf, const void* recvCounts,
                         const void* rdispls, HcclDataType recvType, HcclComm comm,
                         aclrtStream stream) {
  return submit({.op = HCCL_CMD_ALLTOALLV,
                 .type = sendType,
                 .send = sendBuf,
                 .recv = const_cast<void*>(recvBuf),
                 .send_counts = numbers(sendCounts),
                 .send_displs = numbers(sdispls),
                 .recv_counts = numbers(recvCounts),
                 .recv_displs = numbers(rdispls),
                 .recv_type = recvType,
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclAlltoAllVC(const void* sendBuf, const void* sendCountMatrix, HcclDataType sendType,
                          const void* recvBuf, HcclDataType recvType, HcclComm comm,
                          aclrtStream stream) {
  return submit({.op = HCCL_CMD_ALLTOALLVC,
                 .type = sendType,
                 .send = sendBuf,
                 .recv = const_cast<void*>(recvBuf),
                 .send_counts = numbers(sendCountMatrix),
                 .recv_type = recvType,
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclSend(void* sendBuf, uint64_t count, HcclDataType dataType, uint32_t destRank,
                    HcclComm comm, aclrtStream stream) {
  return submit({.op = HCCL_CMD_SEND,
                 .type = dataType,
                 .root = destRank,
                 .count = count,
                 .send = sendBuf,
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclRecv(void* recvBuf, uint64_t count, HcclDataType dataType, uint32_t srcRank,
                    HcclComm comm, aclrtStream stream) {
  return submit({.op = HCCL_CMD_RECEIVE,
                 .type = dataType,
                 .root = srcRank,
                 .count = count,
                 .recv = recvBuf,
                 .comm = comm,
                 .stream = stream});
}

HcclResult HcclBatchSendRecv(HcclSendRecvItem* sendRecvInfo, uint32_t itemNum, HcclComm comm,
                             aclrtStream stream) {
  return submit({.op = HCCL_CMD_BATCH_SEND_RECV,
                 .item_count = itemNum,
                 .items = sendRecvInfo,
                 .comm = comm,
                 .stream = stream});
}
