/* Plait's one addition to the vendor's interface. Only the virtual CANN exports it, from
 * libhcomm.so, so its presence also tells the two apart. */
#ifndef PLAIT_CANN_ANNOUNCE_H
#define PLAIT_CANN_ANNOUNCE_H

#include <hccl/hccl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The arguments of any operator. Those that it does not take are zero. */
typedef struct PlaitCall {
  HcclCMDType op;
  HcclDataType type;
  HcclReduceOp reduction;
  /* The root, or the peer of a Send or Recv. */
  uint32_t root;
  /* The operator's one count: for AllGatherV and ReduceScatterV, this rank's share. */
  uint64_t count;
  /* Broadcast's one buffer is `recv`. */
  const void* send;
  void* recv;
  /* AlltoAllVC's matrix is `send_counts`. */
  const uint64_t* send_counts;
  const uint64_t* send_displs;
  const uint64_t* recv_counts;
  const uint64_t* recv_displs;
  /* The alltoalls state these twice. */
  uint64_t recv_count;
  HcclDataType recv_type;
  uint32_t item_count;
  const HcclSendRecvItem* items;
  HcclComm comm;
  aclrtStream stream;
  /* Only in an announcement: that reductions into one range may run in any order, that a kernel
   * issues the tasks, and that the host launches them as graphs. */
  bool unordered_reductions;
  bool from_aicpu;
  bool batched;
} PlaitCall;

/* These two surround the channels and tasks of each call that libhccl.so runs itself; it never
 * announces a call that it forwards. If the first fails, the program gets that result and the
 * second is not called. With the operator HCCL_CMD_INVALID they surround libhccl.so's own set-up,
 * which is no call of the program's. If the size of PlaitCall changes, give them new names, so that
 * libraries of different releases cannot misread each other. */
__attribute__((visibility("default"))) HcclResult PlaitCallBegin(const PlaitCall* call);
__attribute__((visibility("default"))) HcclResult PlaitCallEnd(HcclComm comm);
/* libhccl.so's function of this name is about to return an error. */
__attribute__((visibility("default"))) void PlaitCallFailed(const char* function);

#ifdef __cplusplus
}
#endif

#endif
