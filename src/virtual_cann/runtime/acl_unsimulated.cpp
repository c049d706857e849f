// Entry points that torch_npu binds when it is loaded, for what is not simulated. Each fails by
// name. None reads its arguments, so they are declared without any.
#include <acl/acl.h>

#include "virtual_cann/runtime/runtime.hpp"

namespace {

aclError lacks(const char* function, const char* feature) {
  using namespace plait::cann;
  return enter_acl(function, [&](Runtime&) {
    refuse(Status::unsupported, "the virtual CANN does not simulate {}", feature);
  });
}

constexpr const char* operators = "the vendor's compute operators";
constexpr const char* core_kernels = "kernels of the AI Cores";
constexpr const char* dumps = "dumps of operators' data";
constexpr const char* sharing = "memory that processes share";
constexpr const char* profiler = "the profiler";

}  // namespace

#define PLAIT_FAILS(function, feature) \
  extern "C" PLAIT_ABI aclError function() { return lacks(#function, feature); }
// For a function that has no error code to return.
#define PLAIT_FAILS_WITH(type, result, function, feature) \
  extern "C" PLAIT_ABI type function() {                  \
    lacks(#function, feature);                            \
    return result;                                        \
  }

PLAIT_FAILS(aclopCompileAndExecute, operators)
PLAIT_FAILS_WITH(void*, nullptr, aclopCreateAttr, operators)
PLAIT_FAILS_WITH(void, , aclopDestroyAttr, operators)
PLAIT_FAILS(aclopSetAttrBool, operators)
PLAIT_FAILS(aclopSetAttrDataType, operators)
PLAIT_FAILS(aclopSetAttrFloat, operators)
PLAIT_FAILS(aclopSetAttrInt, operators)
PLAIT_FAILS(aclopSetAttrListBool, operators)
PLAIT_FAILS(aclopSetAttrListFloat, operators)
PLAIT_FAILS(aclopSetAttrListInt, operators)
PLAIT_FAILS(aclopSetAttrListListInt, operators)
PLAIT_FAILS(aclopSetAttrString, operators)
PLAIT_FAILS_WITH(void*, nullptr, aclCreateDataBuffer, operators)
PLAIT_FAILS(aclDestroyDataBuffer, operators)
PLAIT_FAILS_WITH(void*, nullptr, aclCreateTensorDesc, operators)
PLAIT_FAILS_WITH(void, , aclDestroyTensorDesc, operators)
PLAIT_FAILS(aclGetTensorDescDimV2, operators)
PLAIT_FAILS_WITH(int, -1, aclGetTensorDescFormat, operators)
PLAIT_FAILS_WITH(size_t, 0, aclGetTensorDescNumDims, operators)
PLAIT_FAILS_WITH(aclDataType, ACL_DT_UNDEFINED, aclGetTensorDescType, operators)
PLAIT_FAILS_WITH(void, , aclSetTensorDescName, operators)
PLAIT_FAILS(aclSetTensorFormat, operators)
PLAIT_FAILS(aclSetTensorPlaceMent, operators)
PLAIT_FAILS(aclSetTensorShape, operators)
// torch_npu only looks for these two. Without them it would copy as on an older CANN.
PLAIT_FAILS(aclnnInplaceCopy, operators)
PLAIT_FAILS(aclnnInplaceCopyGetWorkspaceSize, operators)

PLAIT_FAILS(aclrtBinaryLoadFromData, core_kernels)
PLAIT_FAILS(aclrtGetFunctionAddr, core_kernels)
PLAIT_FAILS(rtDevBinaryRegister, core_kernels)
PLAIT_FAILS(rtFunctionRegister, core_kernels)
PLAIT_FAILS(rtGetC2cCtrlAddr, core_kernels)
PLAIT_FAILS(rtKernelLaunch, core_kernels)

PLAIT_FAILS(aclmdlInitDump, dumps)
PLAIT_FAILS(aclmdlSetDump, dumps)
PLAIT_FAILS(aclmdlFinalizeDump, dumps)

PLAIT_FAILS(aclrtMemExportToShareableHandle, sharing)
PLAIT_FAILS(aclrtMemImportFromShareableHandle, sharing)
PLAIT_FAILS(aclrtMemSetPidToShareableHandle, sharing)

PLAIT_FAILS(aclrtProcessReport, "callbacks on a thread of the program's")

PLAIT_FAILS_WITH(uint64_t, 0, MsprofGetHashId, profiler)
PLAIT_FAILS(MsprofRegisterCallback, profiler)
PLAIT_FAILS(MsprofReportAdditionalInfo, profiler)
PLAIT_FAILS(MsprofReportApi, profiler)
PLAIT_FAILS(MsprofReportCompactInfo, profiler)
PLAIT_FAILS_WITH(uint64_t, 0, MsprofSysCycleTime, profiler)
