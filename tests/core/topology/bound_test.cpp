#include "core/topology/bound.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>
#include <numeric>

#include "core/topology/cuts.hpp"
#include "core/topology/load.hpp"
#include "core/topology/random_cluster.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

constexpr double buffer = 720720;

Seconds bound_of(const Cluster& cluster, Op op, double count,
                 const std::vector<Rank>& members = {}) {
  return lower_bound(cluster, members, {op, static_cast<Count>(count), DataType::int8});
}

void expect_close(double actual, double expected) {
  EXPECT_NEAR(actual, expected, expected * 1e-12);
}

TEST(Bound, EqualsTheClosedFormsOnEqualServers) {
  for (const auto& [b, n] : {std::pair{20e9, 25e9}, {200e9, 1e9}, {1e9, 200e9}}) {
    for (const auto& [servers, d] :
         {std::pair{1, 2}, {1, 8}, {2, 1}, {5, 1}, {2, 2}, {2, 8}, {3, 4}, {16, 3}}) {
      const std::string topology = fmt::format(
          "{{product: ideal, servers: {}, npus_per_server: {}, mesh: {{bandwidth: {}B/s}}, "
          "network: {{bandwidth: {}B/s}}}}",
          servers, d, b, n);
      SCOPED_TRACE(topology);
      const Cluster cluster = parse_cluster(topology);
      const int ranks = servers * d;
      const double share = buffer / ranks;
      const double ingress = (d - 1) * b + (servers > 1 ? n : 0);
      const double gather = share * std::max((ranks - 1) / ingress, (ranks - d) / (d * n));
      expect_close(bound_of(cluster, Op::allgather, share), gather);
      expect_close(bound_of(cluster, Op::reduce_scatter, share), gather);
      expect_close(bound_of(cluster, Op::allreduce, buffer), 2 * gather);
      expect_close(bound_of(cluster, Op::alltoall, share),
                   share * std::max((ranks - 1) / ingress, (ranks - d) / n));
      expect_close(bound_of(cluster, Op::broadcast, buffer),
                   buffer / (servers > 1 ? std::min(ingress, d * n) : ingress));
      expect_close(bound_of(cluster, Op::reduce, buffer), bound_of(cluster, Op::broadcast, buffer));
      expect_close(bound_of(cluster, Op::scatter, share), gather);
      expect_close(bound_of(cluster, Op::sendrecv, buffer), buffer / (servers > 1 ? n : b));
      EXPECT_EQ(bound_of(cluster, Op::barrier, 0), 0);
    }
  }
  EXPECT_EQ(bound_of(load_cluster("ideal"), Op::allreduce, buffer), 0);
}

TEST(Bound, UsesGeneralCutsOnOtherShapes) {
  const auto ideal = [](const std::string& rest) {
    return parse_cluster("{product: ideal, " + rest + "}");
  };
  // Each of the three terms of AllReduce on uneven servers, where it is the largest.
  expect_close(
      bound_of(ideal("servers: [4, 3], network: {bandwidth: 100GB/s}"), Op::allreduce, buffer),
      2 * 6 * buffer / (4 * 160e9 + 3 * 140e9));
  expect_close(
      bound_of(ideal("servers: [8, 8, 7], network: {bandwidth: 1GB/s}"), Op::allreduce, buffer),
      2 * 2 * buffer / 23e9);
  expect_close(bound_of(ideal("servers: [8, 1]"), Op::allreduce, buffer), buffer / 25e9);

  // Four ranks on a leaf send four shares each through an uplink that is worth one NIC.
  const Cluster thin = ideal("servers: 8, network: {servers_per_leaf: 4, oversubscription: 4}");
  expect_close(bound_of(thin, Op::alltoall, buffer), 16 * buffer / 25e9);
  expect_close(bound_of(thin, Op::alltoall, buffer, {0, 1, 2, 3}), 3 * buffer / 25e9);

  // Only links between members count.
  const Cluster a2 = parse_cluster("{product: atlas-800t-a2, servers: 2}");
  expect_close(bound_of(a2, Op::allreduce, buffer, {5, 2}), buffer / 28e9);
  expect_close(bound_of(a2, Op::allreduce, buffer, {0, 8}), buffer / 25e9);
  // An A3 card takes in the shares of 14 other dies through its two ports.
  const Cluster a3 = parse_cluster(
      "{product: atlas-800t-a3, sio: {bandwidth: 210GB/s}, port: {bandwidth: 170GB/s}}");
  expect_close(bound_of(a3, Op::allgather, buffer), 14 * buffer / (2 * 170e9));

  const Cluster three = ideal("servers: 3");
  expect_close(lower_bound(three, {}, {.op = Op::allgatherv, .counts = {100, 0, 10}}), 440 / 25e9);
  expect_close(
      lower_bound(three, {}, {.op = Op::alltoallv, .counts = {999, 1, 20, 2, 999, 30, 3, 4, 999}}),
      200 / 25e9);
  expect_close(
      lower_bound(three, {},
                  {.op = Op::batch_sendrecv, .messages = {{2, 0, 5}, {2, 1, 6}, {1, 1, 99}}}),
      44 / 25e9);
}

