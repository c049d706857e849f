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
