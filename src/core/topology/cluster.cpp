#include "core/topology/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "core/topology/graph.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

// Cluster::level, except that it gives Level::network for all ranks that talk through their NICs.
inline Level level_up_to_network(const Cluster::Graph& graph, Rank a, Rank b) {
  const Product& p = graph.product;
  const Place& x = graph.places[a];
  const Place& y = graph.places[b];
  if (x.card == y.card) return Level::sio;
  if (x.island == y.island) return p.mesh ? Level::mesh : Level::port;
  if (x.server == y.server && p.pcie &&
      (p.pcie_pairs == PciePairs::all || graph.position(x) == graph.position(y))) {
    return Level::pcie;
  }
  return x.pod == y.pod && p.pod ? Level::pod : Level::network;
}

bool crosses_pod_uplinks(const Cluster::Graph& graph, Rank a, Rank b) {
  return graph.pod_uplinks != no_wire && graph.places[a].pod_switch != graph.places[b].pod_switch;
}

LinkModel model_at(const Cluster::Graph& graph, Level level, Rank a, Rank b) {
  const Product& p = graph.product;
  const auto capped = [](LinkModel link, BytesPerSecond limit) {
    if (limit > 0) link.bandwidth = std::min(link.bandwidth, limit);
    return link;
  };
  switch (level) {
    case Level::sio: return p.sio;
    case Level::mesh: return p.mesh;
    case Level::port: return p.port;
    case Level::pcie: return p.pcie;
    case Level::pod: {
      const LinkModel link = capped(p.pod, p.port.bandwidth);
      return crosses_pod_uplinks(graph, a, b)
                 ? capped(link, graph.wires[graph.pod_uplinks].bandwidth)
                 : link;
    }
    case Level::network:
    case Level::spine: break;
  }
  const BytesPerSecond slower_nic = std::min(p.network.nic_of(graph.places[a].server).bandwidth,
                                             p.network.nic_of(graph.places[b].server).bandwidth);
  return graph.switches->connection(graph.switches->meeting_tier(a, b), slower_nic);
}

std::vector<Seat> full_servers(const Product& product, int servers) {
  if (servers < 1 || servers > most_ranks) {
    throw InputError(
        fmt::format("a cluster has from 1 to {} servers, not {}", most_ranks, servers));
  }
  return seats_in_order(product, std::vector(servers, product.npus_per_server));
}

}  // namespace

std::string_view name(Level level) {
  constexpr std::array names{"sio", "mesh", "port", "pcie", "pod", "network", "spine"};
  return names.at(static_cast<std::size_t>(level));
}

std::vector<Seat> seats_in_order(const Product& product, std::span<const int> npus) {
  const std::int64_t ranks = std::accumulate(npus.begin(), npus.end(), std::int64_t{0});
  if (ranks > most_ranks) {
    throw InputError(fmt::format("that makes {} ranks, above the limit of {}", ranks, most_ranks));
  }
  std::vector<Seat> seats;
  for (int server = 0; server < std::ssize(npus); ++server) {
    for (int device = 0; device < npus[server]; ++device) {
      seats.push_back({server / product.servers_per_pod, server, device});
    }
  }
  return seats;
}

Cluster::Cluster(Product product, std::span<const Seat> seats)
    : graph_(std::make_shared<const Graph>(std::move(product), seats)) {}

Cluster::Cluster(const Product& product, int servers)
    : Cluster(product, full_servers(product, servers)) {}

Cluster Cluster::with_product(Product product) const {
  std::vector<Seat> seats;
  seats.reserve(ranks());
  for (const Place& at : graph_->places) seats.push_back({at.pod, at.server, at.device});
  return Cluster(std::move(product), seats).with_faults({faults().begin(), faults().end()});
}

const Product& Cluster::product() const { return graph_->product; }
int Cluster::ranks() const { return static_cast<int>(graph_->places.size()); }
int Cluster::cards() const { return graph_->cards; }
int Cluster::islands() const { return graph_->islands; }
int Cluster::servers() const { return graph_->servers; }
int Cluster::pods() const { return graph_->pods; }
int Cluster::leaves() const { return graph_->leaves; }
int Cluster::blocks() const { return graph_->blocks; }
bool Cluster::has_narrow_uplinks() const {
  return switch_fabric().can_block() || has_pod_uplinks();
}
bool Cluster::has_pod_uplinks() const { return graph_->pod_uplinks != no_wire; }
const Place& Cluster::place(Rank rank) const { return graph_->places[rank]; }
const SwitchFabric& Cluster::switch_fabric() const { return *graph_->switches; }
int Cluster::wires() const { return static_cast<int>(graph_->wires.size()); }
const Wire& Cluster::wire(WireId wire) const { return graph_->wires[wire]; }
BytesPerSecond Cluster::bandwidth(WireId wire) const { return graph_->wires[wire].bandwidth; }

Level Cluster::level(Rank a, Rank b) const {
  const Level nearest = level_up_to_network(*graph_, a, b);
  const SwitchFabric& switches = switch_fabric();
  return nearest == Level::network && switches.meeting_tier(a, b) > switches.flat_tier()
             ? Level::spine
             : nearest;
}

