#include "virtual_cann/server/timed_run.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "virtual_cann/server/descriptions.hpp"
#include "virtual_cann/server/order_check.hpp"

namespace plait::cann {
namespace {

// What HCCL plans with for PCIe 4.0 x16. It is an estimate, and no product file states one.
constexpr BytesPerSecond host_link_bandwidth = 32e9 * 0.85;

class Epoch {
 public:
  Epoch(World& world, Rehearsal rehearsal)
      : world_(world), machine_(world.machine), rehearsal_(std::move(rehearsal)) {}

  void run() {
    if (!rehearsal_.steps.empty()) simulate();
    for (const Rehearsal::Finding& finding : rehearsal_.findings) blame(finding);
    check_waits_for_kernels();
    if (overdue_) blame(*overdue_);
    blame_unfinished_queues();
    for (const auto& [queue, step] : rehearsal_.steps) conclude(*queue, step);

    for (const auto& comm : failed_) world_.fail(*comm, *comm->failure);
    if (!rehearsal_.cycle.empty()) fail_cycle();
  }

 private:
  void simulate() {
    Seconds start = never;
    for (auto& [queue, step] : rehearsal_.steps) {
      if (queues_.emplace(queue->id, queue).second) {
        step.issued = std::max(step.issued, queue->free_at);
        start = std::min(start, step.issued);
      }
    }
    machine_.set_clock(start);
    for (sim::Tag tag = 0; tag < rehearsal_.steps.size(); ++tag) submit(tag);
    for (const auto& [id, queue] : queues_) {
      machine_.submit(queue->in_machine, [this, ending = queue] { finish(*ending); }, start);
    }
    world_.on_task = [this](const sim::FinishedTask& task) { observe(task); };
    machine_.run();
  }

  void submit(sim::Tag tag) {
    Queue& queue = *rehearsal_.steps[tag].queue;
    const Step& step = rehearsal_.steps[tag].step;
    // The clock may have been set back since what this step waits for has happened.
    Seconds issued = step.issued;
    if (step.is(Verb::wait)) {
      Notify& notify = step.comm->notifies.at(step.task.notify);
      issued = std::max(issued, std::exchange(notify.raised_at, 0));
    } else if (step.kind == Step::Kind::await && step.mark->reached) {
      issued = std::max(issued, step.mark->time);
    }
    if (step.kind == Step::Kind::task) {
      machine_.submit(queue.in_machine,
                      {.task = step.task, .issued = issued, .tag = tag, .cores = step.cores},
                      step.engine);
      if (step.awaits_arrival) {
        machine_.submit(
            queue.in_machine,
            [this, &queue, tag] { machine_.hold(queue.in_machine, !arrived_.contains(tag)); },
            issued);
      }
    } else {
      machine_.submit(queue.in_machine, [this, tag] { reach(tag); }, issued);
    }
  }

  void reach(sim::Tag tag) {
    const Queue& queue = *rehearsal_.steps[tag].queue;
    const Step& step = rehearsal_.steps[tag].step;
    const Seconds now = machine_.now();
    const DeviceTask& task = step.task;
    const DeviceModel& device = world_.cluster.product().device;
    switch (step.kind) {
      case Step::Kind::transfer:
        std::memcpy(world_.memory.touch(task.to, task.length),
                    world_.memory.touch(task.from, task.length), task.length);
        return occupy(queue, static_cast<double>(task.length) / host_link_bandwidth);
      case Step::Kind::fill:
        std::memset(world_.memory.touch(task.to, task.length), step.fill_value, task.length);
        return occupy(queue, static_cast<double>(task.length) / device.copy);
      case Step::Kind::record:
        step.mark->reached = true;
        step.mark->time = now;
        for (const QueueId waiter : std::exchange(held_[step.mark.get()], {})) {
          machine_.hold(waiter, false);
        }
        return;
      case Step::Kind::await:
        if (step.mark->reached) return;
        if (step.timeout > 0 && queue.id == step.call->stream) kernel_waits_.emplace_back(tag, now);
        held_[step.mark.get()].push_back(queue.in_machine);
        return machine_.hold(queue.in_machine, true);
      case Step::Kind::begin_call: step.call->started = now; return;
      case Step::Kind::end_call: step.call->finished = now; return;
      case Step::Kind::task: return;
    }
  }

  void occupy(const Queue& queue, Seconds time) {
    machine_.hold(queue.in_machine, true);
    machine_.at(machine_.now() + time, [this, id = queue.in_machine] { machine_.hold(id, false); });
  }

  void finish(Queue& queue) {
    queue.free_at = machine_.now();
    finished_.insert(queue.id);
  }

