#include "backend_sim/network/resource_map.hpp"

#include <utility>

#include "backend_sim/device/task_timing.hpp"

namespace plait::sim {
namespace {

void keep_earlier(const Fault*& first, const Fault* other) {
  if (other != nullptr && (first == nullptr || other->down_at < first->down_at)) first = other;
}

}  // namespace

Resources::Resources(Cluster cluster, std::shared_ptr<const Folding> folding)
    : cluster_(std::move(cluster)),
      folding_(std::move(folding)),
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

std::vector<double> Resources::capacities() const {
  std::vector<double> capacities(wires_ + cluster_.ranks(), cluster_.product().device.hbm);
  for (WireId wire = 0; wire < wires_; ++wire) capacities[wire] = cluster_.degraded_bandwidth(wire);
  return capacities;
}

std::span<const Use> Resources::uses(Rank device, const DeviceTask& task) {
  const Rank from = reads_remote(task.verb) ? task.peer : device;
  const Rank to = writes_remote(task.verb) ? task.peer : device;
  uses_.clear();
  route_.clear();
  if (from != to) cluster_.route(from, to, route_);

  // Folded, the flow stands for one from each device of its kind, spread evenly over the resources
  // of each kind that it crosses.
  const auto add = [&](const std::vector<Folding::Kind> Folding::* kinds, int base, int index,
                       int passes) {
    if (!folding_) return add_use(base + index, static_cast<float>(passes));
    const Folding::Kind kind = ((*folding_).*kinds)[index];
    const int flows = folding_->devices[device].size / kind.size;
    add_use(base + kind.leader, static_cast<float>(passes * flows));
  };
  for (const WireId wire : route_) add(&Folding::wires, 0, wire, 1);
  if (memory_is_shared_) {
    add(&Folding::devices, wires_, from, 1);
    add(&Folding::devices, wires_, to, destination_passes(task.verb));
  }
  return uses_;
}

void Resources::add_use(int resource, float weight) {
  for (Use& use : uses_) {
    if (use.resource != resource) continue;
    use.weight += weight;
    return;
  }
  uses_.push_back({resource, weight});
}

const Fault* Resources::outage(Rank device, Rank peer) {
  if (!has_outages()) return nullptr;
  const Fault* first = device_outages_[device];
  if (peer == no_peer || peer == device) return first;
  keep_earlier(first, device_outages_[peer]);
  cluster_.route(device, peer, route_);
  for (const WireId wire : route_) keep_earlier(first, wire_outages_[wire]);
  return first;
}

}  // namespace plait::sim
