// The runtime's entry points for a device's properties, and for the settings that frameworks make.
#include <acl/acl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "core/base/log.hpp"
#include "virtual_cann/runtime/stream.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

int known_parameter(aclSysParamOpt parameter) {
  const int number = parameter;
  if (number < ACL_OPT_DETERMINISTIC || number > ACL_OPT_STRONG_CONSISTENCY) {
    refuse(Status::bad_argument, "there is no system parameter {}", number);
  }
  return number;
}

// The parameters are for the kernels of the AI Cores, which read them back. None runs here.
void set_parameter(std::map<int, std::int64_t>& parameters, aclSysParamOpt parameter,
                   std::int64_t value) {
  if (value < 0) refuse(Status::bad_argument, "{} is not a value of a system parameter", value);
  parameters[known_parameter(parameter)] = value;
}

Context& current_context(Runtime& runtime) {
  runtime.current_device();
  return *this_thread().context;
}

bool are_peers(Runtime& runtime, const Device& device, int peer_id) {
  const Device& peer = runtime.device(peer_id);
  if (&peer == &device) refuse(Status::bad_argument, "device {} is not its own peer", peer_id);
  return runtime.ask(&device, DescribeDevice{}).server ==
         runtime.ask(&peer, DescribeDevice{}).server;
}

}  // namespace

aclError aclGetDeviceCapability(uint32_t deviceId, aclDeviceInfo deviceInfo, int64_t* value) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    int64_t& result = required(value, "value");
    const DeviceDescription device =
        runtime.ask(&runtime.device(static_cast<int>(deviceId)), DescribeDevice{});
    switch (deviceInfo) {
      case ACL_DEVICE_INFO_AI_CORE_NUM: result = device.cube_cores; break;
      case ACL_DEVICE_INFO_VECTOR_CORE_NUM: result = device.vector_cores; break;
      case ACL_DEVICE_INFO_L2_SIZE: result = static_cast<int64_t>(device.cache); break;
      default: refuse(Status::bad_argument, "no capability is {}", static_cast<int>(deviceInfo));
    }
  });
}

aclError aclrtDeviceGetBareTgid(int32_t* pid) {
  return enter_acl(__func__, [&](Runtime&) { required(pid, "pid") = getpid(); });
}

aclError aclrtDeviceCanAccessPeer(int32_t* canAccessPeer, int32_t deviceId, int32_t peerDeviceId) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(canAccessPeer, "canAccessPeer") =
        are_peers(runtime, runtime.device(deviceId), peerDeviceId) ? 1 : 0;
  });
}

// Copies between the simulated devices of a server need no preparation, so this only checks.
aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    if (flags != 0) refuse(Status::unsupported, "the flags must be 0");
    if (!are_peers(runtime, runtime.current_device(), peerDeviceId)) {
      refuse(Status::unsupported, "device {} is in another server", peerDeviceId);
    }
  });
}

aclError aclrtSetSysParamOpt(aclSysParamOpt opt, int64_t value) {
  return enter_acl(__func__,
                   [&](Runtime& runtime) { set_parameter(runtime.parameters, opt, value); });
}

aclError aclrtGetSysParamOpt(aclSysParamOpt opt, int64_t* value) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(value, "value") = runtime.parameters[known_parameter(opt)];
  });
}

aclError aclrtCtxSetSysParamOpt(aclSysParamOpt opt, int64_t value) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    set_parameter(current_context(runtime).parameters, opt, value);
  });
}

aclError aclrtCtxGetSysParamOpt(aclSysParamOpt opt, int64_t* value) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(value, "value") = current_context(runtime).parameters[known_parameter(opt)];
  });
}

// The switch is only kept. The operators that would read the notes of overflows fail by name.
aclError aclrtSetStreamOverflowSwitch(aclrtStream stream, uint32_t flag) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    if (flag > 1) refuse(Status::bad_argument, "the flag is neither 0 nor 1");
    stream_of(runtime, stream)->notes_overflows = flag == 1;
  });
}

aclError aclrtGetStreamOverflowSwitch(aclrtStream stream, uint32_t* flag) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(flag, "flag") = stream_of(runtime, stream)->notes_overflows ? 1 : 0;
  });
}

aclError aclrtSetOpWaitTimeout(uint32_t timeout) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    runtime.post(nullptr, LimitEventWaits{static_cast<Seconds>(timeout)});
  });
}

aclError aclrtSetOpExecuteTimeOut(uint32_t timeout) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    runtime.post(nullptr, LimitOperators{static_cast<Seconds>(timeout)});
  });
}

aclError aclrtSetOpExecuteTimeOutV2(uint64_t timeout, uint64_t* actualTimeout) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(actualTimeout, "actualTimeout") = timeout;
    runtime.post(nullptr, LimitOperators{static_cast<Seconds>(timeout) * 1e-6});
  });
}

// The toolkit has no header for the operator compiler or for the log. They are for frameworks,
// which bring their own declarations.
extern "C" {

// No operator is ever compiled, so an option is only kept for whoever asks for it.
PLAIT_ABI aclError aclSetCompileopt(int option, const char* value) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    runtime.compiler_options[option] = &required(value, "value");
  });
}

/// With the terminating zero, or 0 for an option that has no value.
PLAIT_ABI size_t aclGetCompileoptSize(int option) {
  size_t size = 0;
  enter_acl(__func__, [&](Runtime& runtime) {
    const auto found = runtime.compiler_options.find(option);
    if (found != runtime.compiler_options.end()) size = found->second.size() + 1;
  });
  return size;
}

PLAIT_ABI aclError aclGetCompileopt(int option, char* value, size_t length) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const auto found = runtime.compiler_options.find(option);
    if (found == runtime.compiler_options.end()) {
      refuse(Status::unsupported, "option {} has no value", option);
    }
    const std::string& text = found->second;
    if (length <= text.size()) refuse(Status::bad_argument, "the value needs more room");
    std::copy_n(text.c_str(), text.size() + 1, &required(value, "value"));
  });
}

// On an NPU these lines go to a file and not to the terminal, so here they need PLAIT_LOG=debug.
// NOLINTNEXTLINE(cert-dcl50-cpp,modernize-avoid-variadic-functions): it is the vendor's signature.
PLAIT_ABI void aclAppLog(int, const char* function, const char*, uint32_t, const char* format,
                         ...) {
  if (function == nullptr || format == nullptr || !log::enabled(log::Level::debug)) return;
  std::array<char, 1024> line{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(line.data(), line.size(), format, arguments);
  va_end(arguments);
  log::debug("{}: {}", function, line.data());
}

}  // extern "C"
