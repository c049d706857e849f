// The runtime's entry points for streams and for graph capture.
#include <acl/acl.h>

#include "virtual_cann/runtime/stream.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

aclError new_stream(const char* function, aclrtStream* stream) {
  return enter_acl(function, [&](Runtime& runtime) {
    required(stream, "stream");
    *stream = create_stream(runtime, runtime.current_device()).get();
  });
}

aclError end_stream(const char* function, aclrtStream stream, bool forced) {
  return enter_acl(function, [&](Runtime& runtime) {
    destroy_stream(runtime, std::shared_ptr(runtime.streams.at(stream)), forced);
  });
}

}  // namespace

aclError aclrtCreateStream(aclrtStream* stream) { return new_stream(__func__, stream); }

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) {
  return new_stream(__func__, stream);
}

aclError aclrtDestroyStream(aclrtStream stream) { return end_stream(__func__, stream, false); }

aclError aclrtDestroyStreamForce(aclrtStream stream) { return end_stream(__func__, stream, true); }

// A simulated stream always stops at a failure.
aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t) {
  return enter_acl(__func__, [&](Runtime& runtime) { stream_of(runtime, stream); });
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(status, "status");
    const bool idle = synchronize(runtime, *stream_of(runtime, stream), true).reached;
    *status = idle ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return enter_acl(__func__,
                   [&](Runtime& runtime) { synchronize(runtime, *stream_of(runtime, stream)); });
}

// The limit is in simulated time, so that a slow laptop does not trip it.
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout) {
  bool too_late = false;
  const aclError error = enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Stream> awaited = stream_of(runtime, stream);
    const Seconds start = runtime.ask(awaited->device, ReadClock{});
    const Seconds end = synchronize(runtime, *awaited).time;
    too_late = timeout >= 0 && end - start > timeout * 1e-3;
  });
  return too_late ? ACL_ERROR_RT_STREAM_SYNC_TIMEOUT : error;
}

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc fn, void* args) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(fn, "fn");
    submit_to_worker(runtime, *stream_of(runtime, stream),
                     {ThisThread::Role::host_function, [fn, args] { fn(args); }});
  });
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    Stream& capturing = *runtime.streams.at(stream);
    require_not_capturing(capturing, "a second capture");
    capturing.capture = std::make_shared<Graph>();
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                aclmdlRI* modelRI) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    Graph* graph = stream_of(runtime, stream)->capture.get();
    if (status != nullptr) {
      *status =
          graph != nullptr ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
    }
    if (modelRI != nullptr) *modelRI = graph;
  });
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* modelRI) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(modelRI, "modelRI");
    const auto graph = std::exchange(runtime.streams.at(stream)->capture, nullptr);
    if (!graph) refuse(Status::bad_argument, "the stream is not capturing");
    *modelRI = runtime.graphs.add(graph);
  });
}

aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    submit(runtime, *stream_of(runtime, stream),
           [graph = runtime.graphs.at(modelRI)](Runtime& now, Stream& on) {
             for (const StreamWork& work : graph->work) work(now, on);
           });
  });
}

aclError aclmdlRIDestroy(aclmdlRI modelRI) {
  return enter_acl(
      __func__, [&](Runtime& runtime) { runtime.graphs.remove(runtime.graphs.at(modelRI).get()); });
}
