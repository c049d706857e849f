#include "virtual_cann/server/waits.hpp"

#include <algorithm>

#include "virtual_cann/server/descriptions.hpp"
#include "virtual_cann/server/timed_run.hpp"

namespace plait::cann {
namespace {

// Moves the caller's clock to a mark that has been reached, or throws the mark's failure.
MarkState resume_after(World& world, const Caller& caller, const Mark& mark,
                       Seconds deadline = never) {
  IssuerState& issuer = caller.issuer();
  const bool is_worker = caller.thread.issuer.has_value();
  if (is_worker && caller.thread.working_for == nullptr) {
    caller.thread.working_for = &caller.host();
    caller.thread.call = mark.call;
    // As in a prediction, a kernel's launch does not overlap the kernel before it.
    if (mark.call && traits_of(mark.call->engine).issues_from_aicpu) {
      issuer.launch(world.costs(mark.call->engine));
    }
  }
  if (mark.failure) {
    Queue* queue = mark.position ? world.find(mark.position->queue) : nullptr;
    const bool told_once =
        queue != nullptr && queue->failure && queue->failure->comm == CommId::none;
    if (told_once && !is_worker) queue->failure.reset();
    // Order the host after all its queues. Otherwise its next access to their memory would be
    // reported as a race, which would hide the failure.
    for (const QueueId stopped : caller.host().queues) {
      world.checker.follow(issuer.id, world.checker.mark(stopped));
    }
    issuer.moment = world.checker.mark(issuer.id);
    throw Refusal(mark.failure->status, mark.failure->reason);
  }
  if (mark.time > deadline) {
    const std::string delay = describe_delay(caller.host(), issuer.clock, mark.time);
    issuer.clock = deadline;
    return {false, deadline, delay};
  }
  world.record_wait(caller, &mark, std::max(issuer.clock, mark.resume));
  issuer.clock = std::max(issuer.clock, is_worker ? mark.time : mark.resume);
  issuer.has_synchronised = true;
  world.checker.follow(issuer.id, mark.moment);
  issuer.moment = world.checker.mark(issuer.id);
  return {true, mark.time};
}

}  // namespace

bool is_running(const Host& host) {
  if (host.process->gone || host.process->idle) return false;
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
    wait.caller.process.idle = false;
    wait.caller.process.stalled_at = {};
    return true;
  };
  while (waits_.remove_if(ends) > 0) {
  }
}

bool Waits::try_to_end(Wait& wait) {
  if (const auto* mark = std::get_if<std::shared_ptr<Mark>>(&wait.goal)) {
    if (!(*mark)->reached && !try_to_reach(wait, **mark)) return false;
    wait.reply.send(resume_after(world_, wait.caller, **mark, wait.deadline));
  } else if (const auto* connect = std::get_if<Connect>(&wait.goal)) {
    const Communicator& comm = *comms_.at(connect->comm);
    require_healthy(comm);
    if (comm.members[comm.rank_on(wait.caller.host().device)].left) {
      refuse(Status::unavailable, "communicator '{}' was destroyed meanwhile", comm.name);
    }
    if (still_lacks_work(wait)) return false;
    if (const auto peers = comms_.awaited_peers(wait.caller.host(), *connect); !peers.empty()) {
      note_lack(wait, comm.members[peers.back()].host);
      return false;
    }
    wait.reply.send(comms_.ends(wait.caller.host(), *connect));
  } else if (const auto* window = std::get_if<RegisterWindow>(&wait.goal)) {
    require_healthy(*comms_.at(window->comm));
    if (!comms_.awaited_peers(*window).empty()) return false;
    wait.reply.send(comms_.parts_of(*window));
  } else {
    const Communicator& comm = *comms_.at(std::get<AwaitMembers>(wait.goal).comm);
    require_healthy(comm);
    if (!comm.complete()) return false;
    wait.reply.send(Done{});
  }
  return true;
}

void Waits::note_lack(Wait& wait, const Host* host) const {
  wait.lacked = {host, host != nullptr ? host->submissions : 0, world_.failures()};
}

bool Waits::still_lacks_work(const Wait& wait) const {
  const auto& [host, submissions, failures] = wait.lacked;
  return host != nullptr && host->submissions == submissions && world_.failures() == failures;
}

bool Waits::try_to_reach(Wait& wait, const Mark& mark) {
  if (still_lacks_work(wait)) return false;
  PendingWork work(world_);
  if (!work.add(mark)) {
    note_lack(wait, work.missing().front().host);
    return false;
  }

  const std::vector<Host*> slow = add_contending_work(work, wait);
  const RealTime now = std::chrono::steady_clock::now();
  if (!slow.empty() && !wait.lingering_since) wait.lingering_since = now;
  const auto is_in_time = [&](const Host* host) {
    return now < *wait.lingering_since + host->linger_limit;
  };
  if (std::ranges::any_of(slow, is_in_time)) return false;
  // A host may be busy elsewhere for long, as in MPI_Barrier. Halving its limit each time keeps it
  // from slowing down every synchronisation.
  for (Host* host : std::set(slow.begin(), slow.end())) host->linger_limit /= 2;

  run_timed(world_, work);
  return true;
}

// Adds the work that the wait does not depend on but that shares the machine with it: the waiter's
// other streams, the rest of its partners' batches, and the rest of its peers' custom operators.
// Returns the hosts that may yet submit some of that.
std::vector<Host*> Waits::add_contending_work(PendingWork& work, const Wait& wait) {
  std::vector<Host*> slow;
  const auto note_if_running = [&](Host* host) {
    if (host != nullptr && is_running(*host)) slow.push_back(host);
  };
  const auto try_adding = [&](Position position) {
    if (work.covers(position)) return;
    PendingWork wider = work;
    if (wider.add(position)) {
      work = std::move(wider);
    } else {
      note_if_running(wider.missing().front().host);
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
    if (partners < work.partners().size()) {
      const LiveCall& call = *work.partners()[partners++];
      call.end ? try_adding(*call.end) : note_if_running(call.comm->members[call.rank].host);
    } else if (takes_all && peers < work.custom_peers().size()) {
      Host* peer = work.custom_peers()[peers++];
      if (peer != &wait.caller.host()) note_if_running(peer);
      try_adding_all_of(*peer);
    } else {
      return slow;
    }
  }
}

MarkState Waits::poll(const Caller& caller, Mark& mark) {
  if (PendingWork work(world_); !mark.reached && work.add(mark)) run_timed(world_, work);
  return mark.reached ? resume_after(world_, caller, mark) : MarkState{};
}

void Waits::poll(const Host& host, CommId comm) {
  for (const QueueId stream : world_.busy_streams(host, comm)) {
    PendingWork work(world_);
    if (work.add(world_.queue(stream).end())) run_timed(world_, work);
  }
}

}  // namespace plait::cann
