// The runtime's entry points for events. Each recording is a mark of its own in the simulator.
#include <acl/acl.h>

#include "virtual_cann/runtime/stream.hpp"

namespace plait::cann {

struct Event {
  Device* device = nullptr;
  /// A stream may wait for it before it is recorded.
  bool awaitable_early = false;
  std::optional<MarkId> recording{};
  /// The mark of the next recording, if a stream waits for it already, and whether that stream has
  /// reset the event behind its wait.
  std::optional<MarkId> promised{};
  bool reset_after_promise = false;
};

}  // namespace plait::cann

using namespace plait;
using namespace plait::cann;

namespace {

aclError new_event(const char* function, aclrtEvent* event, bool awaitable_early) {
  return enter_acl(function, [&](Runtime& runtime) {
    required(event, "event");
    *event = runtime.events.add(
        std::make_shared<Event>(Event{&runtime.current_device(), awaitable_early}));
  });
}

void forget_recording(Runtime& runtime, Event& event) {
  if (event.recording) runtime.post(nullptr, ForgetMark{*event.recording});
  event.recording.reset();
}

// An event that has not been recorded counts as reached.
MarkState await_event(Runtime& runtime, aclrtEvent handle, bool poll) {
  const Event event = *runtime.events.at(handle);
  if (!event.recording) return {.reached = true};
  return runtime.await(event.device, Synchronize{*event.recording, poll});
}

Seconds time_of(Runtime& runtime, aclrtEvent handle) {
  if (!runtime.events.at(handle)->recording) {
    refuse(Status::bad_argument, "an event has not been recorded");
  }
  const MarkState state = await_event(runtime, handle, true);
  if (!state.reached) refuse(Status::busy, "an event has not been reached: synchronise first");
  return state.time;
}

}  // namespace

aclError aclrtCreateEvent(aclrtEvent* event) { return new_event(__func__, event, false); }

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag) {
  return new_event(__func__, event, (flag & ACL_EVENT_SYNC) != 0);
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) {
  return new_event(__func__, event, false);
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    Event& doomed = *runtime.events.at(event);
    forget_recording(runtime, doomed);
    runtime.events.remove(&doomed);
  });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    Event& recorded = *runtime.events.at(event);
    const std::shared_ptr<Stream> on = stream_of(runtime, stream);
    require_not_capturing(*on, "an event");
    forget_recording(runtime, recorded);
    recorded.recording =
        std::exchange(recorded.promised, std::nullopt).value_or(runtime.new_mark());
    runtime.post(on->device, RecordMark{on->queue, *recorded.recording});
    if (std::exchange(recorded.reset_after_promise, false)) forget_recording(runtime, recorded);
    runtime.flush();
  });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    Event& reset = *runtime.events.at(event);
    stream_of(runtime, stream);
    forget_recording(runtime, reset);
    reset.reset_after_promise = reset.promised.has_value();
  });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    Event& awaited = *runtime.events.at(event);
    const std::shared_ptr<Stream> on = stream_of(runtime, stream);
    require_not_capturing(*on, "an event");
    if (!awaited.recording && !awaited.awaitable_early) return;
    if (!awaited.recording && !awaited.promised) awaited.promised = runtime.new_mark();
    runtime.post(on->device,
                 AwaitMark{on->queue, awaited.recording ? *awaited.recording : *awaited.promised});
    runtime.flush();
  });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(status, "status");
    *status = await_event(runtime, event, true).reached ? ACL_EVENT_RECORDED_STATUS_COMPLETE
                                                        : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return enter_acl(__func__, [&](Runtime& runtime) { await_event(runtime, event, false); });
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent startEvent, aclrtEvent endEvent) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(ms, "ms");
    const Seconds start = time_of(runtime, startEvent);
    const Seconds end = time_of(runtime, endEvent);
    if (end < start) refuse(Status::bad_argument, "the end event comes before the start event");
    *ms = static_cast<float>((end - start) * 1e3);
  });
}
