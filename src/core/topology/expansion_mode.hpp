// The engine that a user has asked the vendor's library for, with HCCL_OP_EXPANSION_MODE or with
// hcclOpExpansionMode in a communicator's configuration.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/topology/product.hpp"

namespace plait {

enum class ExpansionMode : std::uint8_t {
  /// Nothing is asked for, so the product's `engines.vendor` applies.
  unset,
  host,
  host_ts,
  aicpu,
  /// Vector kernels for the calls that have one, and the usual engine for the others.
  aiv,
  /// Vector kernels, or an error.
  aiv_only,
  /// The 950's collective communication unit, in either of its modes.
  ccu,
};

std::string_view name(ExpansionMode mode);

/// For a value of the variable, which is case-sensitive. An empty one is `unset`. Returns nothing
/// for a value that the vendor refuses on this chip.
std::optional<ExpansionMode> expansion_mode_named(std::string_view value, Chip chip);
/// The values that the variable takes on this chip, as "A, B or C", for an error message.
std::string_view expansion_mode_names(Chip chip);
/// For a value of the configuration's field. One that the chip lacks is `unset`, which leaves the
/// choice to the variable.
ExpansionMode expansion_mode_numbered(std::uint32_t value, Chip chip);

/// Whether Plait has the costs and rules of the engine that the mode selects on this chip.
bool is_modelled(ExpansionMode mode, Chip chip);

/// Whether a value of HCCL_OP_RETRY_ENABLE, such as "L1:0,L2:1", has the vendor's AICPU kernels
/// retry failed calls on this chip. The vendor ignores level L0.
bool enables_retry(std::string_view value, Chip chip);

/// The engine that the vendor tries first for an operator. On `aiv`, a call without a vector kernel
/// still falls back to the usual engine: see stock_team. Plait has no costs for the CCU, nor rules
/// for the 950's vector kernels, so those modes give the product's usual engine.
Engine vendor_engine_for(const Product& product, ExpansionMode mode, Op op);

}  // namespace plait
