// What HCCL_INTER_HCCS_DISABLE, HCCL_INTRA_ROCE_ENABLE and HCCL_INTRA_PCIE_ENABLE ask for.
#pragma once

#include <string>

#include "core/text/vendor_variables.hpp"

namespace plait {

struct LinkChoice {
  /// RoCE takes the place of HCCS between the servers of a super-pod.
  bool roce_between_servers = false;
  /// RoCE takes the place of PCIe between the islands of a server.
  bool roce_within_server = false;
  /// Why HCCL would refuse the values, or nothing. A refused value chooses the usual link.
  std::string refusal{};
};

LinkChoice link_choice_of(const VendorVariables& variables);

}  // namespace plait
