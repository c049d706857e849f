#include "virtual_cann/server/pending_work.hpp"

#include <algorithm>
#include <ranges>

namespace plait::cann {

bool PendingWork::add(const Mark& mark) {
  need(mark, nullptr, nullptr);
  return finish();
}

bool PendingWork::add(Position position) {
  need(position);
  return finish();
}

bool PendingWork::covers(Position position) const {
  const Queue* queue = world_->find(position.queue);
  if (queue == nullptr || position.steps <= queue->done) return true;
  const auto found = reach_.find(position.queue);
  return found != reach_.end() && position.steps <= found->second;
}

bool PendingWork::finish() {
  while (!unexamined_.empty()) {
    const auto [queue, first, end] = unexamined_.back();
    unexamined_.pop_back();
    // Backwards, since a missing dependency is most often that of the latest step.
    for (std::uint64_t step = end; step > first; --step) {
      examine(*queue, queue->pending[step - 1 - queue->done]);
      if (!thorough_ && !missing_.empty()) return false;
    }
  }
  return missing_.empty();
}

void PendingWork::need(Position position) {
  if (covers(position)) return;
  const Queue& queue = world_->queue(position.queue);
  std::uint64_t& reach = reach_.try_emplace(queue.id, queue.done).first->second;
  unexamined_.push_back({&queue, reach, position.steps});
  reach = position.steps;
}

void PendingWork::need(const Mark& mark, const Queue* queue, const QueuedStep* step) {
  if (mark.reached) return;
  if (mark.position) return need(*mark.position);
  missing_.push_back({.host = mark.host, .queue = queue, .step = step});
}

void PendingWork::examine(const Queue& queue, const QueuedStep& step) {
  const auto is_unissued = [this](const auto& meeting) {
    return unissued_.contains(meeting.get());
  };
  if (!unissued_.empty() && step.call && std::ranges::any_of(step.call->meetings, is_unissued))
    return;
  if (step.is(Verb::wait)) {
    examine_wait(queue, step);
  } else if (step.kind == QueuedStep::Kind::await) {
    need(*step.mark, &queue, &step);
  } else if (step.kind == QueuedStep::Kind::begin_call || step.kind == QueuedStep::Kind::end_call) {
    for (const auto& meeting : step.call->meetings) examine_meeting(queue, step, *meeting);
  }
}

void PendingWork::examine_wait(const Queue& queue, const QueuedStep& step) {
  const Notify& notify = step.comm->notifies.at(step.task.notify);
  if (step.turn < notify.waits_done) return;
  const std::uint64_t ahead = step.turn - notify.waits_done;
  const bool signalled = ahead < notify.signals.size();
  if (signalled) need(notify.signals[ahead]);
  if (signalled && step.call) return;

  const Rank device = step.task.peer == no_peer ? queue.host->device : step.task.peer;
  const Member& signaller = step.comm->members.at(step.comm->rank_on(device));
  if (!signalled) {
    missing_.push_back({signaller.host, signaller.left, no_peer, &queue, &step});
  } else if (std::ranges::find(custom_peers_, signaller.host) == custom_peers_.end()) {
    custom_peers_.push_back(signaller.host);
  }
}

// No step of a call runs before all its ranks have made the call, since they might disagree. The
// end of a collective also needs every rank's steps, but the end of a message does not need the
// rest of the receiver's batch.
void PendingWork::examine_meeting(const Queue& queue, const QueuedStep& step,
                                  const Meeting& meeting) {
  const bool ending = step.kind == QueuedStep::Kind::end_call;
  const bool needs_all_steps = ending && !meeting.is_message;
  if ((needs_all_steps ? meeting.ended : meeting.arrived) < meeting.participants.size()) {
    if (!meeting.is_message) unissued_.insert(&meeting);
    return note_absent(queue, step, meeting, needs_all_steps);
  }
  if (!ending || !whole_.insert(&meeting).second) return;
  for (const Meeting::Participant& participant : meeting.participants) {
    meeting.is_message ? partners_.push_back(participant.call.get()) : need(*participant.call->end);
  }
}

// Ranks tend to arrive in ascending order. Naming the last one first saves looking again after
// each.
void PendingWork::note_absent(const Queue& queue, const QueuedStep& step, const Meeting& meeting,
                              bool until_end) {
  for (const Meeting::Participant& participant : meeting.participants | std::views::reverse) {
    if (participant.call && (!until_end || participant.call->end)) continue;
    const Member& member = step.comm->members[participant.rank];
    missing_.push_back({member.host, member.left, participant.rank, &queue, &step});
    if (!thorough_) return;
  }
}

}  // namespace plait::cann
