#include "core/topology/graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/text/words.hpp"
#include "core/topology/parameters.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

constexpr std::size_t most_wires = 5'000'000;

/// Numbers pairs from 0 in the order in which they first appear.
class Numbering {
 public:
  int operator()(int major, int minor = 0) {
    const auto key = static_cast<std::uint64_t>(major) << 32U | static_cast<std::uint32_t>(minor);
    return numbers_.try_emplace(key, size()).first->second;
  }
  int size() const { return static_cast<int>(numbers_.size()); }

 private:
  std::unordered_map<std::uint64_t, int> numbers_;
};

void seat_ranks(Cluster::Graph& graph, std::span<const Seat> seats) {
  const Product& product = graph.product;
  const Network& network = product.network;
  Numbering devices, cards, islands, servers, pods, leaves;
  std::vector<int> pod_of_server;
  graph.places.reserve(seats.size());
  for (const Seat& seat : seats) {
    const auto rank = static_cast<Rank>(graph.places.size());
    const int server = servers(seat.server);
    const int pod = pods(product.pod ? seat.pod : server);
    if (seat.device < 0 || seat.device >= product.npus_per_server) {
      throw InputError(
          fmt::format("rank {} is on device {}, but a server of {} has devices 0 to {}", rank,
                      seat.device, text::quote(product.name), product.npus_per_server - 1));
    }
    if (const Rank first = devices(server, seat.device); first != rank) {
      throw InputError(fmt::format("ranks {} and {} are both on device {} of one server", first,
                                   rank, seat.device));
    }
    pod_of_server.resize(servers.size(), pod);
    if (pod_of_server[server] != pod) {
      throw InputError(
          fmt::format("rank {} is in another super-pod than the rest of its server", rank));
    }
    const int row = network.servers_per_leaf == 0 ? 0 : server / network.servers_per_leaf;
    graph.places.push_back({.pod = pod,
                            .server = server,
                            .island = islands(server, seat.device / graph.island_size),
                            .device = seat.device,
                            .card = cards(server, seat.device / product.dies_per_card),
                            .leaf = leaves(row, network.wiring == Wiring::rail ? seat.device : 0)});
  }
  graph.cards = cards.size();
  graph.islands = islands.size();
  graph.servers = servers.size();
  graph.pods = pods.size();
  graph.leaves = leaves.size();
}

/// Uplinks are bought for full servers, however many of their NPUs a job uses.
void size_uplinks(Cluster::Graph& graph) {
  const Network& network = graph.product.network;
  const bool hashed = network.routing == Routing::ecmp;
  if (graph.leaves == 1 || (network.oversubscription == 1 && !hashed)) return;
  const double servers = network.servers_per_leaf == 0
                             ? graph.servers
                             : std::min(network.servers_per_leaf, graph.servers);
  const double nics =
      servers * (network.wiring == Wiring::rail ? 1 : graph.product.npus_per_server);
  const double worth = nics / network.oversubscription;
  graph.uplinks = hashed ? static_cast<int>(std::ceil(worth)) : 1;
  graph.uplink_bandwidth = network.nic.bandwidth * worth / graph.uplinks;
}

class Wirer {
 public:
  explicit Wirer(Cluster::Graph& graph)
      : graph_(graph), product_(graph.product), ranks_(static_cast<int>(graph.places.size())) {}

  void run() && {
    graph_.sockets.resize(ranks_);
    wire_neighbours();
    wire_switches();
    std::vector<Cluster::Graph::Edge> edges(ends_.size());
    for (std::size_t id = 0; id < edges.size(); ++id) edges[id].wire = static_cast<WireId>(id);
    graph_.adjacency = {boost::edges_are_unsorted_multi_pass, ends_.begin(), ends_.end(),
                        edges.begin(), static_cast<unsigned>(vertices_)};
  }

