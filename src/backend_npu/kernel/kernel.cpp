// The one AICPU kernel. It runs any program, so every algorithm serves A3 and the 950 unchanged.
#include <hccl/hccl_comm.h>

#include <cstring>

#include "cann_abi/unpublished.hpp"
#include "interpreter.hpp"

// As hccl_sym_win.h declares it. The kernel must build and load with a CANN that lacks both, and
// the host then passes no window.
extern "C" __attribute__((weak, visibility("default"))) HcclResult
HcclSymWinGetPeerPointer(void* winHandle, size_t offset, uint32_t peerRank, void** ptr);

namespace plait {
namespace program {
namespace {

constexpr const char* batch_tag = "plait";
constexpr unsigned refused = 1;
/// What the vendor's kernel returns for a suspended communicator.
constexpr unsigned suspended = 301;

bool has_window_if_needed(const Launch& launch, const View& view) {
  if (launch.window != 0) return &HcclSymWinGetPeerPointer != nullptr;
  for (std::uint32_t at = 0; at < view.header->instructions; ++at) {
    if (reaches_peer_output(view.instructions[at])) return false;
  }
  return true;
}

bool accepts(const Launch& launch, View& view) {
  return launch.magic == magic && launch.version == version &&
         std::memchr(launch.communicator, 0, sizeof launch.communicator) != nullptr &&
         decode(pointer(launch.program), launch.program_bytes, view) == nullptr &&
         (launch.input != 0 || view.header->input_bytes == 0) &&
         (launch.output != 0 || view.header->output_bytes == 0) &&
         has_window_if_needed(launch, view);
}

std::int32_t issue(const Launch& launch, Interpreter& interpreter, const Instruction& step) {
  if (reaches_peer_output(step)) {
    void* output = nullptr;
    const std::int32_t result =
        HcclSymWinGetPeerPointer(pointer(launch.window), launch.window_offset, step.other, &output);
    if (result != 0) return result;
    interpreter.set_peer_output(output);
  }
  return interpreter.issue(step);
}

/// The kernel only enqueues, so notifies at both ends keep its tasks in the order of the stream.
std::int32_t enqueue(const Launch& launch, const View& view) {
  const ThreadHandle main = view.threads[0].handle;
  Interpreter interpreter(view, {main, launch.input, launch.output, launch.timeout});
  std::int32_t result = HcommThreadNotifyWaitOnThread(main, 0, launch.timeout);
  for (std::uint32_t at = 0; result == 0 && at < view.header->instructions; ++at) {
    result = issue(launch, interpreter, view.instructions[at]);
  }
  return result != 0 ? result : HcommThreadNotifyRecordOnThread(main, launch.host_thread, 0);
}

std::int32_t enqueue_batch(const Launch& launch, const View& view) {
  if (const std::int32_t result = HcommBatchModeStart(batch_tag)) return result;
  const std::int32_t result = enqueue(launch, view);
  const std::int32_t ended = HcommBatchModeEnd(batch_tag);
  return result != 0 ? result : ended;
}

// HcommAcquireComm would select the dispatcher too, but it waits for the communicator's lock. The
// vendor's kernels run ahead, and one may hold that lock until this call has ended. They use
// neither this dispatcher nor our threads and channels, and the stream orders us with all kernels
// that do.
std::int32_t enqueue_with_dispatcher(const Launch& launch, const View& view) {
  void* dispatcher = nullptr;
  if (!FindDispatcherByCommId(&dispatcher, launch.communicator)) return refused;
  if (const std::int32_t result = SetDispatcherCtx(dispatcher)) return result;
  return enqueue_batch(launch, view);
}

std::int32_t enqueue_unless_suspended(const Launch& launch, const View& view) {
  HcclCommStatus status = HCCL_COMM_STATUS_INVALID;
  if (const std::int32_t result = HcclCommGetStatus(launch.communicator, &status)) return result;
  if (status == HCCL_COMM_STATUS_SUSPENDING) return suspended;
  return status == HCCL_COMM_STATUS_READY ? enqueue_batch(launch, view) : refused;
}

}  // namespace

/// Issues nothing unless the whole program is sound. Any result but 0 fails the stream.
extern "C" __attribute__((visibility("default"))) unsigned PlaitRunProgramV3(const Launch* launch) {
  View view{};
  if (launch == nullptr || !accepts(*launch, view)) return refused;
  if (launch->has_dispatcher != 0) return enqueue_with_dispatcher(*launch, view);
  if (const std::int32_t result = HcommAcquireComm(launch->communicator)) return result;
  const std::int32_t result = enqueue_unless_suspended(*launch, view);
  const std::int32_t released = HcommReleaseComm(launch->communicator);
  return result != 0 ? result : released;
}

}  // namespace program
}  // namespace plait
