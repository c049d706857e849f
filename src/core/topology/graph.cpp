#include "core/topology/graph.hpp"

#include <fmt/core.h>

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

void place_ranks(Cluster::Graph& graph, std::span<const Seat> seats) {
  const Product& product = graph.product;
  const Network& network = product.network;
  Numbering devices, cards, islands, servers, pods, leaves, blocks, pod_switches;
  std::vector<int> pod_of_server;
  std::vector<int> switch_of_server;
  std::vector<int> servers_in_pod;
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
    graph.ranks_of_server.resize(servers.size());
    graph.ranks_of_server[server].push_back(rank);
    servers_in_pod.resize(pods.size());
    if (server == std::ssize(switch_of_server)) {
      switch_of_server.push_back(
          pod_switches(pod, servers_in_pod[pod]++ / product.pod_switches.servers_per_switch));
    }
    // Consecutive servers form a row. A row has one leaf, or one rail for each device id.
    const int row = network.servers_per_leaf == 0 ? 0 : server / network.servers_per_leaf;
    const bool rails = network.wiring == Wiring::rail;
    // Blocks are cabled for full servers, however many of their NPUs a job uses.
    const int cabled_leaf = rails ? row * product.npus_per_server + seat.device : row;
    const int block = network.leaves_per_block == 0 ? 0 : cabled_leaf / network.leaves_per_block;
    graph.places.push_back({.pod = pod,
                            .server = server,
                            .island = islands(server, seat.device / graph.island_size),
                            .device = seat.device,
                            .card = cards(server, seat.device / product.dies_per_card),
                            .leaf = leaves(cabled_leaf),
                            .block = blocks(block),
                            .pod_switch = switch_of_server[server]});
  }
  graph.cards = cards.size();
  graph.islands = islands.size();
  graph.servers = servers.size();
  graph.pods = pods.size();
  graph.leaves = leaves.size();
  graph.blocks = blocks.size();
  graph.pod_switches = pod_switches.size();
}

// Adds all wires. The order gives them their ids: first the direct links, then each rank's links to
// switches, and last the uplinks.
class WireBuilder {
 public:
  explicit WireBuilder(Cluster::Graph& graph)
      : graph_(graph), product_(graph.product), ranks_(static_cast<int>(graph.places.size())) {}

  void run() && {
    graph_.rank_wires.resize(ranks_);
    const std::vector<std::vector<Rank>> meshes = directly_linked_ranks();
    std::vector<Tier> tiers = size_tiers(tiers_of(product_, graph_.places), product_.network);
    require_room(meshes, tiers);
    for (const std::vector<Rank>& mesh : meshes) add_direct_links(mesh);
    for (Rank rank = 0; rank < ranks_; ++rank) add_switch_links(rank);
    add_pod_uplinks();
    add_uplinks(std::move(tiers));
  }

 private:
  // The ranks of each island if the product has a mesh, and otherwise those of each card.
  std::vector<std::vector<Rank>> directly_linked_ranks() const {
    std::vector<std::vector<Rank>> meshes(product_.mesh ? graph_.islands : graph_.cards);
    for (Rank rank = 0; rank < ranks_; ++rank) {
      const Place& place = graph_.places[rank];
      meshes[product_.mesh ? place.island : place.card].push_back(rank);
    }
    return meshes;
  }

  // Only these two kinds of wire can far outnumber the ranks.
  static void require_room(std::span<const std::vector<Rank>> meshes, std::span<const Tier> tiers) {
    std::size_t wires = 0;
    std::size_t uplinks = 0;
    for (const std::vector<Rank>& mesh : meshes) wires += mesh.size() * (mesh.size() - 1);
    for (const Tier& tier : tiers) {
      wires += std::size_t{2} * tier.subtrees * tier.wires_per_subtree;
      uplinks += std::size_t{2} * tier.subtrees * tier.uplinks_per_subtree();
    }
    // The SwitchGraph holds each uplink, even where one wire stands for many.
    wires = std::max(wires, uplinks);
    if (wires <= most_wires) return;
    throw InputError(fmt::format(
        "the cluster has {} one-way links, above the limit of {}; {}", wires, most_wires,
        uplinks > wires / 2 ? "give its leaves and blocks fewer uplinks"
                            : "give its servers a switch 'port' instead of a 'mesh'"));
  }

