#include "backend_sim/network/resource_map.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace plait::sim {
namespace {

// A reduction reads its destination as well as writing it.
constexpr int reduction_passes = 2;

int passes_of_unaligned_reduction(const DeviceModel& device) {
  // The reference simulator lists a link once for each pass, so there must not be too many.
  constexpr double most = 4096;
  if (device.hbm == unlimited_rate) return reduction_passes;
  return static_cast<int>(
      std::clamp<double>(std::round(device.hbm / device.unaligned.reduce), reduction_passes, most));
}

}  // namespace

ResourceMap::ResourceMap(Cluster cluster, std::shared_ptr<const ResourceClasses> classes)
    : routes_(std::move(cluster)),
      classes_(std::move(classes)),
      devices_(routes_.cluster().ranks()),
      memory_bandwidth_(routes_.cluster().product().device.hbm),
      unaligned_reduction_passes_(
          passes_of_unaligned_reduction(routes_.cluster().product().device)) {}

bool ResourceMap::move_to(Seconds time) {
  if (!routes_.move_to(time)) return false;
  known_.clear();
  return true;
}

std::size_t ResourceMap::most_resources() const {
  // The reference simulator sets a link aside for each, and cannot run jobs that would use more.
  constexpr double most_degraded_wires = 1 << 16;
  return devices_ + cluster().wires() +
         static_cast<std::size_t>(std::min(routes_.most_degraded_wires(), most_degraded_wires));
}

std::optional<WireId> ResourceMap::wire_of(int resource) const {
  const int part = part_of_resource_[resource];
  return part < devices_ ? std::nullopt : routes_.original_of(part - devices_);
}

std::vector<WireTime> ResourceMap::by_wire(std::span<const Seconds> times) const {
  std::vector<WireTime> parts;
  for (int resource = 0; resource < std::ssize(times); ++resource) {
    if (const auto wire = wire_of(resource)) parts.push_back({*wire, times[resource]});
  }
  for (WireId wire = 0; classes_ && wire < cluster().wires(); ++wire) {
    const int part = devices_ + classes_->wires[wire];
    if (classes_->wires[wire] == wire || part >= std::ssize(resource_of_part_)) continue;
    if (resource_of_part_[part] >= 0) parts.push_back({wire, times[resource_of_part_[part]]});
  }
  std::ranges::stable_sort(parts, {}, &WireTime::wire);
  // A wire whose bandwidth has changed is several resources.
  std::vector<WireTime> wires;
  for (const auto [wire, busy] : parts) {
    if (wires.empty() || wires.back().wire != wire) wires.push_back({wire});
    wires.back().busy += busy;
  }
  return wires;
}

ResourceMap::Usage ResourceMap::uses(FlowNetwork& network, DevicePair pair, const Access& access) {
  return uses_of_all(network, {&pair, 1}, access);
}

ResourceMap::Usage ResourceMap::uses(FlowNetwork& network, const Bundle& bundle, Access access) {
  // Lengths that take equally many queue pairs have the same uses.
  const SwitchFabric& switches = cluster().switch_fabric();
  access.length = switches.queue_pairs_for(access.length) * switches.network().queue_pair_threshold;
  std::vector<KnownUsage>& known = known_[&bundle];
  auto found = std::ranges::find(known, access, &KnownUsage::access);
  if (found == known.end()) {
    const Usage usage = uses_of_all(network, bundle.pairs, access);
    found = known.insert(found, {access, {usage.uses.begin(), usage.uses.end()}, usage.paths});
  }
  return {found->uses, found->paths};
}

ResourceMap::Usage ResourceMap::uses_of_all(FlowNetwork& network, std::span<const DevicePair> pairs,
                                            const Access& access) {
  uses_.clear();
  int paths = 1;
  const int reducing = access.unaligned ? unaligned_reduction_passes_ : reduction_passes;
  for (const auto [device, peer] : pairs) {
    const auto [from, to] = access.reads ? std::pair(peer, device) : std::pair(device, peer);
    route_.clear();
    if (from != to) paths = routes_.route(from, to, route_, access.detour, access.length);
    for (const WireId wire : route_) {
      if (!classes_ || wire >= std::ssize(classes_->wires) || classes_->wires[wire] == wire) {
        add_use(network, devices_ + wire, 1);
      }
    }
    if (memory_bandwidth_ == unlimited_rate) continue;
    if (!classes_ || classes_->devices[from] == from) add_use(network, from, paths);
    if (!classes_ || classes_->devices[to] == to) {
      add_use(network, to, paths * (access.reduces ? reducing : 1));
    }
  }
  return {uses_, paths};
}

void ResourceMap::add_use(FlowNetwork& network, int part, int passes) {
  if (part >= std::ssize(resource_of_part_)) resource_of_part_.resize(part + 1, -1);
  std::int32_t& resource = resource_of_part_[part];
  if (resource < 0) {
    resource = network.add_resource(part < devices_ ? memory_bandwidth_
                                                    : routes_.bandwidth(part - devices_));
    part_of_resource_.push_back(part);
    places_.push_back(0);
  }
  std::uint32_t& place = places_[resource];
  if (place >= uses_.size() || uses_[place].resource != resource) {
    place = static_cast<std::uint32_t>(uses_.size());
    uses_.push_back({resource, 0});
  }
  uses_[place].weight += static_cast<float>(passes);
}

}  // namespace plait::sim