TEST(Bound, CountsTheFaultsThatHoldFromTheStart) {
  const auto faulty = [](const std::string& servers, const std::string& faults) {
    return parse_cluster(
        fmt::format("{{product: ideal, servers: {}, faults: [{}]}}", servers, faults));
  };
  // Ranks 0 and 1 take in seven shares over what is left of their seven links.
  const Cluster dead_link = faulty("[8]", "{link: [0, 1], down_at: 0}");
  expect_close(bound_of(dead_link, Op::allgather, buffer), 7 * buffer / (6 * 20e9));
  expect_close(bound_of(dead_link, Op::allreduce, buffer), 2 * 7 * buffer / (54 * 20e9));
  expect_close(
      bound_of(faulty("[8]", "{link: [0, 1], bandwidth_factor: 0.2}"), Op::allgather, buffer),
      7 * buffer / (6.2 * 20e9));
  expect_close(bound_of(faulty("[8]", "{link: [0, 1], down_at: 1us}"), Op::allgather, buffer),
               buffer / 20e9);

  expect_close(bound_of(faulty("[8, 8, 8]", "{nic: 9, down_at: 0}"), Op::allgather, buffer),
               23 * buffer / (7 * 20e9));
  expect_close(
      bound_of(faulty("[8, 8, 8]", "{server: 1, bandwidth_factor: 0.1}"), Op::allgather, buffer),
      16 * buffer / (8 * 2.5e9));

  // Only one slow link joins the pair 0 and 1 to the pair 2 and 3, though each rank has a good
  // link.
  const Cluster halves =
      faulty("[4]",
             "{link: [0, 2], bandwidth_factor: 0.1}, {link: [0, 3], down_at: 0}, "
             "{link: [1, 2], down_at: 0}, {link: [1, 3], down_at: 0}");
  expect_close(bound_of(halves, Op::broadcast, buffer), buffer / 2e9);

  // A leaf of four NICs has lost two uplinks, and half of a third.
  const Cluster leaves = parse_cluster(
      "{product: ideal, servers: 8, network: {servers_per_leaf: 4}, faults: "
      "[{uplink: [0, 0], down_at: 0}, {uplink: [0, 2], down_at: 0}, "
      "{uplink: [0, 1], bandwidth_factor: 0.5}]}");
  expect_close(bound_of(leaves, Op::alltoall, buffer), 16 * buffer / (1.5 * 25e9));

  const Cluster cut_off = faulty("[2, 2]", "{server: 0, down_at: 0}");
  EXPECT_EQ(bound_of(cut_off, Op::allreduce, buffer), never);
  EXPECT_EQ(bound_of(cut_off, Op::allreduce, 0), 0);
  expect_close(bound_of(cut_off, Op::allreduce, buffer, {0, 1}), buffer / 20e9);
}

TEST(Bound, CountsEachPassThroughMemory) {
  const Cluster cluster = parse_cluster("{product: ideal, servers: [4], device: {hbm: 1GB/s}}");
  // A ring attains each of these. In an AllGather, a rank reads three shares and writes three.
  expect_close(bound_of(cluster, Op::allgather, buffer), 6 * buffer / 1e9);
  expect_close(bound_of(cluster, Op::reduce_scatter, buffer), 9 * buffer / 1e9);
  expect_close(bound_of(cluster, Op::allreduce, 4 * buffer), 15 * buffer / 1e9);
  expect_close(bound_of(cluster, Op::alltoall, buffer), 6 * buffer / 1e9);
  expect_close(bound_of(cluster, Op::scatter, buffer), 3 * buffer / 1e9);
  expect_close(bound_of(cluster, Op::sendrecv, buffer), buffer / 1e9);
  expect_close(
      lower_bound(cluster, {}, {.op = Op::batch_sendrecv, .messages = {{0, 1, 5}, {1, 2, 6}}}),
      44 / 1e9);
}

