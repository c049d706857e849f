// The runtime's entry points for the process, devices and contexts.
#include <acl/acl.h>
#include <plait_cann/simulator.h>

#include <cmath>

#include "virtual_cann/runtime/stream.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

// The release whose interface this is.
constexpr int cann_major = 9;
constexpr int cann_minor = 2;

void reset_device(Runtime& runtime, Device& device) {
  for (const auto& stream : runtime.streams.all()) {
    if (stream->device == &device) destroy_stream(runtime, stream, false);
  }
  device.default_stream = nullptr;
  runtime.memory.free_all_on(device);
  if (const auto context = std::exchange(device.default_context, nullptr)) {
    context->device = nullptr;
    runtime.contexts.remove(context.get());
  }
  device.users = 0;
}

std::shared_ptr<Context> new_context(Runtime& runtime, Device& device) {
  auto context = std::make_shared<Context>(Context{&device});
  runtime.contexts.add(context);
  return context;
}

aclError synchronize_device(const char* function, int32_t milliseconds) {
  return enter_acl(function, [&](Runtime& runtime) {
    const Device& device = runtime.current_device();
    const HostTimeout timeout(runtime, device, milliseconds, ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
    for (const auto& stream : runtime.streams.all()) {
      if (stream->device == &device && !stream->destroyed) timeout.await(*stream);
    }
  });
}

// Programs ask for the device to learn whether one is set, so "none" is an answer and is not
// logged.
bool lacks_device() {
  const std::scoped_lock lock(runtime_mutex());
  const std::shared_ptr<Context>& context = this_thread().context;
  return !context || context->device == nullptr;
}

}  // namespace

aclError aclInit(const char*) {
  bool repeated = false;
  const aclError error = enter_acl(
      __func__, [&](Runtime& runtime) { repeated = std::exchange(runtime.initialised, true); });
  return repeated ? ACL_ERROR_REPEAT_INITIALIZE : error;
}

aclError aclFinalize() {
  return enter_acl(__func__, [](Runtime& runtime) { runtime.initialised = false; });
}

// The vendor reads versions from files under ASCEND_HOME_PATH.
aclError aclsysGetVersionNum(char* pkgName, int32_t* versionNum) {
  if (pkgName == nullptr || versionNum == nullptr) return ACL_ERROR_INVALID_PARAM;
  if (!environment("ASCEND_HOME_PATH")) return ACL_ERROR_INVALID_FILE;
  *versionNum = cann_major * 10'000'000 + cann_minor * 100'000;
  return ACL_SUCCESS;
}

aclError aclsysGetVersionStr(char* pkgName, char* versionStr) {
  if (pkgName == nullptr || versionStr == nullptr) return ACL_ERROR_INVALID_PARAM;
  if (!environment("ASCEND_HOME_PATH")) return ACL_ERROR_INVALID_FILE;
  *fmt::format_to(versionStr, "{}.{}.0", cann_major, cann_minor) = '\0';
  return ACL_SUCCESS;
}

aclError aclrtGetRunMode(aclrtRunMode* runMode) {
  return enter_acl(__func__, [&](Runtime&) { required(runMode, "runMode") = ACL_HOST; });
}

aclError aclrtGetLastError(aclrtLastErrLevel) { return std::exchange(this_thread().last_error, 0); }

aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return this_thread().last_error; }

const char* aclGetRecentErrMsg() {
  struct HandedOut : std::string {};
  std::string& handed_out = of_this_thread<HandedOut>();
  handed_out = std::exchange(this_thread().last_message, {});
  return handed_out.empty() ? nullptr : handed_out.c_str();
}

const char* aclrtGetSocName() {
  const char* name = nullptr;
  enter_acl(__func__, [&](Runtime& runtime) { name = runtime.soc_name().c_str(); });
  return name;
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(count, "count") = static_cast<uint32_t>(runtime.devices().size());
  });
}

aclError aclrtSetDevice(int32_t deviceId) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    Device& device = runtime.device(deviceId);
    if (!device.default_context) device.default_context = new_context(runtime, device);
    ++device.users;
    runtime.select(device.default_context);
  });
}

aclError aclrtGetDevice(int32_t* deviceId) {
  if (deviceId != nullptr && lacks_device()) return ACL_ERROR_RT_CONTEXT_NULL;
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(deviceId, "deviceId") = runtime.current_device().id;
  });
}

aclError aclrtResetDevice(int32_t deviceId) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    Device& device = runtime.device(deviceId);
    if (device.users == 0) return;
    if (--device.users == 0) reset_device(runtime, device);
  });
}

aclError aclrtResetDeviceForce(int32_t deviceId) {
  return enter_acl(__func__,
                   [&](Runtime& runtime) { reset_device(runtime, runtime.device(deviceId)); });
}

aclError aclrtSynchronizeDevice() { return synchronize_device(__func__, -1); }

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout) {
  return synchronize_device(__func__, timeout);
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const bool saturates = mode == ACL_RT_OVERFLOW_MODE_SATURATION;
    if (!saturates && mode != ACL_RT_OVERFLOW_MODE_INFNAN) {
      refuse(Status::bad_argument, "the mode is neither saturation nor INF/NaN");
    }
    if (!saturates && runtime.traits().arithmetic.always_saturates) {
      refuse(Status::unsupported, "{} always saturates", runtime.traits().names.full);
    }
    runtime.current_device().saturates = saturates;
  });
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode* mode) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(mode, "mode") = runtime.current_device().saturates ? ACL_RT_OVERFLOW_MODE_SATURATION
                                                                : ACL_RT_OVERFLOW_MODE_INFNAN;
  });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(context, "context");
    runtime.select(new_context(runtime, runtime.device(deviceId)));
    *context = this_thread().context.get();
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Context> doomed = runtime.contexts.at(context);
    if (doomed == doomed->device->default_context) {
      refuse(Status::bad_argument, "a device's default context goes with aclrtResetDevice");
    }
    doomed->device = nullptr;
    runtime.contexts.remove(doomed.get());
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return enter_acl(__func__,
                   [&](Runtime& runtime) { runtime.select(runtime.contexts.at(context)); });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  if (context != nullptr && lacks_device()) return ACL_ERROR_RT_CONTEXT_NULL;
  return enter_acl(__func__, [&](Runtime& runtime) {
    runtime.current_device();
    required(context, "context") = this_thread().context.get();
  });
}

aclError PlaitSimGetTime(double* seconds) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(seconds, "seconds") = runtime.ask(&runtime.current_device(), ReadClock{});
  });
}

aclError PlaitSimFailJob() {
  return enter_acl(__func__, [](Runtime& runtime) { runtime.ask(nullptr, FailJob{}); });
}

aclError PlaitSimSpendTime(double seconds) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    if (!std::isfinite(seconds) || seconds < 0) {
      refuse(Status::bad_argument, "{} is not a number of seconds", seconds);
    }
    runtime.post(&runtime.current_device(), SpendTime{seconds});
  });
}
