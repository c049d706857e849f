// The runtime's entry points for events. Each recording is a mark of its own in the simulator.
#include <acl/acl.h>

#include "core/base/log.hpp"
#include "virtual_cann/runtime/capture.hpp"

namespace plait::cann {

struct Event {
  Device* device = nullptr;
  /// A stream may wait for it before it is recorded.
  bool awaitable_early = false;
  /// aclrtCreateEventExWithFlag has made it, and so it is meant for captures.
  bool is_extended = false;
  std::shared_ptr<CapturedEvent> captured{};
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

aclError new_event(const char* function, aclrtEvent* event, bool awaitable_early,
                   bool is_extended = false) {
  return enter_acl(function, [&](Runtime& runtime) {
    required(event, "event");
    *event = runtime.events.add(
        std::make_shared<Event>(Event{&runtime.current_device(), awaitable_early, is_extended}));
  });
}

void forget_recording(Runtime& runtime, Event& event) {
  if (event.recording) runtime.post(nullptr, ForgetMark{*event.recording});
  event.recording.reset();
}

const Event& uncaptured_event(const Runtime& runtime, aclrtEvent handle) {
  const Event& event = *runtime.events.at(handle);
  if (is_being_captured(event.captured)) {
    refuse_with(ACL_ERROR_RT_EVENT_CAPTURED, "the event was recorded in a capture that goes on");
  }
  return event;
}

// The vendor's current source refuses this with ACL_ERROR_RT_FEATURE_NOT_SUPPORT, but published
// programs do it.
void warn_of_plain_event_in_capture() {
  static bool has_warned = false;
  if (std::exchange(has_warned, true)) return;
  log::warn(
      "a capture records an event that aclrtCreateEventExWithFlag did not make, which some "
      "releases of CANN refuse with 207000");
}

void refuse_wait_from_capture(const Event& event) {
  if (!event.is_extended) {
    refuse(Status::unsupported,
           "a capturing stream waits for an event that its capture has not recorded");
  }
  if (event.recording) {
    refuse_with(ACL_ERROR_RT_CAPTURE_DEPENDENCY,
                "a capturing stream waits for an event that was recorded outside its capture");
  }
}

// An event that has not been recorded counts as reached.
MarkState await_event(Runtime& runtime, aclrtEvent handle, bool poll) {
  const Event event = uncaptured_event(runtime, handle);
  if (!event.recording) return {.reached = true};
  return runtime.await(event.device, Synchronize{*event.recording, poll});
}

Seconds time_of(Runtime& runtime, aclrtEvent handle) {
  if (!uncaptured_event(runtime, handle).recording) {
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
  return new_event(__func__, event, false, true);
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
    if (on->capture) {
      if (!recorded.is_extended) warn_of_plain_event_in_capture();
      recorded.captured = capture_record(*on);
      return;
    }
    recorded.captured = nullptr;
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
    if (is_being_captured(awaited.captured)) return capture_wait(*on, awaited.captured);
    if (on->capture) refuse_wait_from_capture(awaited);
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

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const Event& awaited = uncaptured_event(runtime, event);
    const HostTimeout limit(runtime, *awaited.device, timeout, ACL_ERROR_RT_EVENT_SYNC_TIMEOUT);
    if (awaited.recording) limit.await(Synchronize{*awaited.recording});
  });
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
