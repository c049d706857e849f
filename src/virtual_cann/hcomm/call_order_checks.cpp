#include "virtual_cann/hcomm/call_order_checks.hpp"

#include <hcomm_primitives.h>

#include <algorithm>

#include "virtual_cann/hcomm/dispatcher.hpp"

namespace plait::cann {
namespace {

struct Brackets {
  struct Use {
    bool forked = false;
    bool joined = false;
  };

  std::vector<CommId> acquired;
  /// A kernel's. The host's belong to its dispatcher.
  std::optional<std::string> batch;
  /// The auxiliary threads that have been given tasks.
  std::map<QueueId, Use> uses;
};
Brackets& this_brackets() { return of_this_thread<Brackets>(); }

std::string loose_thread() {
  for (const auto& [queue, use] : std::exchange(this_brackets().uses, {})) {
    if (!use.forked) return "a thread was not forked: its first task must wait for a thread notify";
    if (!use.joined) return "a thread was not joined: its last task must record a thread notify";
  }
  return "";
}

std::string close_after_kernel() {
  std::string left_open = loose_thread();
  if (!this_brackets().acquired.empty()) left_open = "it has not called HcommReleaseComm";
  if (this_brackets().batch) left_open = "it has not called HcommBatchModeEnd";
  this_brackets() = {};
  forget_kernels_dispatcher();
  return left_open;
}

Brackets& brackets() {
  this_thread().after_kernel = close_after_kernel;
  return this_brackets();
}

}  // namespace

Side calling_side() {
  return this_thread().role == ThisThread::Role::kernel ? Side::aicpu : Side::host;
}

bool is_inside_brackets() {
  return calling_side() == Side::aicpu || !this_brackets().acquired.empty();
}

void admit(const Runtime& runtime, const CommThread& thread, const DeviceTask& task) {
  Brackets& open = brackets();
  const bool between_threads = !moves_data(task.verb) && task.peer == no_peer;
  // A kernel's launch is framed by a bare record and wait on the caller's stream.
  if (thread.stream && between_threads) return;
  const bool has_communicator =
      std::ranges::count(open.acquired, thread.comm->id) > 0 ||
      (thread.side == Side::aicpu && kernel_has_dispatcher_of(*thread.comm));
  if (runtime.chip() == Chip::ascend950) {
    if (thread.side == Side::host && !between_threads) {
      refuse(Status::unsupported, "on the 950, only a kernel can move data");
    }
  } else if (!has_communicator) {
    refuse(Status::internal, "the caller has not called HcommAcquireComm(\"{}\")",
           thread.comm->name);
  } else if (thread.side == Side::aicpu && !open.batch) {
    refuse(Status::internal, "on A2 and A3, a kernel's tasks need HcommBatchModeStart");
  }
  if (thread.stream || !is_inside_brackets()) return;
  const Brackets::Use first{.forked = between_threads && task.verb == Verb::wait};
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
    brackets().acquired.push_back(comm->id);
  });
}

int32_t HcommReleaseComm(const char* commId) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    std::vector<CommId>& acquired = brackets().acquired;
    const std::shared_ptr<Comm> comm = comm_named(runtime, commId);
    const auto found = std::ranges::find(acquired, comm->id);
    if (found == acquired.end())
      refuse(Status::internal, "the caller has not acquired '{}'", commId);
    acquired.erase(found);
    if (is_inside_brackets()) return;
    runtime.flush();
    report_tasks_outside_batch(*comm);
    if (const std::string breach = loose_thread(); !breach.empty())
      throw Refusal(Status::internal, breach);
  });
}

int32_t HcommBatchModeStart(const char* batchTag) {
  return enter_hccl(__func__, [&](Runtime&) {
    if (calling_side() == Side::host) return start_host_batch(batchTag);
    std::optional<std::string>& batch = brackets().batch;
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
      if (brackets().batch != tag) refuse(Status::internal, "batch '{}' has not started", tag);
      brackets().batch.reset();
    }
    runtime.flush();
  });
}
