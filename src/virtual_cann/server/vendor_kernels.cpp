#include "virtual_cann/server/vendor_kernels.hpp"

#include <ranges>

#include "virtual_cann/server/timed_run.hpp"

namespace plait::cann {
namespace {

/// hcomm's HCCL_SQE_MAX_CNT.
constexpr std::size_t aicpu_queue_depth = 2048;

/// The gate of the last kernel that has yet to return, or null.
Mark* last_closed_gate(const Queue* stream) {
  if (stream == nullptr) return nullptr;
  for (const QueuedStep& step : stream->pending | std::views::reverse) {
    const bool is_gate = step.kind == QueuedStep::Kind::await && !step.mark->position;
    if (is_gate) return step.mark->reached ? nullptr : step.mark.get();
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<Mark> gate_of_started_kernel(World& world, Host& host, Seconds time) {
  if (host.kernels.empty()) return nullptr;
  const auto [start, gate] = host.kernels.front();
  if (PendingWork work(world); !start->reached && work.add(*start)) run_timed(world, work);
  return start->reached && start->time <= time ? gate : nullptr;
}

void launch_vendor_kernel(World& world, const VendorCall& request,
                          const std::shared_ptr<LiveCall>& call, const std::shared_ptr<Mark>& start,
                          const VendorKernel& kernel) {
  const auto run = [&world, shared_thread = request.shared_thread, call, start, kernel] {
    if (call->comm->failure) return;
    std::deque<VendorKernel>& started = call->comm->members[call->rank].vendor_kernels;
    while (!started.empty() && started.front().end->reached) started.pop_front();
    started.push_back(kernel);
    if (Queue* thread = shared_thread ? world.find(*shared_thread) : nullptr) {
      thread->pending.push_back({.kind = QueuedStep::Kind::await,
                                 .holds_shared_thread = true,
                                 .call = call,
                                 .mark = start});
    }
  };
  Mark* gate =
      request.kernel_stream ? last_closed_gate(world.find(*request.kernel_stream)) : nullptr;
  if (gate == nullptr) {
    Host& host = *call->comm->members[call->rank].host;
    gate = gate_of_started_kernel(world, host, call->launched).get();
  }
  if (gate == nullptr) return run();
  gate->on_open.emplace_back(run);
}

std::shared_ptr<Mark> release_of_lock(const Member& member) {
  std::size_t queued = 0;
  for (const VendorKernel& kernel : member.vendor_kernels | std::views::reverse) {
    if (kernel.end->reached) continue;
    queued += kernel.tasks;
    if (kernel.retries || queued > aicpu_queue_depth) return kernel.end;
  }
  return nullptr;
}

}  // namespace plait::cann
