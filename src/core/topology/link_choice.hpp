// What the vendor's variables ask of the links: which ones to use, and with how many queue pairs.
#pragma once

#include <optional>
#include <string>

#include "core/text/vendor_variables.hpp"
#include "plait/types.hpp"

namespace plait {

struct LinkChoice {
  /// RoCE takes the place of HCCS between the servers of a super-pod.
  bool roce_between_servers = false;
  /// RoCE takes the place of PCIe between the islands of a server.
  bool roce_within_server = false;
  /// HCCL_RDMA_QPS_PER_CONNECTION and HCCL_MULTI_QP_THRESHOLD, if they are set.
  std::optional<int> queue_pairs{};
  std::optional<Bytes> queue_pair_threshold{};
  /// Why HCCL would refuse the values, or nothing. A refused value chooses the usual link.
  std::string refusal{};
};

LinkChoice link_choice_of(const VendorVariables& variables);

}  // namespace plait