Link Cluster::link(Rank a, Rank b) const {
  const Level between = level(a, b);
  const LinkModel model = model_at(*graph_, between, a, b);
  Link link{.kind = product().fabric, .bandwidth = model.bandwidth, .latency = model.latency};
  if (between == Level::sio) link.kind = LinkKind::sio;
  if (between == Level::pcie) link.kind = LinkKind::pcie;
  if (between >= Level::network) link.kind = LinkKind::roce;

  link.reads = link.kind != LinkKind::roce;
  link.scratch_only = link.kind == LinkKind::roce;
  link.posted = link.kind == LinkKind::roce || link.kind == LinkKind::ub;
  if (link.kind == LinkKind::ub) link.in_flight = InFlight::with_unsigned;
  if (traits_of(product().chip).arithmetic.reduces_every_type) link.in_flight = InFlight::all;
  return link;
}

void Cluster::route(Rank from, Rank to, Route& route) const {
  const RankWires& out = graph_->rank_wires[from];
  const RankWires& in = graph_->rank_wires[to];
  switch (level_up_to_network(*graph_, from, to)) {
    case Level::sio:
    case Level::mesh: route = {out.direct + in.slot - (in.slot > out.slot ? 1 : 0)}; break;
    case Level::port: route = {out.port, in.port + 1}; break;
    case Level::pcie: route = {out.pcie, in.pcie + 1}; break;
    case Level::pod:
      if (out.port == no_wire) {
        route = {out.pod, in.pod + 1};
      } else if (out.pod == no_wire) {
        route = {out.port, in.port + 1};
      } else {
        route = {out.port, out.pod, in.pod + 1, in.port + 1};
      }
      if (crosses_pod_uplinks(*graph_, from, to)) {
        route.insert(route.begin() + std::ssize(route) / 2,
                     {graph_->pod_uplinks + 2 * place(from).pod_switch,
                      graph_->pod_uplinks + 2 * place(to).pod_switch + 1});
      }
      break;
    case Level::network:
    case Level::spine:
      route.clear();
      switch_fabric().append_path({from, to, out.nic, in.nic + 1},
                                  switch_fabric().path_of(from, to, 0), route);
  }
}

bool Cluster::can_detour(Rank a, Rank b) const {
  return graph_->rank_wires[a].detour != no_wire &&
         level_up_to_network(*graph_, a, b) == Level::mesh;
}

int Cluster::route(Rank from, Rank to, Route& route, Detour detour, Bytes length) const {
  this->route(from, to, route);
  const SwitchFabric& switches = switch_fabric();
  if (const int queue_pairs = switches.queue_pairs_for(length);
      queue_pairs > 1 && level_up_to_network(*graph_, from, to) == Level::network) {
    const NicPair nics{from, to, graph_->rank_wires[from].nic, graph_->rank_wires[to].nic + 1};
    for (int queue_pair = 1; queue_pair < queue_pairs; ++queue_pair) {
      switches.append_path(nics, switches.path_of(from, to, queue_pair), route);
    }
    return queue_pairs;
  }
  if (detour == Detour::none || !can_detour(from, to)) return 1;
  if (detour == Detour::all) route.clear();
  route.insert(route.end(), {graph_->rank_wires[from].detour, graph_->rank_wires[to].detour + 1});
  return detour == Detour::half ? 2 : 1;
}

Link Cluster::link(Rank a, Rank b, Detour detour) const {
  Link found = link(a, b);
  if (detour == Detour::none || !can_detour(a, b)) return found;
  const BytesPerSecond ports = product().detour.bandwidth;
  found.bandwidth = detour == Detour::all ? ports : std::min(found.bandwidth, ports);
  // The way through the switch is the one to the other servers.
  found.latency = std::max(found.latency, product().pod.latency);
  return found;
}

std::string Cluster::describe(WireId wire) const {
  const Wire& w = graph_->wires[wire];
  const Rank rank = std::max(w.from, w.to);
  const std::string_view way = w.to == a_switch ? "out" : "in";
  switch (w.level) {
    case Level::sio:
    case Level::mesh: return fmt::format("{} {}->{}", name(w.kind), w.from, w.to);
    case Level::port: return fmt::format("{} port {} {}", name(w.kind), rank, way);
    case Level::pcie: return fmt::format("pcie {} {}", rank, way);
    case Level::pod: {
      if (!w.is_uplink()) return fmt::format("{} pod port {} {}", name(w.kind), rank, way);
      const int offset = wire - graph_->pod_uplinks;
      return fmt::format("{} switch {} uplink {}", name(w.kind), offset / 2,
                         offset % 2 == 0 ? "out" : "in");
    }
    case Level::network:
      if (wires_per_nic(product().network) == 1) return fmt::format("nic {} {}", rank, way);
      return fmt::format("nic {} port {} {}", rank, (wire - graph_->rank_wires[rank].nic) / 2, way);
    case Level::spine: break;
  }
  return switch_fabric().describe(wire);
}

}  // namespace plait
