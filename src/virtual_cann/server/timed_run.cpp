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

bool is_limited_wait_for_event(const Queue& queue, const QueuedStep& step) {
  return queue.host->process->event_wait_limit > 0 && step.kind == QueuedStep::Kind::await &&
         !step.call && step.mark->position;
}

class TimedRun {
 public:
  TimedRun(World& world, OrderCheck order)
      : world_(world),
        machine_(world.machine),
        order_(std::move(order)),
        busy_(world.recorder ? order_.steps.size() : 0) {}

  void run() {
    if (!order_.steps.empty()) simulate();
    for (const OrderCheck::Finding& finding : order_.findings) record_failure(finding);
    check_waits_for_kernels();
    check_waits_for_events();
    if (overdue_) record_failure(*overdue_);
    fail_unfinished_queues();
    for (sim::Tag tag = 0; tag < busy_.size(); ++tag) {
      const auto& [queue, step] = order_.steps[tag];
      if (!queue->failure)
        world_.recorder->add_step(*queue, step, busy_[tag].first, busy_[tag].second);
    }
    for (const auto& [queue, step] : order_.steps) conclude(*queue, step);

    for (const auto& comm : failed_) world_.fail(*comm, *comm->failure);
    if (!order_.cycle.empty()) fail_cycle();
  }

 private:
  void simulate() {
    Seconds start = never;
    for (auto& [queue, step] : order_.steps) {
      if (queues_.emplace(queue->id, queue).second) {
        step.issued = std::max(step.issued, queue->free_at);
        start = std::min(start, step.issued);
      }
    }
    machine_.set_clock(start);
    for (sim::Tag tag = 0; tag < order_.steps.size(); ++tag) submit(tag);
    for (const auto& [id, queue] : queues_) {
      machine_.submit(queue->in_machine, [this, ending = queue] { finish(*ending); }, start);
    }
    world_.on_task = [this](const sim::FinishedTask& task) { observe(task); };
    machine_.run();
  }

