#include "virtual_cann/server/time_report.hpp"

#include <algorithm>
#include <numeric>

#include "core/text/units.hpp"
#include "virtual_cann/server/descriptions.hpp"

namespace plait::cann {
namespace {

// The whole buffer, as hccl_test counts it.
Bytes bytes_moved(const LiveCall& call) {
  const Signature& signature = call.signature;
  const Bytes element = size_of(signature.type);
  const auto ranks = static_cast<std::ptrdiff_t>(call.comm->size());
  const auto sum = [](auto first, auto last) { return std::accumulate(first, last, Bytes{0}); };
  switch (signature.op) {
    case Op::allgather:
    case Op::reduce_scatter:
    case Op::scatter:
    case Op::alltoall: return signature.count * element * ranks;
    case Op::allgatherv:
    case Op::reduce_scatterv:
      return sum(signature.counts.begin(), signature.counts.end()) * element;
    case Op::alltoallv: return sum(signature.sent.begin(), signature.sent.end());
    case Op::alltoallvc: {
      const auto row = signature.counts.begin() + call.rank * ranks;
      return sum(row, row + ranks) * element;
    }
    default: break;
  }
  Bytes bytes = signature.count * element;
  for (const Item& item : signature.items) bytes += item.count * size_of(item.type);
  return bytes;
}

}  // namespace

void TimeReport::add_call(const Queue& stream, const LiveCall& call) {
  if (call.set_up) return;
  Usage& usage = totals_[{call.comm->name, call.signature.op}][stream.host->device];
  usage.ranks = call.comm->size();
  ++usage.calls;
  usage.bytes += bytes_moved(call);
  usage.time += call.finished - call.started;
  if (trace_) {
    trace_->add(
        stream.host->device, "calls on " + stream.name,
        {std::string(name(call.signature.op)), call.started, call.finished, describe(call)});
  }
}

void TimeReport::add_task(const Queue& queue, const DeviceTask& task, Seconds start, Seconds end) {
  if (!trace_) return;
  std::string detail = moves_data(task.verb) ? text::format_size(task.length)
                                             : fmt::format("notify {}", notify_index(task.notify));
  trace_->add(queue.host->device, queue.name,
              {title_of(task.verb, task.peer), start, end, std::move(detail)});
}

void TimeReport::add_operator(const Queue& stream, const Operator& compute, Seconds start) {
  DeviceCompute& device = compute_[stream.host->device];
  if (device.operators++ == 0) device.step_start = start;
  device.time += compute.duration;
  if (trace_) {
    trace_->add(stream.host->device, stream.name,
                {compute.name, start, start + compute.duration, "compute"});
  }
}

void TimeReport::end_step(const Queue& stream, Seconds now) {
  DeviceCompute& device = compute_[stream.host->device];
  if (device.step_start > now) return;
  device.step_times.push_back(now - device.step_start);
  if (trace_) {
    trace_->add(stream.host->device, "steps",
                {fmt::format("step {}", device.step_times.size()), device.step_start, now, ""});
  }
  device.step_start = now;
}

ComputeUsage TimeReport::compute_usage() const {
  ComputeUsage most;
  for (const auto& [rank, device] : compute_) {
    most.operators = std::max(most.operators, device.operators);
    most.time = std::max(most.time, device.time);
    most.steps = std::max<std::uint64_t>(most.steps, device.step_times.size());
    std::vector<Seconds> times = device.step_times;
    if (times.empty()) continue;
    // The first step also makes the model.
    if (times.size() > 1) times.erase(times.begin());
    std::ranges::sort(times);
    most.step_time = std::max(most.step_time, times[(times.size() - 1) / 2]);
  }
  return most;
}

std::vector<Usage> TimeReport::usage() const {
  std::vector<Usage> rows;
  for (const auto& [key, by_device] : totals_) {
    const auto time = [](const auto& entry) { return entry.second.time; };
    rows.push_back(std::ranges::max_element(by_device, {}, time)->second);
    std::tie(rows.back().group, rows.back().op) = key;
  }
  return rows;
}

}  // namespace plait::cann
