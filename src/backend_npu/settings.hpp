// What the environment and HcclCommConfig say about one communicator.
#pragma once

#include <hccl/hccl_types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/text/vendor_variables.hpp"
#include "plait/types.hpp"

namespace plait::npu {

/// The value of an environment variable, or an empty string if it is unset.
std::string variable(const char* name);

enum class Mode : std::uint8_t { plait, vendor, automatic };

std::string_view name(Mode mode);

/// The fields of HcclCommConfig that bear on our operators and that no query gives back.
struct Overrides {
  std::optional<Determinism> determinism;
  std::optional<std::uint32_t> timeout;
  std::string algo;
  /// As the structure has it. 0 leaves the choice to the variable.
  std::uint32_t expansion_mode = 0;
  std::string retry;
  /// What HcclGetConfig gave when the communicator was made.
  Determinism global_determinism = Determinism::none;
};

/// Reads no field that the caller's version of the structure lacks.
Overrides overrides_of(const HcclCommConfig* config);

struct Settings {
  Mode mode = Mode::automatic;
  /// Whether Send and Recv may run on our algorithms, which cannot serve a group of calls.
  bool own_send_recv = false;
  bool check_calls = false;
  /// The name of an algorithm to use wherever it can run, or nothing.
  std::string algorithm;
  /// By default, the product's.
  std::optional<Engine> engine;
  /// The communicator's own level. It applies only while HcclGetConfig still gives
  /// `global_determinism`, since a later HcclSetConfig overrides it.
  std::optional<Determinism> determinism;
  Determinism global_determinism = Determinism::none;
  /// The timeout of each wait, in seconds.
  std::uint32_t timeout = 1836;
  std::string hccl_algo;
  /// HCCL_OP_EXPANSION_MODE, and the number in the configuration that may override it.
  std::string expansion_mode;
  std::uint32_t configured_expansion_mode = 0;
  /// HCCL_OP_RETRY_ENABLE.
  std::string retry;
  /// HCCL_RDMA_QPS_PER_CONNECTION.
  int queue_pairs = 1;
  /// All of the vendor's, with HCCL_ALGO as `hccl_algo` has it.
  VendorVariables variables;
  std::string topology;
  /// For a topology that does not name its product, such as a rank table.
  std::string product;
  std::string tuning_file;
  std::string plugins;
};

/// Throws InputError, naming the variable, for a bad value.
Settings read_settings(const Overrides& overrides, bool on_virtual_cann);

}  // namespace plait::npu
