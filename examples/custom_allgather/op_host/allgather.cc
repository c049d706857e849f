#include <hccl/hccl_comm.h>
#include <hccl/hccl_res_expt.h>

#include <iterator>

#include "hccl_custom_allgather.h"
#include "host.h"

namespace custom_allgather {
namespace {

// By HcclDataType; 0 where there is no such type.
constexpr uint64_t element_sizes[] = {1, 2, 4, 2, 4, 8, 8, 1, 2, 4, 8, 2, 16, 0, 1, 1, 1, 1};
constexpr uint64_t largest_count = 0x7FFFFFFFF;

// The stream and the kernel's main thread each wait for the other, which puts the kernel's tasks
// between what the stream did before the call and what it does after.
int enqueue(Arguments& arguments, HcclComm comm, aclrtStream stream) {
  Context context{};
  if (const int status = context_of(comm, context); status != 0) return status;
  arguments.resources = context.on_device;
  CUSTOM_TRY(HcclGetCommName(comm, arguments.communicator));

  ThreadHandle caller = 0;
  ThreadHandle main = 0;
  CUSTOM_TRY(HcclThreadAcquireWithStream(comm, COMM_ENGINE_CPU_TS, stream, 1, &caller));
  CUSTOM_TRY(
      HcclThreadExportToCommEngine(comm, 1, &caller, COMM_ENGINE_AICPU_TS, &arguments.stream));
  CUSTOM_TRY(HcclThreadExportToCommEngine(comm, 1, &context.main, COMM_ENGINE_CPU_TS, &main));

  CUSTOM_TRY(HcommThreadNotifyRecordOnThread(caller, main, start_notify));
  if (launch_kernel(context.kernel, arguments, stream) != 0) return HCCL_E_RUNTIME;
  CUSTOM_TRY(HcommThreadNotifyWaitOnThread(caller, start_notify, timeout_seconds));
  return 0;
}

}  // namespace
}  // namespace custom_allgather

HcclResult HcclAllGatherCustom(void* sendBuf, void* recvBuf, uint64_t sendCount,
                               HcclDataType dataType, HcclComm comm, aclrtStream stream) {
  using namespace custom_allgather;
  if (sendCount == 0) return HCCL_SUCCESS;
  if (sendBuf == nullptr || recvBuf == nullptr || comm == nullptr || stream == nullptr) {
    return HCCL_E_PTR;
  }
  const auto type = static_cast<size_t>(dataType);
  if (type >= std::size(element_sizes) || element_sizes[type] == 0 || sendCount > largest_count) {
    return HCCL_E_PARA;
  }
  Arguments arguments{};
  arguments.input = static_cast<const char*>(sendBuf);
  arguments.output = static_cast<char*>(recvBuf);
  arguments.share = sendCount * element_sizes[type];
  return static_cast<HcclResult>(enqueue(arguments, comm, stream));
}
