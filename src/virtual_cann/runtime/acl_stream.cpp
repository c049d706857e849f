// The runtime's entry points for streams.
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
    require_not_capturing(*runtime.streams.at(stream), "its destruction");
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

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Stream> awaited = stream_of(runtime, stream);
    HostTimeout(runtime, *awaited->device, timeout, ACL_ERROR_RT_STREAM_SYNC_TIMEOUT)
        .await(*awaited);
  });
}

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc fn, void* args) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(fn, "fn");
    submit_to_worker(runtime, *stream_of(runtime, stream),
                     {ThisThread::Role::host_function, [fn, args] { fn(args); }});
  });
}
