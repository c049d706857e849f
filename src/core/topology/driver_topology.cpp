#include "core/topology/driver_topology.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <utility>

#include "core/base/log.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "core/topology/rank_table.hpp"

namespace plait {
namespace {

using NpuSet = std::bitset<spare_local_id + 1>;

struct DriverWiring {
  NpuSet npus;
  /// For each NPU, itself and those to which it has a UB link of its own.
  std::array<NpuSet, spare_local_id + 1> neighbours;
  NpuSet on_ub_switch;
  NpuSet on_pcie;
  NpuSet on_network;
};

void read_driver_edge(DriverWiring& wiring, const text::Node& edge) {
  const auto npu_at = [&](std::string_view key) {
    const text::Node node = edge.require(key);
    const int npu = node.whole(0, spare_local_id);
    if (!wiring.npus[npu]) node.fail(fmt::format("NPU {} is not in 'peer_list'", npu));
    return npu;
  };
  const bool is_direct = edge.require("link_type").as([](std::string_view type) {
    return text::choose("link type", type, {"PEER2PEER", "PEER2NET"}) == 0;
  });
  const int a = npu_at("local_a");
  const int b = is_direct ? npu_at("local_b") : a;
  for (const text::Node& protocol : edge.require("protocols").items()) {
    const std::string name = text::bare_name(protocol.scalar());
    // UBoE is UB over Ethernet, so it goes through a NIC.
    if (name == "roce" || name == "tcp" || name == "uboe") {
      wiring.on_network.set(a).set(b);
    } else if (name == "pcie") {
      wiring.on_pcie.set(a).set(b);
    } else if (!name.starts_with("ub") && name != "hccs") {
      protocol.fail(fmt::format("unknown protocol {}", text::quote(protocol.scalar())));
    } else if (is_direct) {
      wiring.neighbours[a].set(b);
      wiring.neighbours[b].set(a);
    } else {
      wiring.on_ub_switch.set(a);
    }
  }
}

DriverWiring read_driver_wiring(const text::Node& root) try {
  DriverWiring wiring;
  const text::Node peers = root.require("peer_list");
  for (const text::Node& peer : peers.items()) {
    const int npu = peer.require("local_id").whole(0, spare_local_id);
    if (wiring.npus[npu]) peer.fail(fmt::format("local_id {} is given twice", npu));
    wiring.npus.set(npu);
    wiring.neighbours[npu].set(npu);
  }
  for (const text::Node& edge : root.require("edge_list").items()) read_driver_edge(wiring, edge);
  wiring.npus.reset(spare_local_id);
  for (NpuSet& neighbours : wiring.neighbours) neighbours &= wiring.npus;
  if (wiring.npus.none()) peers.fail("'peer_list' has no NPU");
  return wiring;
} catch (const InputError& error) {
  throw InputError(
      fmt::format("{}, in this topology file of the Ascend 950's driver", error.what()));
}

/// In the order of the local ids, an NPU joins the first board to all of whose NPUs it is linked.
/// Where rows and columns both form meshes, the boards are therefore the rows.
std::vector<NpuSet> boards_of(const DriverWiring& wiring) {
  std::vector<NpuSet> boards;
  NpuSet left = wiring.npus;
  while (left.any()) {
    NpuSet board;
    for (int npu = 0; npu < spare_local_id; ++npu) {
      if (left[npu] && (wiring.neighbours[npu] & board) == board) board.set(npu);
    }
    left &= ~board;
    boards.push_back(board);
  }
  return boards;
}

/// For plug-in cards: each mesh is an island of one server, which the product must describe.
Cluster cards_on_pcie(std::vector<Seat> seats, const std::vector<NpuSet>& boards,
                      const Product& product) {
  const auto fits = [&](const NpuSet& board) {
    return std::cmp_equal(board.count(), product.npus_per_island);
  };
  if (!product.pcie || !std::ranges::all_of(boards, fits)) {
    throw InputError(fmt::format(
        "the driver's topology file has {} meshes that no UB link joins, unlike {}; give --product "
        "a topology file with 'npus_per_island: {}' and the bandwidth of 'pcie'",
        boards.size(), text::quote(product.name), boards.front().count()));
  }
  for (Seat& seat : seats) seat = {.device = seat.server * product.npus_per_island + seat.device};
  return {product, seats};
}

Cluster cluster_of_boards(const DriverWiring& wiring, std::string_view file, Product product) {
  const std::vector<NpuSet> boards = boards_of(wiring);
  std::vector<Seat> seats;
  std::vector<int> used(boards.size());
  bool links_boards = false;
  for (int npu = 0; npu < spare_local_id; ++npu) {
    if (!wiring.npus[npu]) continue;
    const auto board = std::ranges::find_if(boards, [&](const NpuSet& set) { return set[npu]; });
    const auto server = static_cast<int>(board - boards.begin());
    seats.push_back({0, server, used[server]++});
    links_boards |= wiring.neighbours[npu] != *board;
  }

  const auto all_are = [&](const NpuSet& set) { return (wiring.npus & ~set).none(); };
  if (boards.size() > 1 && !links_boards && !all_are(wiring.on_ub_switch)) {
    if (wiring.on_pcie.any() || !all_are(wiring.on_network))
      return cards_on_pcie(std::move(seats), boards, product);
    for (Seat& seat : seats) seat.pod = seat.server;
  }
  if (links_boards) {
    log::warn("{}", text::located(file, 0,
                                  "the direct links between its boards are not modelled; boards "
                                  "meet at a switch instead, whose rate is pod.bandwidth"));
  }
  product.npus_per_server = std::max(product.npus_per_server, std::ranges::max(used));
  return {std::move(product), seats};
}

}  // namespace

Cluster parse_driver_topology(std::string contents, std::string_view name_in_errors,
                              Product product) {
  if (traits_of(product.chip).layout.rank_table == RankTableFormat::server_list) {
    text::fail_at(name_in_errors, 0,
                  fmt::format("this is the driver's topology file of the Ascend 950, and does not "
                              "describe {}; leave out --product",
                              text::quote(product.name)));
  }
  text::tidy_json(contents);
  const auto document = text::Document::from_json(contents, name_in_errors);
  const DriverWiring wiring = read_driver_wiring(document.root());
  return document.root().blame([&] { return cluster_of_boards(wiring, name_in_errors, product); });
}

}  // namespace plait
