#include "backend_npu/rank_graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "backend_npu/status.hpp"
#include "core/topology/load.hpp"

namespace plait::npu {
namespace {

constexpr std::uint32_t not_given = 0xFFFFFFFF;

std::vector<std::uint32_t> layers_of(HcclComm comm) {
  std::uint32_t* layers = nullptr;
  std::uint32_t count = 0;
  check_hccl(HcclRankGraphGetLayers(comm, &layers, &count), "HcclRankGraphGetLayers");
  return {layers, layers + count};
}

/// From the lowest layer up.
std::vector<CommLink> links_between(HcclComm comm, Rank from, Rank to) {
  std::vector<CommLink> found;
  for (const std::uint32_t layer : layers_of(comm)) {
    CommLink* links = nullptr;
    std::uint32_t count = 0;
    check_hccl(HcclRankGraphGetLinks(comm, layer, from, to, &links, &count),
               "HcclRankGraphGetLinks");
    found.insert(found.end(), links, links + count);
  }
  return found;
}

/// Only a link tells where a rank is, and not every pair has one.
EndpointLoc locate(HcclComm comm, Rank rank, int ranks) {
  for (int step = 1; step < ranks; ++step) {
    const std::vector<CommLink> links = links_between(comm, rank, (rank + step) % ranks);
    if (!links.empty()) return links.front().srcEndpointDesc.loc;
  }
  throw Unsupported(fmt::format("the rank graph has no link for rank {}", rank));
}

Cluster seated(const Product& product, const std::vector<Seat>& seats) {
  try {
    return {product, seats};
  } catch (const InputError& error) {
    throw Unsupported(
        fmt::format("the rank graph does not fit {}: {}", product.name, error.what()));
  }
}

bool same_layout(const Cluster& a, const Cluster& b) {
  if (a.ranks() != b.ranks()) return false;
  for (Rank rank = 0; rank < a.ranks(); ++rank) {
    const Place& here = a.place(rank);
    const Place& there = b.place(rank);
    if (here.pod != there.pod || here.server != there.server || here.device != there.device)
      return false;
  }
  return true;
}

}  // namespace

CommLink aicpu_link(HcclComm comm, Rank from, Rank to) {
  // Two dies may each have a link, and nothing says that both ends list them in the same order.
  const std::vector<CommLink> links = links_between(comm, std::min(from, to), std::max(from, to));
  // These are the vendor's, in its order. A kernel's primitives do not take RoCE.
  for (const CommProtocol protocol :
       {COMM_PROTOCOL_UB_CTP, COMM_PROTOCOL_PCIE, COMM_PROTOCOL_UBOE, COMM_PROTOCOL_UB_RTP}) {
    for (CommLink link : links) {
      if (link.linkAttr.linkProtocol != protocol ||
          link.srcEndpointDesc.loc.locType != ENDPOINT_LOC_TYPE_DEVICE ||
          link.dstEndpointDesc.loc.locType != ENDPOINT_LOC_TYPE_DEVICE) {
        continue;
      }
      if (from > to) std::swap(link.srcEndpointDesc, link.dstEndpointDesc);
      return link;
    }
  }
  throw Unsupported(fmt::format("no link that the AICPU can use joins ranks {} and {}", from, to));
}

std::vector<Seat> discover_seats(HcclComm comm, int ranks) {
  if (ranks == 1) return {Seat{}};
  const bool one_server = layers_of(comm) == std::vector<std::uint32_t>{0};
  const auto number = [](std::uint32_t given) {
    return given == not_given ? 0 : static_cast<int>(given);
  };
  std::vector<Seat> seats;
  seats.reserve(ranks);
  for (Rank rank = 0; rank < ranks; ++rank) {
    const auto where = locate(comm, rank, ranks).device;
    if (where.serverIdx == not_given && !one_server) {
      throw Unsupported("the rank graph does not say on which server a rank is");
    }
    seats.push_back({number(where.superPodIdx), number(where.serverIdx), number(where.devPhyId)});
  }
  return seats;
}

Seat discover_own_seat(HcclComm comm, Rank rank, int ranks) {
  Seat seat{.server = rank};
  for (Rank peer = 0; peer < ranks; ++peer) {
    if (peer == rank) continue;
    seat.device =
        static_cast<int>(aicpu_link(comm, rank, peer).srcEndpointDesc.loc.device.devPhyId);
  }
  if (std::ranges::count(layers_of(comm), 0) == 0) return seat;
  std::uint32_t* members = nullptr;
  std::uint32_t count = 0;
  check_hccl(HcclRankGraphGetRanksByLayer(comm, 0, &members, &count),
             "HcclRankGraphGetRanksByLayer");
  for (const std::uint32_t member : std::span(members, count)) {
    seat.server = std::min(seat.server, static_cast<int>(member));
  }
  return seat;
}

Cluster cluster_for(const std::vector<Seat>& seats, const std::string& soc_name,
                    const Settings& settings) {
  const std::string& topology = settings.topology;
  const int devices = std::ranges::max(seats, {}, &Seat::device).device + 1;
  const Product& installed = *product_for_soc(soc_name, devices);
  if (topology.empty()) return seated(installed, seats);

  const Cluster described = load_cluster(topology, settings.product, installed.name).healthy();
  const Product& product = described.product();
  if (product.chip != installed.chip && traits_of(product.chip).is_real) {
    throw InputError(
        fmt::format("PLAIT_TOPOLOGY describes {}, but this NPU is an {}", product.name, soc_name));
  }
  // Only a communicator of the whole cluster can be matched to the file's switches.
  // Any other numbers its servers anew, and so cannot tell which of them have other NICs.
  Product with_usual_nics = product;
  with_usual_nics.network.other_nics.clear();
  const Cluster discovered = seated(with_usual_nics, seats);
  return same_layout(described, discovered) ? described : discovered;
}

}  // namespace plait::npu