/// The time in which the busiest wire carries its part of `bytes(from, to)`: what sending all of it
/// at once, perfectly pipelined, achieves.
template <class Traffic>
Seconds fluid_time(const Cluster& cluster, const std::vector<Rank>& members, Traffic bytes) {
  std::vector<Seconds> busy(cluster.wires());
  Route route;
  for (int from = 0; from < std::ssize(members); ++from) {
    for (int to = 0; to < std::ssize(members); ++to) {
      if (from == to) continue;
      cluster.route(members[from], members[to], route);
      for (const WireId wire : route) {
        busy[wire] += bytes(from, to) / cluster.degraded_bandwidth(wire);
      }
    }
  }
  return std::ranges::max(busy) * (1 + 1e-12);
}

std::vector<Rank> some_ranks(const Cluster& cluster, unsigned seed) {
  std::vector<Rank> members(cluster.ranks());
  std::iota(members.begin(), members.end(), 0);
  if (seed % 5 < 2 && members.size() > 2)
    std::erase_if(members, [](Rank rank) { return rank % 3 == 1; });
  return members;
}

/// The cluster with unlimited memory bandwidth and, for an odd seed, some slow parts.
Cluster with_slow_parts(const Cluster& cluster, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Fault> faults;
  for (int tries = 0; seed % 2 == 1 && tries < 12; ++tries) {
    const auto any_rank = [&] { return static_cast<Rank>(random() % cluster.ranks()); };
    const std::array parts{Fault::Part::link, Fault::Part::nic, Fault::Part::port};
    const Fault fault{parts.at(random() % parts.size()), any_rank(), any_rank(),
                      0.01 * (1 + tries)};
    try {
      cluster.wires_of(fault);
      faults.push_back(fault);
    } catch (const InputError&) {
      continue;  // This cluster has no such part.
    }
  }
  Product product = cluster.product();
  product.device.hbm = unlimited_rate;
  return cluster.with_product(product).with_faults(faults);
}

TEST(Bound, IsNeverAboveWhatRingsAndDirectSendsAchieve) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const Cluster cluster = with_slow_parts(scattered_cluster(seed), seed / 6);
    const std::vector<Rank> members = some_ranks(cluster, seed);
    const int size = static_cast<int>(members.size());
    const auto time = [&](auto bytes) { return fluid_time(cluster, members, bytes); };
    const auto bound = [&](Op op, double count) { return bound_of(cluster, op, count, members); };
    const Seconds direct = time([](int, int) { return buffer; });
    const Seconds ring =
        time([&](int from, int to) { return to == (from + 1) % size ? (size - 1) * buffer : 0; });
    EXPECT_LE(bound(Op::alltoall, buffer), direct);
    EXPECT_LE(bound(Op::allgather, buffer), std::min(direct, ring));
    EXPECT_LE(bound(Op::allreduce, size * buffer), 2 * std::min(direct, ring));
    EXPECT_LE(bound(Op::broadcast, buffer),
              time([](int from, int to) { return to == from + 1 ? buffer : 0; }));
    EXPECT_LE(bound(Op::scatter, buffer),
              time([](int from, int) { return from == 0 ? buffer : 0; }));
    EXPECT_EQ(bound(Op::alltoall, buffer) > 0, size > 1);
  }
}

TEST(Bound, APartsCapacityIsThatOfTheWiresByWhichRoutesLeaveIt) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const Cluster cluster = scattered_cluster(seed);
    const std::vector<Rank> members = some_ranks(cluster, seed);
    Product non_blocking = cluster.product();
    non_blocking.network = {.nic = non_blocking.network.nic};
    // The usual routes show neither line rates nor detours.
    non_blocking.detour = {};
    for (LinkModel* link : {&non_blocking.sio, &non_blocking.mesh, &non_blocking.port,
                            &non_blocking.pcie, &non_blocking.pod, &non_blocking.network.nic})
      link->peak = 0;
    std::vector<Seat> seats;
    seats.reserve(cluster.ranks());
    for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
      seats.push_back(
          {cluster.place(rank).pod, cluster.place(rank).server, cluster.place(rank).device});
    }
    const Cluster flat(non_blocking, seats);
    for (const Partition& partition : partitions_of(flat, members)) {
      std::vector<std::map<WireId, double>> exits(partition.capacity.size());
      Route route;
      for (std::size_t pair = 0; pair < members.size() * members.size(); ++pair) {
        const std::size_t from = pair / members.size();
        const std::size_t to = pair % members.size();
        if (partition.part_of[from] == partition.part_of[to]) continue;
        flat.route(members[from], members[to], route);
        double& rate = exits[partition.part_of[from]][route[0]];
        rate = std::max(rate, flat.link(members[from], members[to]).bandwidth);
      }
      for (std::size_t part = 0; part < exits.size(); ++part) {
        double total = 0;
        for (const auto& [wire, rate] : exits[part]) total += rate;
        ASSERT_NEAR(partition.capacity[part], total, 1) << "seed " << seed;
      }
    }
  }
}

}  // namespace
}  // namespace plait
