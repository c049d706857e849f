#include "backend_sim/network/resource_map.hpp"

#include <utility>

namespace plait::sim {
namespace {

void keep_earlier(const Fault*& first, const Fault* other) {
  if (other != nullptr && (first == nullptr || other->down_at < first->down_at)) first = other;
}

}  // namespace

ResourceMap::ResourceMap(Cluster cluster, std::shared_ptr<const SymmetryClasses> symmetry)
    : cluster_(std::move(cluster)),
      symmetry_(std::move(symmetry)),
      wires_(cluster_.wires()),
      memory_is_shared_(cluster_.product().device.hbm < unlimited_rate) {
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

std::span<const Use> ResourceMap::uses(Rank device, Rank from, Rank to, bool reduces) {
  uses_.clear();
  route_.clear();
  if (from != to) cluster_.route(from, to, route_);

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
    add(&SymmetryClasses::devices, wires_, from, 1);
    // A reduction reads its destination as well as writing it.
    add(&SymmetryClasses::devices, wires_, to, reduces ? 2 : 1);
  }
  return uses_;
}

void ResourceMap::add_use(int resource, float weight) {
  for (Use& use : uses_) {
    if (use.resource != resource) continue;
    use.weight += weight;
    return;
  }
  uses_.push_back({resource, weight});
}

const Fault* ResourceMap::outage(Rank device, Rank peer) {
  if (!has_outages()) return nullptr;
  const Fault* first = device_outages_[device];
  if (peer == device) return first;
  keep_earlier(first, device_outages_[peer]);
  cluster_.route(device, peer, route_);
  for (const WireId wire : route_) keep_earlier(first, wire_outages_[wire]);
  return first;
}

}  // namespace plait::sim
