/* What a communicator lends to an operator. All of it lasts until HcclCommDestroy. */
#ifndef PLAIT_CANN_HCCL_RES_H
#define PLAIT_CANN_HCCL_RES_H

#include <acl/acl_rt.h>
#include <hccl/hccl_channel.h>
#include <hccl/hccl_types.h>
#include <hcomm_res_defs.h>

PLAIT_ABI_BEGIN

PLAIT_ABI_CONSTANT(uint32_t, HCCL_RES_TAG_MAX_LEN, 255);

/* The only memory that peers can address. Every operator shares it. */
PLAIT_ABI HcclResult HcclGetHcclBuffer(HcclComm comm, void** buffer, uint64_t* size);

PLAIT_ABI HcclResult HcclThreadAcquire(HcclComm comm, CommEngine engine, uint32_t threadNum,
                                       uint32_t notifyNumPerThread, ThreadHandle* threads);
/* A stream always gives the same thread, whose notifies grow on demand. */
PLAIT_ABI HcclResult HcclThreadAcquireWithStream(HcclComm comm, CommEngine engine,
                                                 aclrtStream stream, uint32_t notifyNum,
                                                 ThreadHandle* thread);
/* Only on the 950: the stream of a thread of the host. */
PLAIT_ABI HcclResult HcclThreadResGetInfo(HcclComm comm, ThreadHandle thread, ThreadResType resType,
                                          uint32_t infoLen, void** info);

/* Named memory where the engine runs: on the host for the CPU engines, otherwise on the device. */
PLAIT_ABI HcclResult HcclEngineCtxCreate(HcclComm comm, const char* ctxTag, CommEngine engine,
                                         uint64_t size, void** ctx);
PLAIT_ABI HcclResult HcclEngineCtxGet(HcclComm comm, const char* ctxTag, CommEngine engine,
                                      void** ctx, uint64_t* size);
PLAIT_ABI HcclResult HcclEngineCtxCopy(HcclComm comm, CommEngine engine, const char* ctxTag,
                                       const void* srcCtx, uint64_t size, uint64_t dstCtxOffset);
PLAIT_ABI HcclResult HcclEngineCtxDestroy(HcclComm comm, const char* ctxTag, CommEngine engine);

PLAIT_ABI_END

#endif
