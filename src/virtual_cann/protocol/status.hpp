// Why the virtual CANN refuses something, on either side of the socket.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <utility>

#include "plait/error.hpp"

namespace plait::cann {

/// The values are those of HcclResult. The runtime's entry points translate them.
enum class Status : std::uint16_t {
  ok = 0,
  bad_argument = 1,
  null_pointer = 2,
  internal = 4,
  unsupported = 5,
  not_found = 6,
  unavailable = 7,
  timeout = 9,
  unreadable_file = 10,
  no_device = 15,
  bad_device = 16,
  busy = 20,
  remote = 21,
  suspended = 22,
  out_of_memory = 24,
};

class Refusal : public Error {
 public:
  Refusal(Status status, const std::string& reason) : Error(reason), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

template <class... Args>
[[noreturn]] void refuse(Status status, fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(status, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace plait::cann
