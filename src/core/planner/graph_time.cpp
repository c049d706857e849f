#include "core/planner/graph_time.hpp"

#include <algorithm>
#include <queue>
#include <span>
#include <utility>

#include "core/planner/shared_wire.hpp"
#include "core/planner/time_on_lane.hpp"

namespace plait {
namespace {

// Each queue runs ahead by itself until it needs a signal or a wire. Only what happens on wires is
// taken in the order of time.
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
      if (events_.empty()) break;
      const auto [now, subject] = events_.top();
      events_.pop();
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
  struct Queue {
    Seconds clock = 0;
    std::size_t next = 0;
    /// The wires on which its transfer has yet to end.
    std::size_t wires = 0;
    bool transferring = false;
    bool is_channel = false;
  };
  struct Flag {
    Seconds raised = never;
    Id waiter = TaskGraph::none;
  };
  /// A time, and the wire to look at or the queue whose transfer starts. Queues follow the wires.
  using Event = std::pair<Seconds, std::size_t>;

  void advance(Id id) {
    Queue& queue = queues_[id];
    const std::vector<TaskGraph::Node>& nodes = graph_.queues[id];
    for (; !queue.transferring && queue.next < nodes.size(); ++queue.next) {
      const TaskGraph::Node& node = nodes[queue.next];
      queue.clock = std::max(queue.clock, node.issued);
      if (node.verb == Verb::wait) {
        Flag& flag = flags_[node.flag];
        if (flag.raised == never) return void(flag.waiter = id);
        queue.clock = std::max(queue.clock, std::exchange(flag.raised, never));
        continue;
      }
      // A channel's task has had its time on the lane, and its latency.
      Seconds effect = queue.clock;
      if (!queue.is_channel) {
        queue.clock += time_on_lane(costs_, node.verb, cores_);
        effect = queue.clock + (node.path == TaskGraph::none ? 0 : graph_.paths[node.path].latency);
      }
      if (node.channel != TaskGraph::none) {
        post(node, effect);
      } else if (node.verb == Verb::signal) {
        Flag& flag = flags_[node.flag];
        flag.raised = effect;
        if (flag.waiter != TaskGraph::none)
          runnable_.push_back(std::exchange(flag.waiter, TaskGraph::none));
      } else {
        queue.transferring = true;
        return events_.emplace(effect, wires_.size() + id);
      }
    }
  }

  void post(TaskGraph::Node node, Seconds arrival) {
    const Id channel = std::exchange(node.channel, TaskGraph::none);
    node.issued = arrival;
    graph_.queues[channel].push_back(node);
    queues_[channel].is_channel = true;
    runnable_.push_back(channel);
  }

  void start_transfer(Id id, Seconds now) {
    Queue& queue = queues_[id];
    const TaskGraph::Node& node = graph_.queues[id][queue.next];
    const TaskGraph::Path& path = graph_.paths[node.path];
    const auto bytes = static_cast<double>(node.length);
    const std::size_t reducing = reduces(node.verb) ? 1 : 0;
    queue.clock = now + bytes / path.rate[reducing];
    queue.wires = path.used;
    for (const auto& [wire, passes] : std::span(path.uses).first(path.used)) {
      wires_[wire].start(now, id, bytes, path.rate[reducing], passes[reducing]);
      watch(wire);
    }
    if (path.used == 0) resume(id, now);
  }

  void resume(Id id, Seconds now) {
    Queue& queue = queues_[id];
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
    watch(wire);
  }

  // An end that has only moved later needs no new event, as the old one will find it.
  void watch(std::size_t wire) {
    const Seconds end = wires_[wire].next_end();
    if (end >= wake_wire_at_[wire]) return;
    events_.emplace(wake_wire_at_[wire] = end, wire);
  }

  TaskGraph graph_;
  const EngineCosts& costs_;
  int cores_;
  std::vector<Queue> queues_;
  std::vector<Flag> flags_;
  std::vector<SharedWire> wires_;
  std::vector<Seconds> wake_wire_at_;
  std::vector<Id> runnable_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
};

}  // namespace

Seconds time_of_graph(TaskGraph graph, const EngineCosts& costs, int cores) {
  return GraphTimer(std::move(graph), costs, cores).run();
}

}  // namespace plait
