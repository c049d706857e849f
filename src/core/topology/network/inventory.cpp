#include "core/topology/network/inventory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/arithmetic.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

constexpr int spine_tier = 1;

// What one of a Tier's switches needs in one plane, if its subtree is full.
int ports_needed(const SwitchFabric& switches, int tier) {
  const Tier& own = switches.tiers()[tier];
  return own.fan_in + own.uplinks_per_switch / (tier == 0 ? switches.network().planes : 1);
}

// How the switches of one subtree, above the leaves, are packed into real ones.
struct Packing {
  Packing(const SwitchFabric& switches, int tier)
      : planes(switches.network().planes),
        per_plane(switches.tiers()[tier].switches_per_subtree / planes),
        per_real_switch(
            std::max(1, switches.network().switch_ports / ports_needed(switches, tier))),
        real_per_plane(static_cast<int>(divide_up(per_plane, per_real_switch))) {}

  int real_per_subtree() const { return planes * real_per_plane; }

  int planes;
  int per_plane;
  int per_real_switch;
  int real_per_plane;
};

}  // namespace

std::vector<TierInventory> inventory_of(const SwitchFabric& switches) {
  const std::int64_t planes = switches.network().planes;
  std::int64_t cables = planes * std::ssize(switches.tiers().front().subtree_of_rank);
  std::vector<TierInventory> inventory;
  for (int index = 0; index <= switches.top(); ++index) {
    const Tier& tier = switches.tiers()[index];
    const std::int64_t per_subtree =
        index == 0 ? planes : Packing(switches, index).real_per_subtree();
    const std::int64_t uplinks = std::int64_t{tier.subtrees} * tier.uplinks_per_subtree();
    inventory.push_back({tier.switch_name, tier.subtrees * per_subtree, cables + uplinks, cables});
    cables = uplinks;
  }
  return inventory;
}

std::optional<std::string> lack_of_ports(const SwitchFabric& switches) {
  const int ports = switches.network().switch_ports;
  for (int index = 0; ports > 0 && index <= switches.top(); ++index) {
    const Tier& tier = switches.tiers()[index];
    const int needed = ports_needed(switches, index);
    if (needed <= ports) continue;
    const std::string_view remedy = index == 0            ? "lower 'servers_per_leaf'"
                                    : index == spine_tier ? "lower 'leaves_per_block'"
                                                          : "raise 'leaves_per_block'";
    return fmt::format("a {} switch needs {} ports, {} down and {} up, but has {}; {}",
                       tier.switch_name, needed, tier.fan_in, needed - tier.fan_in, ports, remedy);
  }
  return std::nullopt;
}

int block_of_spine(const SwitchFabric& switches, int spine) {
  return spine / Packing(switches, spine_tier).real_per_subtree();
}

void require_exists(const SwitchFabric& switches, const Fault& fault) {
  const auto require_below = [&](int number, std::int64_t count, std::string_view parts) {
    if (number >= 0 && number < count) return;
    throw InputError(fmt::format("{}: {} are 0 to {}", describe(fault), parts, count - 1));
  };
  if (switches.top() == 0) {
    throw InputError(fmt::format(
        "{}: all servers share one leaf, so there are no uplinks or spines; see 'servers_per_leaf'",
        describe(fault)));
  }
  if (fault.part == Fault::Part::spine) {
    return require_below(fault.number, inventory_of(switches)[spine_tier].switches, "the spines");
  }
  const Tier& leaves = switches.tiers().front();
  require_below(fault.number, leaves.subtrees, "the leaves");
  require_below(fault.uplink, leaves.uplinks_per_subtree(), "a leaf's uplinks");
}

std::vector<UplinkWire> uplinks_of(const SwitchFabric& switches, const Fault& fault) {
  if (fault.part == Fault::Part::uplink) return {{0, fault.number, fault.uplink}};
  const Packing packing(switches, spine_tier);
  const int block = block_of_spine(switches, fault.number);
  const int plane = fault.number % packing.real_per_subtree() / packing.real_per_plane;
  const int first = fault.number % packing.real_per_plane * packing.per_real_switch;
  const int end = std::min(packing.per_plane, first + packing.per_real_switch);

  const Tier& leaves = switches.tiers().front();
  const int to_core = switches.tiers()[spine_tier].uplinks_per_switch;
  std::vector<UplinkWire> uplinks;
  for (int spine = plane * packing.per_plane + first; spine < plane * packing.per_plane + end;
       ++spine) {
    for (int leaf = 0; leaf < leaves.subtrees; ++leaf) {
      if (leaves.parent[leaf] == block) uplinks.push_back({0, leaf, spine});
    }
    for (int own = 0; own < to_core; ++own) {
      uplinks.push_back({spine_tier, block, spine * to_core + own});
    }
  }
  return uplinks;
}

}  // namespace plait
