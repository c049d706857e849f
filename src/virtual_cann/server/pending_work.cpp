#include "virtual_cann/server/pending_work.hpp"

#include <algorithm>

namespace plait::cann {

bool Closure::add(const Mark& mark) {
  need(mark, nullptr, nullptr);
  return finish();
}

bool Closure::add(Position position) {
  need(position);
  return finish();
}

bool Closure::covers(Position position) const {
  const Queue* queue = world_->find(position.queue);
  if (queue == nullptr || position.steps <= queue->done) return true;
  const auto found = reach_.find(position.queue);
  return found != reach_.end() && position.steps <= found->second;
}

bool Closure::finish() {
  while (!unexamined_.empty()) {
    const auto [queue, first, end] = unexamined_.back();
    unexamined_.pop_back();
    // Backwards, since what is lacking is usually what was asked for last.
    for (std::uint64_t step = end; step > first; --step) {
      examine(*queue, queue->pending[step - 1 - queue->done]);
      if (!thorough_ && !lacks_.empty()) return false;
    }
  }
  return lacks_.empty();
}

void Closure::need(Position position) {
  if (covers(position)) return;
  const Queue& queue = world_->queue(position.queue);
  std::uint64_t& reach = reach_.try_emplace(queue.id, queue.done).first->second;
  unexamined_.push_back({&queue, reach, position.steps});
  reach = position.steps;
}

void Closure::need(const Mark& mark, const Queue* queue, const Step* step) {
  if (mark.reached) return;
  if (mark.position) return need(*mark.position);
  lacks_.push_back({.host = mark.host, .queue = queue, .step = step});
}

void Closure::examine(const Queue& queue, const Step& step) {
  if (step.is(Verb::wait)) {
    examine_wait(queue, step);
  } else if (step.kind == Step::Kind::await) {
    need(*step.mark, &queue, &step);
  } else if (step.kind == Step::Kind::begin_call || step.kind == Step::Kind::end_call) {
    for (const auto& meeting : step.call->meetings) examine_meeting(queue, step, *meeting);
  }
}

void Closure::examine_wait(const Queue& queue, const Step& step) {
  const Notify& notify = step.comm->notifies.at(step.task.notify);
  if (step.turn < notify.waits_done) return;
  const std::uint64_t ahead = step.turn - notify.waits_done;
  const bool signalled = ahead < notify.signals.size();
  if (signalled) need(notify.signals[ahead]);
  if (signalled && step.call) return;

  const Rank device = step.task.peer == no_peer ? queue.host->device : step.task.peer;
  const Member& signaller = step.comm->members.at(step.comm->rank_on(device));
  if (!signalled) {
    lacks_.push_back({signaller.host, signaller.left, no_peer, &queue, &step});
  } else if (std::ranges::find(custom_peers_, signaller.host) == custom_peers_.end()) {
    custom_peers_.push_back(signaller.host);
  }
}

// Nothing of a call runs before all its ranks have made it, since they might disagree. A message
// does not hold its sender until the receiver's whole batch is done, as a collective does.
void Closure::examine_meeting(const Queue& queue, const Step& step, const Meeting& meeting) {
  const bool ending = step.kind == Step::Kind::end_call;
  const bool full = meeting.taken == meeting.seats.size();
  if (full && (!ending || !whole_.insert(&meeting).second)) return;
  for (const Meeting::Seat& seat : meeting.seats) {
    if (!seat.call || (ending && !meeting.is_message && !seat.call->end)) {
      const Member& member = step.comm->members[seat.rank];
      lacks_.push_back({member.host, member.left, seat.rank, &queue, &step});
      if (!thorough_) return;
    } else if (ending && meeting.is_message) {
      partners_.push_back(seat.call.get());
    } else if (ending) {
      need(*seat.call->end);
    }
  }
}

}  // namespace plait::cann
