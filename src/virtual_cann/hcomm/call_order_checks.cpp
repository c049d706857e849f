#include "virtual_cann/hcomm/call_order_checks.hpp"

#include <hcomm_primitives.h>

#include <algorithm>

#include "virtual_cann/hcomm/dispatcher.hpp"

namespace plait::cann {
namespace {

struct CallOrderState {
  struct Use {
    bool forked = false;
    bool joined = false;
  };

  std::vector<CommId> acquired;
  /// The tag of a kernel's open batch. The host's batches are in dispatcher.cpp.
  std::optional<std::string> batch;
  /// The auxiliary threads that have been given tasks.
  std::map<QueueId, Use> uses;
};
CallOrderState& this_threads_state() { return of_this_thread<CallOrderState>(); }

std::string check_forks_and_joins() {
  for (const auto& [queue, use] : std::exchange(this_threads_state().uses, {})) {
    if (!use.forked) return "a thread was not forked: its first task must wait for a thread notify";
    if (!use.joined) return "a thread was not joined: its last task must record a thread notify";
  }
  return "";
}

std::string close_after_kernel() {
  std::string left_open = check_forks_and_joins();
  if (!this_threads_state().acquired.empty()) left_open = "it has not called HcommReleaseComm";
  if (this_threads_state().batch) left_open = "it has not called HcommBatchModeEnd";
  this_threads_state() = {};
  forget_kernels_dispatcher();
  return left_open;
}

CallOrderState& tracked_state() {
  this_thread().after_kernel = close_after_kernel;
  return this_threads_state();
}

}  // namespace

Side calling_side() {
  return this_thread().role == ThisThread::Role::kernel ? Side::aicpu : Side::host;
}

bool is_in_kernel_or_acquire() {
  return calling_side() == Side::aicpu || !this_threads_state().acquired.empty();
}

void check_call_order(const Runtime& runtime, const CommThread& thread, const DeviceTask& task) {
  CallOrderState& open = tracked_state();
  const bool between_threads = !moves_data(task.verb) && task.peer == no_peer;
  // A record and a wait on the caller's stream surround each kernel's launch, and need no
  // HcommAcquireComm.
  if (thread.stream && between_threads) return;
  const bool has_communicator =
      std::ranges::count(open.acquired, thread.comm->id) > 0 ||
      (thread.side == Side::aicpu && kernel_has_dispatcher_of(*thread.comm));
  const ChipTraits& chip = runtime.traits();
  if (!chip.primitives.host_moves_data && thread.side == Side::host && !between_threads) {
    refuse(Status::unsupported, "on {}, only a kernel can move data", chip.names.brief);
  }
  if (chip.primitives.has_dispatcher && !has_communicator) {
    refuse(Status::internal, "the caller has not called HcommAcquireComm(\"{}\")",
           thread.comm->name);
  }
  if (chip.primitives.has_dispatcher && thread.side == Side::aicpu && !open.batch) {
    refuse(Status::internal, "on A2 and A3, a kernel's tasks need HcommBatchModeStart");
  }
  if (thread.stream || !is_in_kernel_or_acquire()) return;
  const CallOrderState::Use first{.forked = between_threads && task.verb == Verb::wait};
  open.uses.try_emplace(thread.queue, first).first->second.joined =
      between_threads && task.verb == Verb::signal;
}

}  // namespace plait::cann

using namespace plait;
using namespace plait::cann;

int32_t HcommAcquireComm(const char* commId) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Comm> comm = comm_named(runtime, commId);
    if (calling_side() == Side::aicpu) {
      runtime.await(comm->device, AwaitVendorKernels{comm->id});
    } else {
      take_dispatcher_if_none(*comm);
    }
    tracked_state().acquired.push_back(comm->id);
  });
}

int32_t HcommReleaseComm(const char* commId) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    std::vector<CommId>& acquired = tracked_state().acquired;
    const std::shared_ptr<Comm> comm = comm_named(runtime, commId);
    const auto found = std::ranges::find(acquired, comm->id);
    if (found == acquired.end())
      refuse(Status::internal, "the caller has not acquired '{}'", commId);
    acquired.erase(found);
    if (is_in_kernel_or_acquire()) return;
    runtime.flush();
    report_tasks_outside_batch(*comm);
    if (const std::string breach = check_forks_and_joins(); !breach.empty())
      throw Refusal(Status::internal, breach);
  });
}

int32_t HcommBatchModeStart(const char* batchTag) {
  return enter_hccl(__func__, [&](Runtime&) {
    if (calling_side() == Side::host) return start_host_batch(batchTag);
    std::optional<std::string>& batch = tracked_state().batch;
    if (batch) refuse(Status::internal, "batch '{}' has not ended", *batch);
    batch = batchTag != nullptr ? batchTag : "";
  });
}

int32_t HcommBatchModeEnd(const char* batchTag) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    if (calling_side() == Side::host) {
      end_host_batch(runtime, batchTag);
    } else {
      const std::string tag = batchTag != nullptr ? batchTag : "";
      if (tracked_state().batch != tag) refuse(Status::internal, "batch '{}' has not started", tag);
      tracked_state().batch.reset();
    }
    runtime.flush();
  });
}
