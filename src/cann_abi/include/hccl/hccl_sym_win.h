/* Symmetric memory, as an AICPU kernel reaches it. */
#ifndef HCCL_SYM_WIN_H
#define HCCL_SYM_WIN_H

#include <hccl/hccl_types.h>
#include <plait_cann/abi.h>

PLAIT_ABI_BEGIN

/* The address of a rank's part of the window, for the local copies and reductions of a kernel. */
PLAIT_ABI HcclResult HcclSymWinGetPeerPointer(HcclCommSymWindow winHandle, size_t offset,
                                              uint32_t peerRank, void** ptr);

PLAIT_ABI_END

#endif
