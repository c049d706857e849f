/* Calls that the vendor marks as experimental. */
#ifndef PLAIT_CANN_HCCL_RES_EXPT_H
#define PLAIT_CANN_HCCL_RES_EXPT_H

#include <hccl/hccl_res.h>

PLAIT_ABI_BEGIN

/* Handles through which another engine can record to these threads, 1 to 40 at a time. */
PLAIT_ABI HcclResult HcclThreadExportToCommEngine(HcclComm comm, uint32_t threadNum,
                                                  const ThreadHandle* threads,
                                                  CommEngine dstCommEngine,
                                                  ThreadHandle* exportedThreads);

PLAIT_ABI_END

#endif