 private:
  void wire_neighbours() {
    std::vector<std::vector<Rank>> groups(product_.mesh ? graph_.islands : graph_.cards);
    std::size_t needed = 0;
    for (Rank rank = 0; rank < ranks_; ++rank) {
      const Place& place = graph_.places[rank];
      std::vector<Rank>& group = groups[product_.mesh ? place.island : place.card];
      graph_.sockets[rank].slot = static_cast<int>(group.size());
      needed += 2 * group.size();
      group.push_back(rank);
    }
    require_room(needed + std::size_t{2} * graph_.leaves * graph_.uplinks);
    for (const std::vector<Rank>& group : groups) {
      for (const Rank from : group) {
        graph_.sockets[from].direct = next_wire();
        for (const Rank to : group) {
          if (to == from) continue;
          add(from, to,
              graph_.places[from].card == graph_.places[to].card
                  ? Wire{Level::sio, LinkKind::sio, from, to, product_.sio.bandwidth}
                  : Wire{Level::mesh, product_.fabric, from, to, product_.mesh.bandwidth});
        }
      }
    }
  }

  void wire_switches() {
    const int island_switches = add_vertices(graph_.islands);
    const int pcie_switches = add_vertices(graph_.servers);
    const int pod_switches = add_vertices(graph_.pods);
    const int leaf_switches = add_vertices(graph_.leaves);
    const int spine = add_vertices(1);
    // Behind a port that is no faster, the way to the pod is never the bottleneck.
    const bool pod_wires =
        product_.pod && (!product_.port || product_.pod.bandwidth < product_.port.bandwidth);

    for (Rank rank = 0; rank < ranks_; ++rank) {
      const Place& place = graph_.places[rank];
      Sockets& sockets = graph_.sockets[rank];
      const auto plug = [&](int near, int far, Level level, LinkKind kind, const LinkModel& link) {
        return add_pair(near, far, {level, kind, rank, a_switch, link.bandwidth});
      };
      const int pod_switch = pod_switches + place.pod;
      const int island_switch = pod_wires ? island_switches + place.island : pod_switch;
      if (product_.port)
        sockets.port = plug(rank, island_switch, Level::port, product_.fabric, product_.port);
      if (product_.pcie)
        sockets.pcie =
            plug(rank, pcie_switches + place.server, Level::pcie, LinkKind::pcie, product_.pcie);
      if (pod_wires)
        sockets.pod = plug(product_.port ? island_switch : rank, pod_switch, Level::pod,
                           product_.fabric, product_.pod);
      sockets.nic = plug(rank, graph_.uplinks > 0 ? leaf_switches + place.leaf : spine,
                         Level::network, LinkKind::roce, product_.network.nic);
    }

    graph_.first_uplink = next_wire();
    for (int uplink = 0; uplink < graph_.leaves * graph_.uplinks; ++uplink) {
      add_pair(leaf_switches + uplink / graph_.uplinks, spine,
               {Level::spine, LinkKind::roce, a_switch, a_switch, graph_.uplink_bandwidth});
    }
  }

  static void require_room(std::size_t wires) {
    if (wires <= most_wires) return;
    throw InputError(
        fmt::format("the cluster has {} one-way links, above the limit of {}; give its "
                    "servers a switch 'port' instead of a 'mesh'",
                    wires, most_wires));
  }
  int add_vertices(int count) { return std::exchange(vertices_, vertices_ + count); }
  WireId next_wire() const { return static_cast<WireId>(graph_.wires.size()); }
  void add(int from, int to, const Wire& wire) {
    ends_.emplace_back(from, to);
    graph_.wires.push_back(wire);
  }
  WireId add_pair(int near, int far, Wire wire) {
    add(near, far, wire);
    std::swap(wire.from, wire.to);
    add(far, near, wire);
    return next_wire() - 2;
  }

  Cluster::Graph& graph_;
  const Product& product_;
  int ranks_;
  int vertices_ = ranks_;
  std::vector<std::pair<unsigned, unsigned>> ends_;
};

}  // namespace

Cluster::Graph::Graph(Product described, std::span<const Seat> seats)
    : product(std::move(described)) {
  if (const std::optional<Flaw> flaw = find_flaw(product)) throw InputError(flaw->cause);
  if (seats.empty() || seats.size() > most_ranks) {
    throw InputError(
        fmt::format("a cluster has from 1 to {} ranks, not {}", most_ranks, seats.size()));
  }
  island_size = product.npus_per_island == 0 ? product.npus_per_server : product.npus_per_island;
  seat_ranks(*this, seats);
  size_uplinks(*this);
  Wirer(*this).run();
}

}  // namespace plait
