// The members of Cluster that deal with faults.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "core/topology/graph.hpp"
#include "core/topology/network/inventory.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

void check_values(const Fault& fault) {
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw InputError(fmt::format("{}: {}", describe(fault), rule));
  };
  require(fault.bandwidth_factor >= 1e-9 && fault.bandwidth_factor <= 1,
          "bandwidth_factor must be above 0 and at most 1; for a dead part write 'down_at: 0'");
  require(fault.compute_factor >= 1e-6 && fault.compute_factor <= 1,
          "compute_factor must be above 0 and at most 1; for a dead NPU write 'down_at: 0'");
  require(fault.down_at >= 0 && fault.late_by >= 0 && fault.late_by < never,
          "a time must not be negative");
  if (fault.part == Fault::Part::npu) {
    require(fault.bandwidth_factor == 1,
            "an NPU takes late_by or down_at, or compute_factor; for its traffic, slow its link or "
            "nic");
  } else {
    require(fault.late_by == 0, "only an 'npu' can be late");
    require(fault.compute_factor == 1, "only an 'npu' computes");
  }
}

}  // namespace

struct Cluster::FaultTable {
  std::vector<Fault> faults;
  // For each wire that a fault names, the lowest bandwidth_factor.
  std::unordered_map<WireId, double> factors;
};

std::string_view name(Fault::Part part) {
  constexpr std::array names{"link", "nic", "port", "npu", "server", "uplink", "spine"};
  return names.at(static_cast<std::size_t>(part));
}

std::string describe(const Fault& fault) {
  if (fault.part == Fault::Part::link) return fmt::format("link {}-{}", fault.rank, fault.peer);
  if (fault.part == Fault::Part::uplink) {
    return fmt::format("uplink {} of leaf {}", fault.uplink, fault.number);
  }
  return fmt::format("{} {}", name(fault.part), fault.is_of_a_rank() ? fault.rank : fault.number);
}

std::span<const Fault> Cluster::faults() const {
  return fault_table_ ? fault_table_->faults : std::span<const Fault>();
}

Cluster Cluster::healthy() const {
  Cluster cluster = *this;
  cluster.fault_table_.reset();
  return cluster;
}

Cluster Cluster::with_faults(std::vector<Fault> faults) const {
  auto table = std::make_shared<FaultTable>();
  for (const Fault& fault : faults) {
    check_values(fault);
    for (const WireId wire : wires_of(fault)) {
      double& factor = table->factors.try_emplace(wire, 1).first->second;
      factor = std::min(factor, fault.bandwidth_factor);
    }
  }
  table->faults = std::move(faults);
  Cluster cluster = *this;
  cluster.fault_table_ = std::move(table);
  return cluster;
}

std::vector<WireId> Cluster::wires_of(const Fault& fault) const {
  const auto refuse = [&](std::string_view cause) {
    throw InputError(fmt::format("{}: {}", plait::describe(fault), cause));
  };
  for (const Rank rank : {fault.rank, fault.part == Fault::Part::link ? fault.peer : fault.rank}) {
    if (rank < 0 || rank >= ranks()) refuse(fmt::format("the ranks are 0 to {}", ranks() - 1));
  }
  std::vector<WireId> nics;
  const auto add_nic = [&](Rank rank) {
    for (int offset = 0; offset < 2 * wires_per_nic(product().network); ++offset) {
      nics.push_back(graph_->rank_wires[rank].nic + offset);
    }
  };
  const RankWires& own = graph_->rank_wires[fault.rank];
  switch (fault.part) {
    case Fault::Part::npu: return {};
    case Fault::Part::uplink:
    case Fault::Part::spine: require_exists(switch_fabric(), fault); return {};
    case Fault::Part::nic: add_nic(fault.rank); return nics;
    case Fault::Part::server:
      if (fault.number < 0 || fault.number >= servers()) {
        refuse(fmt::format("the servers are 0 to {}", servers() - 1));
      }
      std::ranges::for_each(graph_->ranks_of_server[fault.number], add_nic);
      return nics;
    case Fault::Part::port:
      if (own.detour != no_wire && own.pod != no_wire) {
        return {own.pod, own.pod + 1, own.detour, own.detour + 1};
      }
      for (const WireId out : {own.port, own.pod, own.pcie, own.detour}) {
        if (out != no_wire) return {out, out + 1};
      }
      refuse("this product's NPUs have no switch port; name a 'link' or a 'nic'");
      break;
    case Fault::Part::link: break;
  }

  if (fault.rank == fault.peer) refuse("a link joins two different ranks");
  const Level between = level(fault.rank, fault.peer);
  // Where each NPU has just one PCIe partner per island, their connection counts as a direct link.
  const bool own_pcie = between == Level::pcie && product().pcie_pairs == PciePairs::matching;
  if (between > Level::mesh && !own_pcie) {
    refuse(fmt::format("these ranks meet at a switch and have no direct link; write '{}: {}'",
                       between >= Level::network ? "nic" : "port", fault.rank));
  }
  Route there;
  Route back;
  route(fault.rank, fault.peer, there);
  route(fault.peer, fault.rank, back);
  there.insert(there.end(), back.begin(), back.end());
  return there;
}

BytesPerSecond Cluster::degraded_bandwidth(WireId wire) const {
  if (!fault_table_) return bandwidth(wire);
  const auto found = fault_table_->factors.find(wire);
  return bandwidth(wire) * (found == fault_table_->factors.end() ? 1 : found->second);
}

BytesPerSecond Cluster::degraded_bandwidth(Rank from, Rank to) const {
  BytesPerSecond least = link(from, to).bandwidth;
  if (!fault_table_) return least;
  Route crossed;
  route(from, to, crossed);
  for (const WireId wire : crossed) least = std::min(least, degraded_bandwidth(wire));
  return least;
}

}  // namespace plait
