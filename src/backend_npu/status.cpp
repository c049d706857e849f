#include "backend_npu/status.hpp"

#include <dlfcn.h>

#include <new>
#include <utility>

#include "cann_abi/announce.h"
#include "core/base/log.hpp"

namespace plait::npu {
namespace {

std::pair<HcclResult, const char*> classify_exception() noexcept {
  try {
    throw;
  } catch (const HcclError& failure) {
    return {failure.result(), failure.what()};
  } catch (const Unsupported& error) {
    return {HCCL_E_NOT_SUPPORT, error.what()};
  } catch (const InputError& error) {
    return {HCCL_E_PARA, error.what()};
  } catch (const std::bad_alloc&) {
    return {HCCL_E_MEMORY, "the host is out of memory"};
  } catch (const std::exception& error) {
    return {HCCL_E_INTERNAL, error.what()};
  } catch (...) {
    return {HCCL_E_INTERNAL, "an exception of unknown type"};
  }
}

}  // namespace

void throw_hccl(std::int32_t result, std::string_view function) {
  const bool known = result > 0 && result < HCCL_E_RESERVED;
  throw HcclError(known ? static_cast<HcclResult>(result) : HCCL_E_INTERNAL,
                  fmt::format("{} failed with result {}", function, result));
}

void throw_acl(aclError result, std::string_view function) {
  throw HcclError(result == ACL_ERROR_RT_MEMORY_ALLOCATION ? HCCL_E_OOM : HCCL_E_RUNTIME,
                  fmt::format("{} failed with error {}", function, result));
}

HcclResult report_exception(std::string_view function) noexcept {
  const auto [result, message] = classify_exception();
  try {
    log::error("{}: {}", function, message);
    if (void* failed = dlsym(RTLD_DEFAULT, "PlaitCallFailed")) {
      reinterpret_cast<decltype(&PlaitCallFailed)>(failed)(std::string(function).c_str());
    }
  } catch (...) {
    return result;  // With no memory for the message, the result alone must do.
  }
  return result;
}

}  // namespace plait::npu
