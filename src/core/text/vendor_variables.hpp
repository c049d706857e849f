// The vendor's environment variables as plain data, so that a flag can override one and a process
// can send them to its simulator.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace plait {

/// Entries of the form NAME=value. Of two with the same name, the later holds.
using VendorVariables = std::vector<std::string>;

/// This process's variables whose names start with HCCL_ or HCOMM_.
VendorVariables read_vendor_variables();

/// Empty for a variable that is not set. HCCL also takes an empty one as not set.
std::string_view value_of(const VendorVariables& variables, std::string_view name);

}  // namespace plait
