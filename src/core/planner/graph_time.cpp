#include "core/planner/graph_time.hpp"

#include <algorithm>
#include <queue>
#include <span>
#include <utility>

#include "core/planner/shared_wire.hpp"
#include "core/planner/time_on_lane.hpp"

namespace plait {
namespace {

// A small discrete-event simulation. Each queue has its own clock, and runs ahead until it must
// wait for a signal or a transfer. Only transfers affect each other's duration, so only their
// starts and ends need to be handled in the order of time.
class GraphTimer {
  using Id = TaskGraph::Id;

 public:
  GraphTimer(TaskGraph graph, const EngineCosts& costs, int cores)
      : graph_(std::move(graph)),
        costs_(costs),
        cores_(cores),
        queues_(graph_.queues.size()),
        flags_(graph_.flags),
        wires_(graph_.bandwidths.begin(), graph_.bandwidths.end()),
        wake_wire_at_(wires_.size(), never) {}

  Seconds run() && {
    for (Id id = 0; id < queues_.size(); ++id) runnable_.push_back(id);
    while (true) {
      while (!runnable_.empty()) {
        const Id id = runnable_.back();
        runnable_.pop_back();
        advance(id);
      }
      if (wakeups_.empty()) break;
      const auto [now, subject] = wakeups_.top();
      wakeups_.pop();
      subject < wires_.size() ? end_transfers(subject, now)
                              : start_transfer(static_cast<Id>(subject - wires_.size()), now);
    }
    Seconds end = graph_.all_issued;
    for (Id id = 0; id < queues_.size(); ++id) {
      if (queues_[id].next < graph_.queues[id].size()) return never;
      end = std::max(end, queues_[id].clock);
    }
    return end;
  }

 private:
  struct QueueProgress {
    Seconds clock = 0;
    std::size_t next = 0;
    /// On how many wires its transfer has yet to end. Each wire times the transfer by itself, and
    /// the slowest decides.
    std::size_t wires = 0;
    bool transferring = false;
    bool is_channel = false;
  };
  struct SignalState {
    Seconds raised = never;
    Id waiter = TaskGraph::none;
  };
  /// A time, and what to do then. A number below the count of wires means to end transfers on that
  /// wire. Any other is that count plus the queue whose transfer starts.
  using Wakeup = std::pair<Seconds, std::size_t>;

  void advance(Id id) {
    QueueProgress& queue = queues_[id];
    const std::vector<TaskGraph::TaskNode>& nodes = graph_.queues[id];
    for (; !queue.transferring && queue.next < nodes.size(); ++queue.next) {
      const TaskGraph::TaskNode& node = nodes[queue.next];
      queue.clock = std::max(queue.clock, node.issued);
      if (node.verb == Verb::wait) {
        SignalState& flag = flags_[node.flag];
        if (flag.raised == never) return void(flag.waiter = id);
        queue.clock = std::max(queue.clock, std::exchange(flag.raised, never));
        continue;
      }
      // A task in a channel's queue was charged its lane time and latency when it was posted.
      Seconds effect = queue.clock;
      if (!queue.is_channel) {
        queue.clock += time_on_lane(costs_, node.verb, cores_);
        effect = queue.clock + (node.path == TaskGraph::none ? 0 : graph_.paths[node.path].latency);
      }
      if (node.channel != TaskGraph::none) {
        post(node, effect);
      } else if (node.verb == Verb::signal) {
        SignalState& flag = flags_[node.flag];
        flag.raised = effect;
        if (flag.waiter != TaskGraph::none)
          runnable_.push_back(std::exchange(flag.waiter, TaskGraph::none));
      } else {
        queue.transferring = true;
        return wakeups_.emplace(effect, wires_.size() + id);
      }
    }
  }

  void post(TaskGraph::TaskNode node, Seconds arrival) {
    const Id channel = std::exchange(node.channel, TaskGraph::none);
    node.issued = arrival;
    graph_.queues[channel].push_back(node);
    queues_[channel].is_channel = true;
    runnable_.push_back(channel);
  }

  void start_transfer(Id id, Seconds now) {
    QueueProgress& queue = queues_[id];
    const TaskGraph::TaskNode& node = graph_.queues[id][queue.next];
    const TaskGraph::Path& path = graph_.paths[node.path];
    const auto bytes = static_cast<double>(node.length);
    const std::size_t reducing = reduces(node.verb) ? 1 : 0;
    BytesPerSecond rate = path.rate[reducing];
    if (node.on_user_memory) rate = std::min(rate, graph_.rates_on_user_memory[reducing]);
    queue.clock = now + bytes / rate;
    queue.wires = path.used;
    for (const auto& [wire, passes] : std::span(graph_.uses).subspan(path.first_use, path.used)) {
      wires_[wire].start(now, id, bytes, rate, passes[reducing]);
      schedule_wakeup(wire);
    }
    if (path.used == 0) resume(id, now);
  }

  void resume(Id id, Seconds now) {
    QueueProgress& queue = queues_[id];
    queue.clock = std::max(queue.clock, now);
    queue.transferring = false;
    ++queue.next;
    runnable_.push_back(id);
  }

  void end_transfers(std::size_t wire, Seconds now) {
    if (now != wake_wire_at_[wire]) return;
    wake_wire_at_[wire] = never;
    while (wires_[wire].next_end() <= now) {
      const Id id = wires_[wire].end_next();
      if (--queues_[id].wires == 0) resume(id, now);
    }
    schedule_wakeup(wire);
  }

  // If the wire's next end has moved later, no new wakeup is needed: the earlier one will find
  // nothing to end, and call this again.
  void schedule_wakeup(std::size_t wire) {
    const Seconds end = wires_[wire].next_end();
    if (end >= wake_wire_at_[wire]) return;
    wakeups_.emplace(wake_wire_at_[wire] = end, wire);
  }

  TaskGraph graph_;
  const EngineCosts& costs_;
  int cores_;
  std::vector<QueueProgress> queues_;
  std::vector<SignalState> flags_;
  std::vector<SharedWire> wires_;
  std::vector<Seconds> wake_wire_at_;
  std::vector<Id> runnable_;
  std::priority_queue<Wakeup, std::vector<Wakeup>, std::greater<>> wakeups_;
};

}  // namespace

Seconds time_of_graph(TaskGraph graph, const EngineCosts& costs, int cores) {
  return GraphTimer(std::move(graph), costs, cores).run();
}

}  // namespace plait