  void observe(const sim::FinishedTask& finished) {
    const auto& [queue, step] = rehearsal_.steps[finished.tag];
    const Seconds start = finished.times.start;
    const Seconds end = finished.times.end;
    if (!step.call || !step.call->set_up) world_.ledger.add_task(*queue, step.task, start, end);
    if (step.awaits_arrival) {
      arrived_.insert(finished.tag);
      machine_.hold(queue->in_machine, false);
    }
    if (step.is(Verb::signal)) {
      Notify& notify = step.comm->notifies.at(step.task.notify);
      if (notify.level > 0) notify.raised_at = end;
    }
    // Threads that wait for each other run out of time together. A wait for a peer says the most.
    const bool overdue = step.is(Verb::wait) && step.timeout > 0 && end - start > step.timeout;
    if (overdue && (!overdue_ || (step.task.peer != no_peer && !overdue_for_peer_))) {
      overdue_for_peer_ = step.task.peer != no_peer;
      overdue_at_ = start + step.timeout;
      overdue_ = {
          finished.tag, Status::timeout,
          fmt::format("timeout after {:g} s (HCCL_EXEC_TIMEOUT): {}, which would take {:.0f} s",
                      step.timeout, describe_wait(*queue, step), end - start)};
    }
  }

  // A stream that waits for its kernel's tasks has a limit too. If that ends first, no peer is
  // named.
  void check_waits_for_kernels() {
    for (const auto& [tag, start] : kernel_waits_) {
      const Step& step = rehearsal_.steps[tag].step;
      const Seconds deadline = start + step.timeout;
      if (step.mark->time <= deadline || deadline > overdue_at_) continue;
      overdue_at_ = deadline;
      overdue_ = {tag, Status::timeout,
                  fmt::format("timeout after {:g} s: the stream of rank {} waits for a kernel's "
                              "tasks in {}",
                              step.timeout, step.call->rank, describe(*step.call))};
    }
  }

  void blame(const Rehearsal::Finding& finding) {
    const auto& [queue, step] = rehearsal_.steps[finding.step];
    if (!step.comm) {
      if (!queue->failure) queue->failure = {finding.status, finding.reason};
    } else if (!step.comm->failure) {
      step.comm->failure = {finding.status, finding.reason, step.comm->id};
      failed_.push_back(step.comm);
    }
  }

  // Only a fault or a lost signal stops the machine short of what was rehearsed.
  void blame_unfinished_queues() {
    std::string reason = "a signal was lost";
    bool stopped = finished_.size() < queues_.size();
    for (const auto& [id, queue] : queues_) {
      if (const auto failure = machine_.failure(queue->in_machine)) {
        reason = *failure;
        finished_.erase(id);
        stopped = true;
      }
    }
    if (!stopped) return;
    std::vector<Rank> affected;
    for (const auto& [id, queue] : queues_) {
      if (!finished_.contains(id)) affected.push_back(queue->host->device);
      machine_.clear(queue->in_machine);
    }
    reason += fmt::format("; {} of the cluster cannot finish", describe_ranks(affected));
    for (const bool with_comm : {true, false}) {
      for (std::size_t at = 0; at < rehearsal_.steps.size(); ++at) {
        const auto& [queue, step] = rehearsal_.steps[at];
        if (finished_.contains(queue->id) || (step.comm != nullptr) != with_comm) continue;
        blame({at, Status::remote, reason});
        if (with_comm && !queue->failure) queue->failure = step.comm->failure;
      }
    }
  }

  void conclude(Queue& queue, const Step& step) {
    if (step.comm && !queue.failure) queue.failure = step.comm->failure;
    if (step.kind == Step::Kind::await && !queue.failure) queue.failure = step.mark->failure;
    if (step.kind == Step::Kind::end_call && !queue.failure) {
      world_.ledger.add_call(queue, *step.call);
      for (const auto& meeting : step.call->meetings) {
        for (const Meeting::Seat& seat : meeting->seats) {
          queue.calls_over_at = std::max(queue.calls_over_at, seat.call->finished);
        }
      }
    }
    if (step.kind == Step::Kind::record) {
      step.mark->reached = true;
      step.mark->resume = std::max(step.mark->time, queue.calls_over_at);
      step.mark->failure = queue.failure;
    }
    world_.retire(step);
  }

  void fail_cycle() {
    const Failure failure{Status::timeout, rehearsal_.cycle_report};
    // Communicators first, so that a stream's failure lasts as long as the one that caused it.
    for (Queue* queue : rehearsal_.cycle) {
      if (queue->pending.empty()) continue;
      if (const auto comm = queue->pending.front().comm) world_.fail(*comm, failure);
    }
    for (Queue* queue : rehearsal_.cycle) world_.fail(*queue, failure);
  }

  World& world_;
  sim::Machine& machine_;
  Rehearsal rehearsal_;
  std::map<QueueId, Queue*> queues_;
  std::set<QueueId> finished_;
  std::set<sim::Tag> arrived_;
  std::map<const Mark*, std::vector<QueueId>> held_;
  std::optional<Rehearsal::Finding> overdue_;
  bool overdue_for_peer_ = false;
  Seconds overdue_at_ = never;
  /// With the time at which each began.
  std::vector<std::pair<sim::Tag, Seconds>> kernel_waits_;
  std::vector<std::shared_ptr<Communicator>> failed_;
};

}  // namespace

void run_epoch(World& world, const Closure& closure) {
  Epoch(world, rehearse(world, closure)).run();
}

}  // namespace plait::cann