  void add_direct_links(std::span<const Rank> mesh) {
    const auto size = static_cast<int>(mesh.size());
    for (int slot = 0; slot < size; ++slot) {
      const Rank from = mesh[slot];
      graph_.rank_wires[from] = {.direct = next_wire(), .neighbours = size - 1, .slot = slot};
      for (const Rank to : mesh) {
        if (to == from) continue;
        graph_.wires.push_back(
            graph_.places[from].card == graph_.places[to].card
                ? Wire{Level::sio, LinkKind::sio, from, to, product_.sio.bandwidth}
                : Wire{Level::mesh, product_.fabric, from, to, product_.mesh.bandwidth});
      }
    }
  }

  void add_switch_links(Rank rank) {
    const auto add_both_ways = [&](Level level, LinkKind kind, const LinkModel& link) {
      graph_.wires.push_back({level, kind, rank, a_switch, link.bandwidth});
      graph_.wires.push_back({level, kind, a_switch, rank, link.bandwidth});
      return next_wire() - 2;
    };
    RankWires& own = graph_.rank_wires[rank];
    if (product_.port) own.port = add_both_ways(Level::port, product_.fabric, product_.port);
    if (product_.pcie) own.pcie = add_both_ways(Level::pcie, LinkKind::pcie, product_.pcie);
    // Traffic to the pod crosses the port too. If the port is no faster, it is always the
    // bottleneck, and the link to the pod needs no wire.
    if (product_.pod && (!product_.port || product_.pod.bandwidth < product_.port.bandwidth)) {
      own.pod = add_both_ways(Level::pod, product_.fabric, product_.pod);
    }
    const int ports = wires_per_nic(product_.network);
    const LinkModel nic_port{product_.network.nic_of(graph_.places[rank].server).bandwidth / ports};
    own.nic = next_wire();
    for (int port = 0; port < ports; ++port)
      add_both_ways(Level::network, LinkKind::roce, nic_port);
    if (product_.mesh && product_.detour) {
      own.detour = add_both_ways(Level::port, product_.fabric, product_.detour);
    }
  }

  void add_pod_uplinks() {
    const PodSwitches& switches = product_.pod_switches;
    if (switches.oversubscription == 1 || graph_.pod_switches == graph_.pods) return;
    BytesPerSecond of_an_npu = product_.pod.bandwidth;
    if (product_.port) of_an_npu = std::min(of_an_npu, product_.port.bandwidth);
    const BytesPerSecond bandwidth = of_an_npu * switches.servers_per_switch *
                                     product_.npus_per_server / switches.oversubscription;
    graph_.pod_uplinks = next_wire();
    graph_.wires.insert(graph_.wires.end(), std::size_t{2} * graph_.pod_switches,
                        Wire{Level::pod, product_.fabric, a_switch, a_switch, bandwidth});
  }

  void add_uplinks(std::vector<Tier> tiers) {
    graph_.switches.emplace(std::move(tiers), product_.network, next_wire());
    for (const Tier& tier : graph_.switches->tiers()) {
      graph_.wires.insert(
          graph_.wires.end(), std::size_t{2} * tier.subtrees * tier.wires_per_subtree,
          Wire{Level::spine, LinkKind::roce, a_switch, a_switch, tier.wire_bandwidth});
    }
  }

  WireId next_wire() const { return static_cast<WireId>(graph_.wires.size()); }

  Cluster::Graph& graph_;
  const Product& product_;
  int ranks_;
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
  place_ranks(*this, seats);
  WireBuilder(*this).run();
}

}  // namespace plait
