#include "virtual_cann/server/waits.hpp"

#include <algorithm>

#include "virtual_cann/server/timed_run.hpp"

namespace plait::cann {
namespace {

// Brings the caller up to a mark that has been reached, or throws why it never will be.
MarkState catch_up(World& world, const Caller& caller, const Mark& mark) {
  Issuer& issuer = caller.issuer();
  const bool is_worker = caller.thread.issuer.has_value();
  if (is_worker && caller.thread.working_for == nullptr) {
    caller.thread.working_for = &caller.host();
    caller.thread.call = mark.call;
    // As in a prediction, a kernel's launch does not overlap the kernel before it.
    if (mark.call && mark.call->engine == Engine::aicpu) issuer.launch(world.costs(Engine::aicpu));
  }
  if (mark.failure) {
    Queue* queue = mark.position ? world.find(mark.position->queue) : nullptr;
    const bool told_once =
        queue != nullptr && queue->failure && queue->failure->comm == CommId::none;
    if (told_once && !is_worker) queue->failure.reset();
    // Whatever the host touches next, the failure is the one thing to report.
    for (const QueueId stopped : caller.host().queues) {
      world.checker.follow(issuer.id, world.checker.mark(stopped));
    }
    issuer.moment = world.checker.mark(issuer.id);
    throw Refusal(mark.failure->status, mark.failure->reason);
  }
  issuer.clock = std::max(issuer.clock, is_worker ? mark.time : mark.resume);
  issuer.rested = true;
  world.checker.follow(issuer.id, mark.moment);
  issuer.moment = world.checker.mark(issuer.id);
  return {true, mark.time};
}

}  // namespace

bool is_running(const Host& host) {
  if (host.process->gone || host.process->dormant) return false;
  const auto runs = [](const Thread* thread) { return thread != nullptr && !thread->blocked; };
  const auto works = [&](const auto& entry) {
    return entry.second.working_for == &host && !entry.second.blocked;
  };
  return runs(host.newest) || std::ranges::any_of(host.drivers, runs) ||
         std::ranges::any_of(host.process->threads, works);
}

void Waits::add(Wait wait) {
  wait.caller.thread.blocked = true;
  waits_.push_back(std::move(wait));
}

void Waits::forget(const Process& process) {
  waits_.remove_if([&](const Wait& wait) { return &wait.caller.process == &process; });
}

bool Waits::any_lingers() const {
  return std::ranges::any_of(waits_,
                             [](const Wait& wait) { return wait.lingering_since.has_value(); });
}

void Waits::settle() {
  const auto ends = [this](Wait& wait) {
    try {
      if (!try_to_end(wait)) return false;
    } catch (const Refusal& refusal) {
      wait.reply.send(std::string(refusal.what()), refusal.status());
    }
    wait.caller.thread.blocked = false;
    wait.caller.process.dormant = false;
    return true;
  };
  while (waits_.remove_if(ends) > 0) {
  }
}

bool Waits::try_to_end(Wait& wait) {
  if (const auto* mark = std::get_if<std::shared_ptr<Mark>>(&wait.goal)) {
    if (!(*mark)->reached && !try_to_reach(wait, **mark)) return false;
    wait.reply.send(catch_up(world_, wait.caller, **mark));
  } else if (const auto* connect = std::get_if<Connect>(&wait.goal)) {
    const Communicator& comm = *comms_.at(connect->comm);
    require_healthy(comm);
    if (comm.members[comm.rank_on(wait.caller.host().device)].left) {
      refuse(Status::unavailable, "communicator '{}' was destroyed meanwhile", comm.name);
    }
    if (!comms_.awaited_peers(wait.caller.host(), *connect).empty()) return false;
    wait.reply.send(comms_.ends(wait.caller.host(), *connect));
  } else {
    const Communicator& comm = *comms_.at(std::get<AwaitMembers>(wait.goal).comm);
    require_healthy(comm);
    if (!comm.complete()) return false;
    wait.reply.send(Done{});
  }
  return true;
}

bool Waits::try_to_reach(Wait& wait, const Mark& mark) {
  Closure closure(world_);
  if (!closure.add(mark)) return false;

  const std::vector<Host*> slow = widen(closure, wait);
  const RealTime now = std::chrono::steady_clock::now();
  if (!slow.empty() && !wait.lingering_since) wait.lingering_since = now;
  const auto is_in_time = [&](const Host* host) {
    return now < *wait.lingering_since + host->patience;
  };
  if (std::ranges::any_of(slow, is_in_time)) return false;
  // A host that is late for good, as in MPI_Barrier, must not slow down every synchronisation.
  for (Host* host : std::set(slow.begin(), slow.end())) host->patience /= 2;

  run_epoch(world_, closure);
  return true;
}

// Adds the work that the wait does not depend on but that shares the machine with it: the waiter's
// other streams, the rest of its partners' batches, and the rest of its peers' custom operators.
// Returns the hosts that may yet submit some of that.
std::vector<Host*> Waits::widen(Closure& closure, const Wait& wait) {
  std::vector<Host*> slow;
  const auto hope_for = [&](Host* host) {
    if (host != nullptr && is_running(*host)) slow.push_back(host);
  };
  const auto try_adding = [&](Position position) {
    if (closure.covers(position)) return;
    Closure wider = closure;
    if (wider.add(position)) {
      closure = std::move(wider);
    } else {
      hope_for(wider.lacks().front().host);
    }
  };
  const auto try_adding_all_of = [&](const Host& host) {
    for (const QueueId queue : host.queues) try_adding(world_.queue(queue).end());
  };

  const bool takes_all = !wait.caller.thread.issuer && !wait.caller.thread.before_set_up;
  if (takes_all) try_adding_all_of(wait.caller.host());
  std::size_t partners = 0;
  std::size_t peers = 0;
  while (true) {
    if (partners < closure.partners().size()) {
      const LiveCall& call = *closure.partners()[partners++];
      call.end ? try_adding(*call.end) : hope_for(call.comm->members[call.rank].host);
    } else if (takes_all && peers < closure.custom_peers().size()) {
      Host* peer = closure.custom_peers()[peers++];
      if (peer != &wait.caller.host()) hope_for(peer);
      try_adding_all_of(*peer);
    } else {
      return slow;
    }
  }
}

MarkState Waits::poll(const Caller& caller, Mark& mark) {
  if (Closure closure(world_); !mark.reached && closure.add(mark)) run_epoch(world_, closure);
  return mark.reached ? catch_up(world_, caller, mark) : MarkState{};
}

void Waits::poll(const Host& host, CommId comm) {
  for (const QueueId stream : world_.busy_streams(host, comm)) {
    Closure closure(world_);
    if (closure.add(world_.queue(stream).end())) run_epoch(world_, closure);
  }
}

}  // namespace plait::cann
