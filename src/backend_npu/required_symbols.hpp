// What Plait's own algorithms need of a CANN. Without any of it libhccl.so forwards every call, and
// plait-bench says what is missing.
#pragma once

#include <fmt/core.h>

#include <array>
#include <string>

namespace plait::npu {

/// 9.0.0, as aclsysGetVersionNum gives it.
inline constexpr int oldest_cann = 90'000'000;

inline std::string version_text(int version) {
  return fmt::format("{}.{}.{}", version / 10'000'000, version / 100'000 % 100,
                     version / 1000 % 100);
}

/// The first three have C++ linkage; see cann_abi/unpublished.hpp.
inline constexpr std::array required_symbols{"_Z15GetWorkflowModev",
                                             "_Z15SetWorkflowMode16HcclWorkflowMode",
                                             "_ZNK4hccl13DispatcherCtx13GetDispatcherEv",
                                             "aclmdlRICaptureGetInfo",
                                             "aclrtGetDeviceSatMode",
                                             "aclrtLaunchHostFunc",
                                             "aclsysGetVersionNum",
                                             "FindDispatcherByCommId",
                                             "GetDispatcherCtx",
                                             "HcclChannelAcquire",
                                             "HcclChannelGetHcclBuffer",
                                             "HcclEngineCtxCreate",
                                             "HcclEngineCtxGet",
                                             "HcclGetHcclBuffer",
                                             "HcclRankGraphGetLayers",
                                             "HcclRankGraphGetLinks",
                                             "HcclRankGraphGetRanksByLayer",
                                             "HcclSetExecTimeOut",
                                             "HcclThreadAcquire",
                                             "HcclThreadAcquireWithStream",
                                             "HcommAcquireComm",
                                             "HcommBatchModeEnd",
                                             "HcommBatchModeStart",
                                             "HcommChannelNotifyRecordOnThread",
                                             "HcommChannelNotifyWaitOnThread",
                                             "HcommLocalCopyOnThread",
                                             "HcommLocalReduceOnThread",
                                             "HcommReadOnThread",
                                             "HcommReadReduceOnThread",
                                             "HcommReleaseComm",
                                             "HcommThreadNotifyRecordOnThread",
                                             "HcommThreadNotifyWaitOnThread",
                                             "HcommWriteOnThread",
                                             "HcommWriteReduceOnThread",
                                             "SetDispatcherCtx"};

}  // namespace plait::npu
