// What a communicator takes from HcclCommConfig, and failing that from the environment.
#pragma once

#include <hccl/hccl_types.h>

#include <string>

#include "core/topology/expansion_mode.hpp"

namespace plait::cann {

struct Settings {
  /// Twice HCCL_BUFFSIZE.
  Bytes buffer_size = 0;
  Determinism determinism = Determinism::none;
  /// 0 means never.
  Seconds exec_timeout = 0;
  Seconds connect_timeout = 0;
  std::string algo;
  /// Empty for the default.
  std::string name;
  ExpansionMode expansion_mode = ExpansionMode::unset;
  /// From HCCL_OP_RETRY_ENABLE, which only A3 heeds.
  bool retries = false;
  /// hcclSymWinMaxMemSizePerRank: what the windows of symmetric memory may take together.
  std::uint64_t symmetric_gib = HCCL_DEFAULT_SYMMETRIC_MEMORY_STRIDE;
};

/// `config` may be null, or of any version. Refuses a bad value.
Settings read_settings(const HcclCommConfig* config, Chip chip, int configured_determinism);
/// HCCL_RDMA_QPS_PER_CONNECTION.
int queue_pairs();
/// Whether a variable asks for RoCE in place of HCCS or PCIe.
bool asks_for_roce();
/// HCCL_DETERMINISTIC as 0, 1 or 2, or else what HcclSetConfig has set.
int determinism_level(int configured);

}  // namespace plait::cann
