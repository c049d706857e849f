/* An AllGather that runs on the AICPU, for the NPUs of one Ascend 950 or A3 server. */
#ifndef HCCL_CUSTOM_ALLGATHER_H
#define HCCL_CUSTOM_ALLGATHER_H

#include <acl/acl_rt.h>
#include <hccl/hccl_types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Takes the arguments of HcclAllGather. */
HcclResult HcclAllGatherCustom(void* sendBuf, void* recvBuf, uint64_t sendCount,
                               HcclDataType dataType, HcclComm comm, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
