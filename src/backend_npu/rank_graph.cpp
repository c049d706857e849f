#include "backend_npu/rank_graph.hpp"

#include <fmt/core.h>

#include <algorithm>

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

/// Only a link tells where a rank is, and not every pair has one.
EndpointLoc locate(HcclComm comm, Rank rank, int ranks) {
  for (int step = 1; step < ranks; ++step) {
    const std::vector<CommLink> links = links_between(comm, rank, (rank + step) % ranks);
    if (!links.empty()) return links.front().srcEndpointDesc.loc;
  }
  throw Unsupported(fmt::format("the rank graph has no link for rank {}", rank));
}

/// Each rank's instance of a layer, for endpoints that leave it out. Rank tables keep the ranks of
/// an instance together.
std::vector<int> instances_in_order(HcclComm comm, std::uint32_t layer, int ranks) {
  std::uint32_t* sizes = nullptr;
  std::uint32_t count = 0;
  check_hccl(HcclRankGraphGetInstSizeListByLayer(comm, layer, &sizes, &count),
             "HcclRankGraphGetInstSizeListByLayer");
  std::vector<int> instances;
  for (std::uint32_t at = 0; at < count; ++at)
    instances.insert(instances.end(), sizes[at], static_cast<int>(at));
  instances.resize(ranks);
  return instances;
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

std::vector<Seat> discover_seats(HcclComm comm, int ranks) {
  if (ranks == 1) return {Seat{}};
  const std::vector<std::uint32_t> layers = layers_of(comm);
  if (layers.empty()) throw Unsupported("the rank graph has no layers");
  const std::vector<int> servers = instances_in_order(comm, layers.front(), ranks);
  const std::vector<int> pods =
      layers.size() > 1 ? instances_in_order(comm, layers[1], ranks) : servers;

  std::vector<Seat> seats;
  seats.reserve(ranks);
  for (Rank rank = 0; rank < ranks; ++rank) {
    const auto where = locate(comm, rank, ranks).device;
    seats.push_back(
        {where.superPodIdx == not_given ? pods[rank] : static_cast<int>(where.superPodIdx),
         where.serverIdx == not_given ? servers[rank] : static_cast<int>(where.serverIdx),
         static_cast<int>(where.devPhyId)});
  }
  return seats;
}

Cluster cluster_for(const std::vector<Seat>& seats, const std::string& soc_name,
                    const Settings& settings) {
  const std::string& topology = settings.topology;
  const int devices = std::ranges::max(seats, {}, &Seat::device).device + 1;
  const Product& installed = *product_for_soc(soc_name, devices);
  if (topology.empty()) return seated(installed, seats);

  const bool guess = settings.product.empty() && topology.ends_with(".json");
  const Cluster described =
      load_cluster(topology, guess ? installed.name : settings.product).healthy();
  const Product& product = described.product();
  if (product.chip != installed.chip && product.chip != Chip::ideal) {
    throw InputError(
        fmt::format("PLAIT_TOPOLOGY describes {}, but this NPU is an {}", product.name, soc_name));
  }
  // Only a communicator of the whole cluster can be matched to the file's switches.
  const Cluster discovered = seated(product, seats);
  return same_layout(described, discovered) ? described : discovered;
}

}  // namespace plait::npu
