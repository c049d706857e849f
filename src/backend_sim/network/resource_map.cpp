#include "backend_sim/network/resource_map.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace plait::sim {
namespace {

void keep_earlier(const Fault*& first, const Fault* other) {
  if (other != nullptr && (first == nullptr || other->down_at < first->down_at)) first = other;
}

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

ResourceMap::ResourceMap(Cluster cluster, std::shared_ptr<const SymmetryClasses> symmetry)
    : cluster_(std::move(cluster)),
      symmetry_(std::move(symmetry)),
      wires_(cluster_.wires()),
      memory_is_shared_(cluster_.product().device.hbm < unlimited_rate),
      unaligned_reduction_passes_(passes_of_unaligned_reduction(cluster_.product().device)) {
  for (const Fault& fault : cluster_.faults()) {
    if (fault.down_at == never) continue;
    device_outages_.resize(cluster_.ranks());
    wire_outages_.resize(wires_);
    if (fault.part == Fault::Part::npu) keep_earlier(device_outages_[fault.rank], &fault);
    for (const WireId wire : cluster_.wires_of(fault)) keep_earlier(wire_outages_[wire], &fault);
  }
}

std::vector<double> ResourceMap::capacities() const {
  std::vector<double> capacities(wires_ + cluster_.ranks(), cluster_.product().device.hbm);
  for (WireId wire = 0; wire < wires_; ++wire) capacities[wire] = cluster_.degraded_bandwidth(wire);
  return capacities;
}

int ResourceMap::find_route(Rank from, Rank to, Detour detour) {
  route_.clear();
  if (from == to) return 1;
  return cluster_.route(from, to, route_, detour);
}

ResourceMap::Usage ResourceMap::uses(Rank device, Rank from, Rank to, Access access) {
  uses_.clear();
  const int paths = find_route(from, to, access.detour);

  // Under symmetry, the flow stands for one from each device of its class. Those flows spread
  // evenly over each class of resources that they cross, so each representative carries its part of
  // them.
  const auto add = [&](const std::vector<SymmetryClasses::Class> SymmetryClasses::* classes,
                       int base, int index, int passes) {
    if (!symmetry_) return add_use(base + index, static_cast<float>(passes));
    const SymmetryClasses::Class of_resource = ((*symmetry_).*classes)[index];
    const int flows = symmetry_->devices[device].size / of_resource.size;
    add_use(base + of_resource.representative, static_cast<float>(passes * flows));
  };
  for (const WireId wire : route_) add(&SymmetryClasses::wires, 0, wire, 1);
  if (memory_is_shared_) {
    add(&SymmetryClasses::devices, wires_, from, paths);
    const int reducing = access.unaligned ? unaligned_reduction_passes_ : reduction_passes;
    add(&SymmetryClasses::devices, wires_, to, paths * (access.reduces ? reducing : 1));
  }
  return {uses_, paths};
}

void ResourceMap::add_use(int resource, float weight) {
  for (Use& use : uses_) {
    if (use.resource != resource) continue;
    use.weight += weight;
    return;
  }
  uses_.push_back({resource, weight});
}

const Fault* ResourceMap::outage(Rank device, Rank peer, Detour detour) {
  if (!has_outages()) return nullptr;
  const Fault* first = device_outages_[device];
  if (peer == device) return first;
  keep_earlier(first, device_outages_[peer]);
  find_route(device, peer, detour);
  for (const WireId wire : route_) keep_earlier(first, wire_outages_[wire]);
  return first;
}

}  // namespace plait::sim
