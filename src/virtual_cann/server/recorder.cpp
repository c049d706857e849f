#include "virtual_cann/server/recorder.hpp"

#include <algorithm>

namespace plait::cann {
namespace {

RecordedMark recorded_mark(const Mark* mark) {
  if (mark == nullptr || !mark->position) return {};
  return {static_cast<std::uint64_t>(mark->position->queue), mark->position->steps};
}

RecordedCall recorded_call(const Meeting& meeting) {
  const LiveCall& first = *meeting.participants.front().call;
  const Signature& signature = first.signature;
  const Item& message = meeting.participants.front().item;
  RecordedCall call = meeting.is_message
                          ? RecordedCall{Op::sendrecv, message.count, message.type}
                          : RecordedCall{signature.op,        signature.count, signature.type,
                                         signature.reduction, signature.root,  signature.counts};
  for (const Meeting::Participant& participant : meeting.participants) {
    call.devices.push_back(first.comm->members[participant.rank].host->device);
    if (call.op != Op::alltoallv) continue;
    for (const Bytes sent : participant.call->signature.sent)
      call.counts.push_back(sent / size_of(call.type));
  }
  call.description = first.comm->group;
  call.engine = first.engine;
  call.by_vendor = !first.vendor_settings.empty();
  call.buffer_size = first.comm->members[first.rank].buffer_size / 2;
  call.first_issued = never;
  return call;
}

}  // namespace

void Recorder::add_step(const Queue& queue, const QueuedStep& step, Seconds start, Seconds end) {
  using Kind = QueuedStep::Kind;
  if (queue.owner != CommId::none || (step.call && step.call->set_up)) return;
  RecordedStep recorded{.device = queue.host->device,
                        // Odd numbers are left for the waits between two steps.
                        .number = 2 * step.number,
                        .issued = step.submitted,
                        .stream = static_cast<std::uint64_t>(queue.id),
                        .mark = recorded_mark(step.mark.get())};
  if (step.kind == Kind::begin_call || step.kind == Kind::end_call) {
    recorded.kind = step.kind == Kind::begin_call ? RecordedStep::Kind::begin_call
                                                  : RecordedStep::Kind::end_call;
    return add_ends_of_call(recorded, *step.call);
  }
  if (step.call || step.kind == Kind::end_step) return;
  const bool waits_for_gate = step.kind == Kind::await && !step.mark->position;
  if (step.kind == Kind::record) {
    recorded.kind = RecordedStep::Kind::record;
  } else if (step.kind == Kind::await && !waits_for_gate) {
    recorded.kind = RecordedStep::Kind::await;
  } else {
    recorded.time = end - start;
    if (recorded.time <= 0) return;
    recording_.time = std::max(recording_.time, end);
    recording_.has_custom_tasks |= waits_for_gate || step.kind == Kind::task;
  }
  recording_.steps.push_back(recorded);
}

void Recorder::add_ends_of_call(RecordedStep recorded, const LiveCall& call) {
  for (const auto& meeting : call.meetings) {
    const auto& participants = meeting->participants;
    const bool is_to_itself =
        meeting->is_message && participants.front().rank == participants.back().rank;
    if (meeting->arrived < participants.size() || is_to_itself) continue;
    if (!meeting->recorded) {
      meeting->recorded = recording_.calls.size();
      recording_.calls.push_back(recorded_call(*meeting));
    }
    recorded.call = *meeting->recorded;
    recording_.steps.push_back(recorded);
    RecordedCall& whole = recording_.calls[recorded.call];
    whole.first_issued = std::min(whole.first_issued, recorded.issued);
    whole.finished = std::max(whole.finished, call.finished);
  }
  recording_.time = std::max(recording_.time, call.finished);
}

void Recorder::add_wait(const Caller& caller, const Mark* mark, Seconds resumed,
                        std::uint64_t submitted) {
  // A worker has a clock of its own, and that of a set-up is turned back.
  if (caller.thread.issuer || caller.thread.before_set_up) return;
  recording_.time = std::max(recording_.time, resumed);
  recording_.steps.push_back({.kind = RecordedStep::Kind::synchronise,
                              .device = caller.host().device,
                              .number = 2 * submitted + 1,
                              .issued = caller.issuer().clock,
                              .time = resumed,
                              .mark = recorded_mark(mark)});
}

}  // namespace plait::cann
