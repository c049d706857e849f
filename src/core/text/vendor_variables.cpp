#include "core/text/vendor_variables.hpp"

#include <unistd.h>

namespace plait {

VendorVariables read_vendor_variables() {
  VendorVariables variables;
  for (char** next = environ; next != nullptr && *next != nullptr; ++next) {
    const std::string_view entry = *next;
    if (entry.starts_with("HCCL_") || entry.starts_with("HCOMM_")) variables.emplace_back(entry);
  }
  return variables;
}

std::string_view value_of(const VendorVariables& variables, std::string_view name) {
  std::string_view value;
  for (const std::string_view entry : variables) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) {
      value = entry.substr(name.size() + 1);
    }
  }
  return value;
}

}  // namespace plait
