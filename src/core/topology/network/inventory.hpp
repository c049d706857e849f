// The switches, ports and cables of the RoCE network, as they would be bought and numbered.
//
// A Tier has a spine for each uplink of a leaf, with one cable to each leaf. Such spines have few
// ports, so where `switch_ports` is known, one real switch takes the place of as many as fit in it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/topology/network/switch_fabric.hpp"

namespace plait {

/// Of one tier, over all planes.
struct TierInventory {
  /// "leaf", "spine" or "core".
  std::string_view name;
  std::int64_t switches = 0;
  /// The ports that have a cable.
  std::int64_t ports = 0;
  /// The cables to the tier below, or to the NICs.
  std::int64_t cables = 0;
};

/// From the lowest tier.
std::vector<TierInventory> inventory_of(const SwitchFabric& switches);

/// What a switch needs beyond `switch_ports`, or nothing if all have enough.
std::optional<std::string> lack_of_ports(const SwitchFabric& switches);

int block_of_spine(const SwitchFabric& switches, int spine);

/// Throws InputError unless the network has the fault's uplink or spine.
void require_exists(const SwitchFabric& switches, const Fault& fault);
/// The uplinks that such a fault slows or cuts, each in both directions.
std::vector<UplinkWire> uplinks_of(const SwitchFabric& switches, const Fault& fault);

}  // namespace plait
