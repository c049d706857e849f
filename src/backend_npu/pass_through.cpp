// Graph mode and the fused operators are the vendor's alone, but frameworks look them up in
// whichever library is named libhccl.so.
//
// Most have no public prototype. All return an HcclResult and take at most 15 integers or pointers,
// which x86-64 and aarch64 Linux pass in a word each. So handing on 16 words serves every one.
#include <cstdint>

#include "backend_npu/toolkit.hpp"

namespace {

using Word = std::uintptr_t;

template <class... Words>
HcclResult pass_through(const char* name, Words... words) {
  return plait::npu::guarded(name, [&] {
    void* const theirs = plait::npu::Toolkit::get().vendor_function(name);
    return reinterpret_cast<HcclResult (*)(Words...)>(theirs)(words...);
  });
}

}  // namespace

#define PLAIT_PASS_THROUGH(name)                                                               \
  extern "C" HcclResult name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h,   \
                             Word i, Word j, Word k, Word l, Word m, Word n, Word o, Word p) { \
    return pass_through(#name, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);                \
  }

PLAIT_PASS_THROUGH(HcclAllGatherGraphMode)
PLAIT_PASS_THROUGH(HcclAllGatherVGraphMode)
PLAIT_PASS_THROUGH(HcclAllReduceGraphMode)
PLAIT_PASS_THROUGH(HcclAlltoAllGraphMode)
PLAIT_PASS_THROUGH(HcclAlltoAllVGraphMode)
PLAIT_PASS_THROUGH(HcclAlltoAllVCGraphMode)
PLAIT_PASS_THROUGH(HcclBroadcastGraphMode)
PLAIT_PASS_THROUGH(HcclRecvGraphMode)
PLAIT_PASS_THROUGH(HcclReduceGraphMode)
PLAIT_PASS_THROUGH(HcclReduceScatterGraphMode)
PLAIT_PASS_THROUGH(HcclReduceScatterVGraphMode)
PLAIT_PASS_THROUGH(HcclSendGraphMode)
PLAIT_PASS_THROUGH(HcclCalcAivCoreNumGraphMode)
PLAIT_PASS_THROUGH(HcclCalcOpResOfflineGraphMode)
PLAIT_PASS_THROUGH(HcclCalcOpResOnlineGraphMode)
PLAIT_PASS_THROUGH(HcclCreateOpParamGraphMode)
PLAIT_PASS_THROUGH(HcclDestroyOpParamGraphMode)
PLAIT_PASS_THROUGH(HcclGetAlgExecParamGraphMode)
PLAIT_PASS_THROUGH(HcclSelectAlgGraphMode)
PLAIT_PASS_THROUGH(HcclSetAivCoreLimitGraphMode)
PLAIT_PASS_THROUGH(HcclSetAivSelectOpParamGraphMode)
PLAIT_PASS_THROUGH(HcclSetOpParamGraphModeDataCount)
PLAIT_PASS_THROUGH(HcclSetOpParamGraphModeDataType)
PLAIT_PASS_THROUGH(HcclSetOpParamGraphModeHCCLBufferSize)
PLAIT_PASS_THROUGH(HcclSetOpParamGraphModeOpType)
PLAIT_PASS_THROUGH(HcclSetOpParamGraphModeRankSize)
PLAIT_PASS_THROUGH(HcclCreateOpResCtx)
PLAIT_PASS_THROUGH(HcclKfcAllocOpArgs)
PLAIT_PASS_THROUGH(HcclKfcFreeOpArgs)
PLAIT_PASS_THROUGH(HcclKfcOpArgsSetAlgConfig)
PLAIT_PASS_THROUGH(HcclKfcOpArgsSetCommEngine)
PLAIT_PASS_THROUGH(HcclKfcOpArgsSetCount)
PLAIT_PASS_THROUGH(HcclKfcOpArgsSetDstDataType)
PLAIT_PASS_THROUGH(HcclKfcOpArgsSetReduceType)
PLAIT_PASS_THROUGH(HcclKfcOpArgsSetSrcDataType)
