#include "virtual_cann/server/order_check.hpp"

#include <algorithm>
#include <utility>

#include "virtual_cann/server/compute.hpp"
#include "virtual_cann/server/descriptions.hpp"

namespace plait::cann {
namespace {

class OrderChecker {
 public:
  OrderChecker(World& world, const PendingWork& work) : world_(world), reach_(work.reach()) {}

  OrderCheck run() {
    for (const auto& [id, steps] : reach_) ready_.push_back(&world_.queue(id));
    // The simulation breaks ties by the order of submission, and queue ids depend on which thread
    // came first. Sorting by device and name makes the times repeatable.
    std::ranges::sort(ready_, {}, [](const Queue* queue) {
      return std::tie(queue->host->device, queue->name, queue->id);
    });
    const std::deque<Queue*> queues = ready_;
    for (; !ready_.empty(); ready_.pop_front()) advance(*ready_.front());
    report_cycle(queues);
    return std::move(result_);
  }

 private:
  // The notify or the mark that a step has to wait for, if any.
  const void* obstacle(const QueuedStep& step) const {
    if (step.kind == QueuedStep::Kind::await) {
      return step.mark->reached || recorded_.contains(step.mark.get()) ? nullptr : step.mark.get();
    }
    if (!step.is(Verb::wait)) return nullptr;
    const Notify& notify = step.comm->notifies.at(step.task.notify);
    return notify.level > 0 ? nullptr : &notify;
  }

  void advance(Queue& queue) {
    for (const std::uint64_t reach = reach_.at(queue.id); queue.done < reach; ++queue.done) {
      QueuedStep& step = queue.pending.front();
      if (const void* awaited = obstacle(step)) return waiting_[awaited].push_back(&queue);
      if (step.after != queue.followed) {
        queue.followed = step.after;
        world_.checker.follow(queue.id, step.after);
      }
      if (verify::Finding finding = pass(queue, step)) {
        if (step.call) *finding += fmt::format("\n  in {}", describe(*step.call));
        if (queue.host->runs_operators && finding->starts_with("race")) {
          *finding += "\n  a wait() on a collective, or a wait between streams, may be missing";
        }
        result_.findings.push_back({result_.steps.size(), Status::internal, std::move(*finding)});
      }
      result_.steps.push_back({&queue, std::move(step)});
      queue.pending.pop_front();
    }
  }

  verify::Finding pass(const Queue& queue, const QueuedStep& step) {
    verify::RaceChecker& checker = world_.checker;
    const verify::TaskContext checked{queue.id, step.number, step.posted, step.commutes};
    const DeviceTask& task = step.task;
    switch (step.kind) {
      case QueuedStep::Kind::task: pass_task(step); return checker.execute(checked, task);
      case QueuedStep::Kind::transfer: return pass_transfer(checked, task);
      case QueuedStep::Kind::fill: return checker.write(checked, task.to, task.length);
      case QueuedStep::Kind::record:
        step.mark->moment = checker.mark(queue.id);
        recorded_.insert(step.mark.get());
        wake(step.mark.get());
        break;
      case QueuedStep::Kind::await: checker.follow(queue.id, step.mark->moment); break;
      case QueuedStep::Kind::compute: return check_operator(world_, checked, *step.compute);
      case QueuedStep::Kind::end_step:
      case QueuedStep::Kind::begin_call:
      case QueuedStep::Kind::end_call: break;
    }
    return std::nullopt;
  }

  // Only the device's side is checked: a program orders its accesses to host memory by means that
  // the simulator cannot see.
  verify::Finding pass_transfer(const verify::TaskContext& checked, const DeviceTask& task) {
    verify::Finding race;
    if (!world_.memory.is_pinned(task.from.region))
      race = world_.checker.read(checked, task.from, task.length);
    if (!race && !world_.memory.is_pinned(task.to.region))
      race = world_.checker.write(checked, task.to, task.length);
    return race;
  }

  void pass_task(const QueuedStep& step) {
    const DeviceTask& task = step.task;
    if (moves_data(task.verb)) {
      world_.memory.touch(task.to, task.length);
      world_.memory.touch(task.from, task.length);
      return;
    }
    Notify& notify = step.comm->notifies.at(task.notify);
    if (task.verb == Verb::signal) {
      ++notify.level;
      wake(&notify);
    } else {
      --notify.level;
      ++notify.waits_done;
      notify.signals.pop_front();
    }
  }

  void wake(const void* awaited) {
    if (auto waiters = waiting_.extract(awaited)) {
      ready_.insert(ready_.end(), waiters.mapped().begin(), waiters.mapped().end());
    }
  }

  void report_cycle(const std::deque<Queue*>& queues) {
    std::vector<std::string> for_peers;
    std::vector<std::string> for_threads;
    for (Queue* queue : queues) {
      if (queue->done == reach_.at(queue->id)) continue;
      result_.cycle.push_back(queue);
      const QueuedStep& step = queue->pending.front();
      const bool remote = step.is(Verb::wait) && step.task.peer != no_peer;
      (remote || step.holds_shared_thread ? for_peers : for_threads)
          .push_back(describe_wait(*queue, step));
    }
    result_.cycle_report = as_report("deadlock: these waits form a cycle",
                                     for_peers.empty() ? for_threads : for_peers);
  }

  World& world_;
  const std::map<QueueId, std::uint64_t>& reach_;
  std::deque<Queue*> ready_;
  std::unordered_map<const void*, std::vector<Queue*>> waiting_;
  std::set<const Mark*> recorded_;
  OrderCheck result_;
};

}  // namespace

OrderCheck check_order(World& world, const PendingWork& work) {
  return OrderChecker(world, work).run();
}

}  // namespace plait::cann
