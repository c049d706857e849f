// The vendor's result codes become exceptions here, and exceptions become results again.
#pragma once

#include <cstdint>
#include <string_view>

#include "cann_abi/operators/arguments.hpp"

namespace plait::npu {

using hccl::HcclError;

[[noreturn]] void throw_hccl(std::int32_t result, std::string_view function);
[[noreturn]] void throw_acl(aclError result, std::string_view function);

inline void check_hccl(std::int32_t result, std::string_view function) {
  if (result != HCCL_SUCCESS) throw_hccl(result, function);
}
inline void check_acl(aclError result, std::string_view function) {
  if (result != ACL_SUCCESS) throw_acl(result, function);
}

/// Logs the exception that is being handled, and returns the result that stands for it.
HcclResult report_exception(std::string_view function) noexcept;

/// The boundary of the C interface.
template <class Body>
HcclResult guarded(std::string_view function, Body&& body) noexcept {
  try {
    return body();
  } catch (...) {
    return report_exception(function);
  }
}

}  // namespace plait::npu
