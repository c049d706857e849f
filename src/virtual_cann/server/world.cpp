#include "virtual_cann/server/world.hpp"

#include <algorithm>
#include <utility>

#include "core/text/units.hpp"

namespace plait::cann {
namespace {

verify::Names names_for_findings(const World& world) {
  const auto task = [&world](const verify::TaskContext& step, const DeviceTask& what) {
    const std::string& queue = world.name_of(step.queue);
    if (step.label != nullptr) {
      const bool reads = what.to == verify::RaceChecker::outside;
      return fmt::format("a {} by {} on {}", reads ? "read" : "write", step.label, queue);
    }
    const bool remote = what.peer != no_peer;
    if (moves_data(what.verb)) {
      return fmt::format("a {} of {}{} by {}", name(what.verb), text::format_size(what.length),
                         remote ? fmt::format(" on the channel to device {}", what.peer) : "",
                         queue);
    }
    return fmt::format("a {} of notify {} of {} by {}",
                       what.verb == Verb::signal ? "record" : "wait", notify_index(what.notify),
                       remote ? fmt::format("the channel to device {}", what.peer) : "a thread",
                       queue);
  };
  const auto range = [&world](Address address, Bytes length) {
    return world.memory.describe(address, length);
  };
  return {task, range};
}

sim::MachineOptions machine_options(World& world) {
  return {.on_task = [&world](const sim::FinishedTask& task) { world.on_task(task); }};
}

}  // namespace

World::World(Cluster hardware, bool traces)
    : cluster(std::move(hardware)),
      machine(cluster, machine_options(*this)),
      checker(names_for_findings(*this)),
      memory(cluster, machine, checker),
      time_report(traces) {}

// The machine is made anew in its place, since `memory` refers to it. A failure ends the simulator,
// which cannot go on without a machine.
void World::replace_links(Cluster hardware) noexcept {
  cluster = std::move(hardware);
  std::destroy_at(&machine);
  std::construct_at(&machine, cluster, machine_options(*this));
}

Seconds World::lateness(Rank device) const {
  Seconds late_by = 0;
  for (const Fault& fault : cluster.faults()) {
    if (fault.rank == device) late_by = std::max(late_by, fault.late_by);
  }
  return late_by;
}

std::uint64_t World::new_ids() { return next_id_++ * ids_per_block; }

IssuerState World::new_issuer(std::string name) {
  queue_names_.push_back(std::move(name));
  return {static_cast<QueueId>(queue_names_.size() - 1)};
}

const std::string& World::name_of(QueueId queue) const {
  return queue_names_.at(static_cast<std::size_t>(queue));
}

Queue& World::add_queue(Host& host, CommId owner, std::string_view kind) {
  std::string track = fmt::format("{} {}", kind, host.queues_made[std::string(kind)]++);
  const QueueId id = new_issuer(fmt::format("{} of device {}", track, host.device)).id;
  host.queues.insert(id);
  Queue made{id, machine.add_queue(host.device), &host, owner, std::move(track)};
  return queues_.emplace(id, std::move(made)).first->second;
}

void World::remove_queue(Queue& queue, const std::string& why) {
  if (!queue.pending.empty()) {
    fail(queue,
         {Status::remote, fmt::format("{} while {} had work to do", why, name_of(queue.id))});
  }
  machine.remove_queue(queue.in_machine);
  checker.remove_queue(queue.id);
  queue.host->queues.erase(queue.id);
  queues_.erase(queue.id);
}

Queue* World::find(QueueId queue) {
  const auto found = queues_.find(queue);
  return found == queues_.end() ? nullptr : &found->second;
}

Queue& World::queue(QueueId id) {
  Queue* found = find(id);
  if (found == nullptr) refuse(Status::bad_argument, "{} has been destroyed", name_of(id));
  return *found;
}

std::vector<QueueId> World::busy_streams(const Host& host, CommId comm) {
  const auto belongs = [&](const QueuedStep& step) { return step.comm && step.comm->id == comm; };
  std::vector<QueueId> streams;
  for (const QueueId id : host.queues) {
    if (queue(id).owner == CommId::none && std::ranges::any_of(queue(id).pending, belongs)) {
      streams.push_back(id);
    }
  }
  return streams;
}

std::shared_ptr<Mark> World::mark(MarkId id, Host& host) {
  std::shared_ptr<Mark>& mark = marks_[id];
  if (!mark) mark = std::make_shared<Mark>(Mark{&host});
  return mark;
}

void World::push(const Caller& caller, Queue& queue, QueuedStep step) {
  if (step.comm && queue.failure) fail(*step.comm, *queue.failure);
  if (step.comm && step.comm->failure) {
    fail(queue, *step.comm->failure);
    if (step.call) step.call->meetings.clear();
    return;
  }
  hold_operands(step);
  if (!caller.thread.issuer && step.comm) queue.host->drivers.insert(&caller.thread);

  IssuerState& issuer = caller.issuer();
  step.issued = step.submitted = issuer.clock;
  if (step.kind == QueuedStep::Kind::task) issuer.issue(costs(step.engine));
  step.after = issuer.moment;
  step.number = ++steps_issued_;

  const Position after{queue.id, queue.end().steps + 1};
  if (step.is(Verb::signal)) step.comm->notifies[step.task.notify].signals.push_back(after);
  if (step.is(Verb::wait)) step.turn = step.comm->notifies[step.task.notify].waits_issued++;
  if (step.kind == QueuedStep::Kind::record) {
    step.mark->position = after;
    ++step.mark->host->submissions;
  }
  if (step.kind == QueuedStep::Kind::end_call) {
    step.call->end = after;
    for (const auto& meeting : step.call->meetings) ++meeting->ended;
  }
  ++queue.host->submissions;
  queue.pending.push_back(std::move(step));
}

void World::hold_operands(const QueuedStep& step) {
  // The runtime has checked these against its allocations, so none is refused.
  if (step.compute) {
    for (const MemoryAccess& operand : step.compute->operands) memory.hold(operand.start, 0);
  }
  if (!step.touches_memory()) return;
  memory.hold(step.task.to, step.task.length);
  try {
    memory.hold(step.task.from, step.task.length);
  } catch (const Refusal&) {
    memory.release(step.task.to.region);
    throw;
  }
}

void World::retire(const QueuedStep& step) {
  if (step.compute) {
    for (const MemoryAccess& operand : step.compute->operands) memory.release(operand.start.region);
  }
  if (step.touches_memory()) {
    memory.release(step.task.to.region);
    memory.release(step.task.from.region);
  }
  if (step.kind == QueuedStep::Kind::end_call) step.call->meetings.clear();
}

void World::fail(Communicator& comm, const WorkFailure& failure) {
  if (!comm.failure) comm.failure = {failure.status, failure.reason, comm.id};
  if (std::exchange(comm.abandoned, true)) return;
  const auto belongs = [&](const QueuedStep& step) { return step.comm.get() == &comm; };
  for (auto& [id, queue] : queues_) {
    if (std::ranges::any_of(queue.pending, belongs)) fail(queue, *comm.failure);
  }
  comm.notifies.clear();
  comm.collectives.clear();
  comm.messages.clear();
}

void World::fail(Queue& queue, const WorkFailure& failure) {
  if (!queue.failure) queue.failure = failure;
  ++failures_;
  const std::deque<QueuedStep> dropped = std::exchange(queue.pending, {});
  queue.done += dropped.size();
  for (const QueuedStep& step : dropped) {
    if (step.kind == QueuedStep::Kind::record) {
      step.mark->reached = true;
      step.mark->failure = queue.failure;
    }
    retire(step);
    if (step.comm) fail(*step.comm, failure);
  }
}

}  // namespace plait::cann
