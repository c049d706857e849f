#include "virtual_cann/hcomm/graph_launch.hpp"

#include <algorithm>
#include <mutex>

#include "core/base/arithmetic.hpp"
#include "core/base/log.hpp"

namespace plait::cann {
namespace {

constexpr std::size_t most_graph_nodes = 65'535;
constexpr Bytes longest_graph_copy = 4 * GiB;
constexpr Bytes longest_graph_transfer = 2 * GiB;

bool is_thread_notify(const DeviceTask& task, Verb verb) {
  return task.verb == verb && task.peer == no_peer;
}

/// The tasks of one thread within a graph.
struct GraphLane {
  CommThread* thread = nullptr;
  QueueId queue{};
  /// Whether a notify within the graph already orders its start, and its end.
  bool forked = false;
  bool joined = false;
};

std::vector<GraphLane> lanes_of(std::span<const Dispatcher::Node> graph) {
  std::vector<GraphLane> lanes;
  for (const auto& [thread, request] : graph) {
    auto lane = std::ranges::find(lanes, thread.get(), &GraphLane::thread);
    if (lane == lanes.end()) {
      lane = lanes.insert(
          lane, {thread.get(), thread->queue, is_thread_notify(request.task, Verb::wait)});
    }
    lane->joined = is_thread_notify(request.task, Verb::signal);
  }
  return lanes;
}

// Each call brings new addresses and lengths, and perhaps another stream, to a cached graph.
std::size_t shape_of(std::span<const Dispatcher::Node> graph) {
  const std::vector<GraphLane> lanes = lanes_of(graph);
  std::string shape;
  for (const auto& [thread, request] : graph) {
    const auto lane = std::ranges::find(lanes, thread.get(), &GraphLane::thread) - lanes.begin();
    shape += fmt::format("{} {} {} {},", name(request.task.verb), lane, request.task.peer,
                         notify_index(request.task.notify));
  }
  return std::hash<std::string>()(shape);
}

const CommThread& worst_of(std::span<const std::shared_ptr<CommThread>> candidates) {
  if (candidates.size() == 1) return *candidates.front();
  static std::once_flag once;
  std::call_once(once, [] {
    log::warn(
        "a batch has tasks for several threads: A2 launches its graph on any one of them, so it is "
        "not ordered with the caller's stream");
  });
  const auto unwrapped =
      std::ranges::find_if(candidates, [](const auto& thread) { return !thread->stream; });
  return unwrapped != candidates.end() ? **unwrapped : *candidates.back();
}

void order_queues(Runtime& runtime, const Device* device, QueueId first, QueueId then) {
  const MarkId mark = runtime.new_mark();
  runtime.post(device, RecordMark{first, mark});
  runtime.post(device, AwaitMark{then, mark});
  runtime.post(device, ForgetMark{mark});
}

}  // namespace

void check_graph_node(const DeviceTask& task) {
  const Bytes longest = task.peer == no_peer ? longest_graph_copy : longest_graph_transfer;
  if (task.length > longest) {
    refuse(Status::bad_argument, "in a batch, a {} moves at most {} GiB, not {} bytes",
           name(task.verb), longest / GiB, task.length);
  }
}

void check_graph(Dispatcher& dispatcher, const std::string& tag,
                 std::span<const Dispatcher::Node> graph) {
  if (graph.size() > most_graph_nodes) {
    refuse(Status::internal, "a batch holds at most {} tasks, not {}", most_graph_nodes,
           graph.size());
  }
  // Within a graph a thread notify is an edge, so it cannot wait for anything outside.
  std::map<NotifyId, int> unpaired;
  for (const auto& [thread, request] : graph) {
    if (thread->comm->destroyed) refuse(Status::internal, "a task's communicator is destroyed");
    if (is_thread_notify(request.task, Verb::signal)) ++unpaired[request.task.notify];
    if (is_thread_notify(request.task, Verb::wait)) --unpaired[request.task.notify];
  }
  for (const auto& [notify, excess] : unpaired) {
    if (excess == 0) continue;
    refuse(Status::internal, "notify {} of a thread is {} in a batch that does not also {} it",
           notify_index(notify), excess > 0 ? "recorded" : "waited for",
           excess > 0 ? "wait for" : "record");
  }
  if (tag.empty()) return;
  const std::size_t shape = shape_of(graph);
  if (dispatcher.cached_shapes.try_emplace(tag, shape).first->second != shape) {
    refuse(Status::internal,
           "batch '{}' has other tasks than when it was cached: use one tag for each shape", tag);
  }
}

void launch_graph(Runtime& runtime, std::span<const Dispatcher::Node> graph,
                  std::span<const std::shared_ptr<CommThread>> candidates, Seconds timeout) {
  const CommThread& target = worst_of(candidates);
  const Device* device = graph.front().thread->comm->device;
  std::vector<GraphLane> lanes = lanes_of(graph);
  runtime.post(device, LaunchGraph{});
  for (GraphLane& lane : lanes) {
    if (lane.thread == &target) continue;
    if (lane.thread->stream) {
      std::optional<QueueId>& apart = lane.thread->queue_in_graphs;
      if (!apart) apart = runtime.ask(device, AddQueue{lane.thread->comm->id});
      lane.queue = *apart;
    }
    if (!lane.forked) order_queues(runtime, device, target.queue, lane.queue);
  }
  for (auto [thread, request] : graph) {
    request.queue = std::ranges::find(lanes, thread.get(), &GraphLane::thread)->queue;
    request.engine = Engine::host;
    // A graph has one limit for all its waits.
    if (request.task.verb == Verb::wait) request.timeout = timeout;
    runtime.post(device, request);
  }
  for (const GraphLane& lane : lanes) {
    if (lane.thread != &target && !lane.joined) {
      order_queues(runtime, device, lane.queue, target.queue);
    }
  }
}

}  // namespace plait::cann