  void submit(sim::Tag tag) {
    Queue& queue = *order_.steps[tag].queue;
    const QueuedStep& step = order_.steps[tag].step;
    // Each run sets the machine's clock back to its earliest step. So a signal or a mark from an
    // earlier run may lie in this run's future, and the step must not start before it.
    Seconds issued = step.issued;
    if (is_limited_wait_for_event(queue, step)) {
      const auto note_start = [this, tag] { event_waits_.emplace_back(tag, machine_.now()); };
      machine_.submit(queue.in_machine, note_start, issued);
    }
    if (world_.recorder && step.kind == QueuedStep::Kind::await && !step.mark->position) {
      const auto note_start = [this, tag, &step] {
        note_busy(tag, machine_.now(), step.mark->time);
      };
      machine_.submit(queue.in_machine, note_start, issued);
    }
    if (step.is(Verb::wait)) {
      Notify& notify = step.comm->notifies.at(step.task.notify);
      issued = std::max(issued, std::exchange(notify.raised_at, 0));
    } else if (step.kind == QueuedStep::Kind::await && step.mark->reached) {
      issued = std::max(issued, step.mark->time);
    }
    if (step.kind == QueuedStep::Kind::task) {
      machine_.submit(queue.in_machine,
                      {.task = step.task,
                       .issued = issued,
                       .tag = tag,
                       .cores = step.cores,
                       .unaligned = step.unaligned,
                       .detour = step.detour},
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
    const Queue& queue = *order_.steps[tag].queue;
    const QueuedStep& step = order_.steps[tag].step;
    const Seconds now = machine_.now();
    const DeviceTask& task = step.task;
    const DeviceModel& device = world_.cluster.product().device;
    switch (step.kind) {
      case QueuedStep::Kind::transfer:
        std::memcpy(world_.memory.touch(task.to, task.length),
                    world_.memory.touch(task.from, task.length), task.length);
        return occupy(tag, static_cast<double>(task.length) / host_link_bandwidth);
      case QueuedStep::Kind::fill:
        std::memset(world_.memory.touch(task.to, task.length), step.fill_value, task.length);
        return occupy(tag, static_cast<double>(task.length) / device.copy);
      case QueuedStep::Kind::record:
        step.mark->reached = true;
        step.mark->time = now;
        for (const QueueId waiter : std::exchange(held_[step.mark.get()], {})) {
          machine_.hold(waiter, false);
        }
        return;
      case QueuedStep::Kind::await:
        if (step.mark->reached) return;
        if (step.timeout > 0 && queue.id == step.call->stream) kernel_waits_.emplace_back(tag, now);
        held_[step.mark.get()].push_back(queue.in_machine);
        return machine_.hold(queue.in_machine, true);
      case QueuedStep::Kind::begin_call: step.call->started = now; return;
      case QueuedStep::Kind::end_call: step.call->finished = now; return;
      case QueuedStep::Kind::compute:
        world_.time_report.add_operator(queue, *step.compute, now);
        return occupy(tag, step.compute->duration);
      case QueuedStep::Kind::end_step: return world_.time_report.end_step(queue, now);
      case QueuedStep::Kind::task: return;
    }
  }

  void occupy(sim::Tag tag, Seconds time) {
    const Queue& queue = *order_.steps[tag].queue;
    note_busy(tag, machine_.now(), machine_.now() + time);
    machine_.hold(queue.in_machine, true);
    machine_.at(machine_.now() + time, [this, id = queue.in_machine] { machine_.hold(id, false); });
  }

  void note_busy(sim::Tag tag, Seconds start, Seconds end) {
    if (world_.recorder) busy_[tag] = {start, end};
  }

  void finish(Queue& queue) {
    queue.free_at = machine_.now();
    finished_.insert(queue.id);
  }

  void observe(const sim::FinishedTask& finished) {
    const auto& [queue, step] = order_.steps[finished.tag];
    const Seconds start = finished.times.start;
    const Seconds end = finished.times.end;
    note_busy(finished.tag, start, end);
    if (!step.call || !step.call->set_up)
      world_.time_report.add_task(*queue, step.task, start, end);
    if (step.awaits_arrival) {
      arrived_.insert(finished.tag);
      machine_.hold(queue->in_machine, false);
    }
    if (step.is(Verb::signal)) {
      Notify& notify = step.comm->notifies.at(step.task.notify);
      if (notify.level > 0) notify.raised_at = end;
    }
    // When one wait times out, those that depend on it do too. Report a wait for a peer if there is
    // one, since that names the rank at fault.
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

  // The stream's own wait for a kernel's tasks has a timeout too. If that expires first, it is the
  // one reported, although it names no peer.
  void check_waits_for_kernels() {
    for (const auto& [tag, start] : kernel_waits_) {
      const QueuedStep& step = order_.steps[tag].step;
      const Seconds deadline = start + step.timeout;
      if (step.mark->time <= deadline || deadline > overdue_at_) continue;
      overdue_at_ = deadline;
      overdue_ = {tag, Status::timeout,
                  fmt::format("timeout after {:g} s: the stream of rank {} waits for a kernel's "
                              "tasks in {}",
                              step.timeout, step.call->rank, describe(*step.call))};
    }
  }

  void check_waits_for_events() {
    for (const auto& [tag, start] : event_waits_) {
      const auto& [queue, step] = order_.steps[tag];
      const Seconds limit = queue->host->process->event_wait_limit;
      if (step.mark->time <= start + limit || start + limit > overdue_at_) continue;
      overdue_at_ = start + limit;
      overdue_ = {tag, Status::timeout,
                  fmt::format("timeout after {:g} s (aclrtSetOpWaitTimeout): {} waits for an event",
                              limit, world_.name_of(queue->id))};
    }
  }

  void record_failure(const OrderCheck::Finding& finding) {
    const auto& [queue, step] = order_.steps[finding.step];
    if (!step.comm) {
      if (!queue->failure) queue->failure = {finding.status, finding.reason};
    } else if (!step.comm->failure) {
      step.comm->failure = {finding.status, finding.reason, step.comm->id};
      failed_.push_back(step.comm);
    }
  }

  // The order check has shown that every step can run, so only a fault or a lost signal can have
  // stopped a queue early.
  void fail_unfinished_queues() {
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
      for (std::size_t at = 0; at < order_.steps.size(); ++at) {
        const auto& [queue, step] = order_.steps[at];
        if (finished_.contains(queue->id) || (step.comm != nullptr) != with_comm) continue;
        record_failure({at, Status::remote, reason});
        if (with_comm && !queue->failure) queue->failure = step.comm->failure;
      }
    }
  }

  static void conclude_call(Queue& queue, const std::shared_ptr<LiveCall>& call) {
    const LiveCall* last = call.get();
    for (const auto& meeting : call->meetings) {
      for (const Meeting::Participant& participant : meeting->participants) {
        queue.calls_over_at = std::max(queue.calls_over_at, participant.call->finished);
        if (participant.call->started > last->started) last = participant.call.get();
      }
    }
    const LiveCall* longest = queue.host->longest_call.call.get();
    if (call->set_up) return;
    if (longest == nullptr || longest->finished <= queue.host->issuer.clock ||
        call->finished - call->started > longest->finished - longest->started) {
      queue.host->longest_call = {call, last->rank, last->started};
    }
  }

  void conclude(Queue& queue, const QueuedStep& step) {
    if (step.comm && !queue.failure) queue.failure = step.comm->failure;
    if (step.kind == QueuedStep::Kind::await && !queue.failure) queue.failure = step.mark->failure;
    if (step.kind == QueuedStep::Kind::end_call && !queue.failure) {
      world_.time_report.add_call(queue, *step.call);
      conclude_call(queue, step.call);
    }
    if (step.kind == QueuedStep::Kind::record) {
      step.mark->reached = true;
      step.mark->resume = std::max(step.mark->time, queue.calls_over_at);
      step.mark->failure = queue.failure;
    }
    world_.retire(step);
  }

  void fail_cycle() {
    const WorkFailure failure{Status::timeout, order_.cycle_report};
    // Communicators first, so that a stream's failure lasts as long as the one that caused it.
    for (Queue* queue : order_.cycle) {
      if (queue->pending.empty()) continue;
      if (const auto comm = queue->pending.front().comm) world_.fail(*comm, failure);
    }
    for (Queue* queue : order_.cycle) world_.fail(*queue, failure);
  }

  World& world_;
  sim::Machine& machine_;
  OrderCheck order_;
  /// For a recording: from when to when each step kept its queue.
  std::vector<std::pair<Seconds, Seconds>> busy_;
  std::map<QueueId, Queue*> queues_;
  std::set<QueueId> finished_;
  std::set<sim::Tag> arrived_;
  std::map<const Mark*, std::vector<QueueId>> held_;
  std::optional<OrderCheck::Finding> overdue_;
  bool overdue_for_peer_ = false;
  Seconds overdue_at_ = never;
  /// The streams' waits for kernels, each with the time at which it began.
  std::vector<std::pair<sim::Tag, Seconds>> kernel_waits_;
  /// Likewise, their waits for events, if those have a limit.
  std::vector<std::pair<sim::Tag, Seconds>> event_waits_;
  std::vector<std::shared_ptr<Communicator>> failed_;
};

}  // namespace

void run_timed(World& world, const PendingWork& work) {
  TimedRun(world, check_order(world, work)).run();
}

}  // namespace plait::cann
