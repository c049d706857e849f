#include "backend_npu/bench/probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "backend_npu/bench/probe_plan.hpp"

namespace plait::bench {
namespace {

/// Only a link tells where a rank is, and not every pair has one.
EndpointLoc own_location(const Member& member, std::span<const std::uint32_t> layers) {
  for (int step = 1; step < member.ranks; ++step) {
    for (const std::uint32_t layer : layers) {
      CommLink* links = nullptr;
      std::uint32_t count = 0;
      PLAIT_CANN(HcclRankGraphGetLinks, member.comm, layer, member.rank,
                 (member.rank + step) % member.ranks, &links, &count);
      if (count > 0) return links->srcEndpointDesc.loc;
    }
  }
  throw Error(fmt::format("the rank graph has no link for rank {}", member.rank));
}

/// A server is named after its lowest rank, since not every product numbers them.
Seat own_seat(const Member& member) {
  std::uint32_t* list = nullptr;
  std::uint32_t count = 0;
  PLAIT_CANN(HcclRankGraphGetLayers, member.comm, &list, &count);
  const std::vector<std::uint32_t> layers(list, list + count);
  const auto where = own_location(member, layers).device;
  Seat seat{std::max(0, static_cast<int>(where.superPodIdx)), member.rank,
            static_cast<int>(where.devPhyId)};
  if (std::ranges::count(layers, 0) == 0) return seat;
  PLAIT_CANN(HcclRankGraphGetRanksByLayer, member.comm, 0, &list, &count);
  seat.server = static_cast<int>(std::ranges::min(std::span(list, count)));
  return seat;
}

Cluster discover_cluster(const Member& member) {
  const Seat own = own_seat(member);
  const auto of_each_rank = [&](int value) {
    std::vector<float> values(member.ranks);
    values[member.rank] = static_cast<float>(value);
    values = member.largest(std::move(values));
    return std::vector<int>(values.begin(), values.end());
  };
  const std::vector<int> pods = of_each_rank(own.pod);
  const std::vector<int> servers = of_each_rank(own.server);
  const std::vector<int> devices = of_each_rank(own.device);
  std::vector<Seat> seats(member.ranks);
  for (Rank rank = 0; rank < member.ranks; ++rank)
    seats[rank] = {pods[rank], servers[rank], devices[rank]};
  const char* soc = PLAIT_CANN_FUNCTION(aclrtGetSocName)();
  const Product* product =
      product_for_soc(soc == nullptr ? "" : soc, std::ranges::max(devices) + 1);
  if (product == nullptr) throw Error("Plait has no product for this NPU");
  return {*product, seats};
}

/// The mean time of a message, at this end.
Seconds time_messages(const Member& member, Rank from, Rank to, void* buffer, Bytes bytes,
                      Repetitions repetitions) {
  const auto enqueue = [&] {
    if (member.rank == from) {
      PLAIT_CANN(HcclSend, buffer, bytes, HCCL_DATA_TYPE_INT8, to, member.comm, member.stream);
    } else {
      PLAIT_CANN(HcclRecv, buffer, bytes, HCCL_DATA_TYPE_INT8, from, member.comm, member.stream);
    }
  };
  try {
    member.time(repetitions.warmup, enqueue);
    return member.time(repetitions.iterations, enqueue);
  } catch (const CallFailed& failure) {
    throw Error(
        fmt::format("no message gets from rank {} to rank {}: {}", from, to, failure.what()));
  }
}

}  // namespace

std::string probe(const Member& member, Bytes bytes, Repetitions repetitions) {
  if (member.ranks == 1) throw InputError("--probe needs at least two NPUs");
  const Cluster cluster = discover_cluster(member);
  const std::vector<ProbePair> pairs = pairs_to_probe(cluster);
  const Handle buffer = allocate(bytes);
  std::vector<float> times(pairs.size());
  for (std::size_t at = 0; at < pairs.size(); ++at) {
    const auto [first, second, round] = pairs[at];
    if (member.rank != first && member.rank != second) continue;
    for (const auto& [from, to] : {std::pair(first, second), std::pair(second, first)}) {
      const Seconds time = time_messages(member, from, to, buffer.get(), bytes, repetitions);
      if (member.rank == to) times[at] = static_cast<float>(time);
    }
  }
  times = member.largest(std::move(times));
  const std::vector<Seconds> slower(times.begin(), times.end());
  return write_topology(cluster, find_slow_parts(cluster, pairs, slower, bytes));
}

}  // namespace plait::bench
