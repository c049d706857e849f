#include "backend_sim/scenarios.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "core/topology/network/inventory.hpp"

namespace plait::sim {
namespace {

void enlarge_network(Dice& dice, Product& product) {
  Network& network = product.network;
  network.servers_per_leaf = dice.pick({1, 2});
  network.leaves_per_block = dice.pick({0, 2, 3});
  if (network.leaves_per_block > 0) network.core_oversubscription = dice.pick({1, 2, 8});
  network.hop_latency = dice.pick({0.0, 3e-6});
  network.planes = dice.pick({1, 1, 2});
  network.queue_pairs = dice.pick({1, 2, 4});
  network.queue_pair_threshold = dice.pick({KiB, 64 * KiB});
  if (dice.one_in(3))
    network.other_nics[dice.below(3)] = {network.nic.bandwidth * dice.pick({0.5, 2.0})};
  if (product.pod) product.pod_switches.oversubscription = dice.pick({1, 16});
}

Cluster random_cluster(Dice& dice, int most_ranks, const Wanted& wanted, std::string& text) {
  const std::vector<std::string_view> names = product_names();
  Product product = builtin_product(wanted.product.value_or(names[dice.below(names.size())]));
  if (product.chip == Chip::ideal) product.npus_per_server = dice.pick({1, 2, 3, 4});
  if (product.servers_per_pod > 1) product.servers_per_pod = dice.pick({2, 4});
  if (dice.one_in(2)) {
    product.network.servers_per_leaf = dice.pick({1, 2, 4});
    product.network.oversubscription = dice.pick({1, 2, 4});
    if (dice.one_in(4)) product.network.routing = Routing::ecmp;
    if (dice.one_in(4)) product.network.wiring = Wiring::rail;
  }
  // Uplinks are sized for full servers, so a dozen ranks fill them only if they are this thin.
  if (wanted.routing) product.network.oversubscription = dice.pick({2, 8, 32});
  product.network.wiring = wanted.wiring.value_or(product.network.wiring);
  product.network.routing = wanted.routing.value_or(product.network.routing);
  if (product.chip != Chip::ideal && dice.one_in(4)) product.device.hbm = 100e9;

  if (wanted.large_network) enlarge_network(dice, product);

  const int width = std::min({product.npus_per_server, most_ranks, dice.pick({1, 2, 4, 8, 16})});
  std::vector<int> npus(std::min(most_ranks / width, dice.pick({1, 2, 3, 4, 6, 8, 16})), width);
  if (dice.one_in(6)) npus.back() = 1 + dice.below(width);
  text = fmt::format("{} servers of {} {}", npus.size(), width, product.name);
  return {product, seats_in_order(product, npus)};
}

std::vector<Rank> random_members(Dice& dice, int ranks) {
  std::vector<Rank> members;
  const int stride = dice.pick({1, 1, 1, 2, 3});
  const bool sparse = dice.one_in(8);
  for (Rank rank = dice.below(stride); rank < ranks; rank += stride) {
    if (!sparse || !dice.one_in(3)) members.push_back(rank);
  }
  if (dice.one_in(8)) {
    for (std::size_t i = members.size(); i > 1; --i) {
      std::swap(members[i - 1], members[dice.below(i)]);
    }
  }
  return members;
}

Collective random_collective(Dice& dice, int ranks, Count most_count, const Wanted& wanted) {
  const Op rolled =
      dice.one_in(2) ? all_ops[dice.below(all_ops.size())]
                     : dice.pick({Op::allreduce, Op::allgather, Op::reduce_scatter, Op::alltoall});
  const Op op = wanted.op.value_or(rolled);
  const Count share = std::max<Count>(1, (most_count >> dice.below(12)) / 32);
  Collective collective{op, op == Op::allreduce ? share * ranks : share};
  if (dice.one_in(4)) collective.count += dice.below(100);
  collective.root = dice.below(ranks);
  if (takes_counts(op)) {
    collective.counts.resize(op >= Op::alltoallv ? ranks * ranks : ranks);
    for (Count& count : collective.counts) count = dice.below(share + 1);
  }
  if (op == Op::batch_sendrecv) {
    for (Rank rank = 0; rank < ranks; ++rank) {
      collective.messages.push_back({rank, (rank + 1) % ranks, share});
    }
  }
  return collective;
}

}  // namespace

Scenario random_scenario(Dice& dice, int most_ranks, Count most_count, const Wanted& wanted) {
  while (true) {
    std::string text;
    const Cluster cluster = random_cluster(dice, most_ranks, wanted, text);
    const std::vector<Rank> members = random_members(dice, cluster.ranks());
    const int ranks = static_cast<int>(members.size());
    if (ranks < 2) continue;
    const TeamOptions options{
        .engine = wanted.engine.value_or(all_engines[dice.below(all_engines.size())])};
    const Collective collective = random_collective(dice, ranks, most_count, wanted);
    const Team team(cluster, members, options);
    const Call call = Calls(collective, ranks)(0);
    std::vector<const Algorithm*> able;
    for (const Algorithm& algorithm : builtin_algorithms()) {
      if (!algorithm.obstacle(team, call)) able.push_back(&algorithm);
    }
    if (able.empty()) continue;
    const Algorithm* algorithm = able[dice.below(able.size())];
    text = fmt::format("{} {} of {} on {} ranks of {}", algorithm->name, name(collective.op),
                       collective.count, ranks, text);
    return {cluster, members, options, collective, algorithm, text};
  }
}

void add_faults(Dice& dice, Scenario& scenario, Seconds span) {
  const Cluster& cluster = scenario.cluster;
  const auto member = [&] { return scenario.members[dice.below(scenario.members.size())]; };
  std::vector<Fault> faults;
  for (int left = 1 + dice.below(2); left > 0; --left) {
    Fault fault{Fault::Part::npu, member(), member()};
    if (fault.rank != fault.peer && !dice.one_in(4)) {
      const Level level = cluster.level(fault.rank, fault.peer);
      if (level <= Level::mesh) fault.part = Fault::Part::link;
      if (level == Level::port) fault.part = Fault::Part::port;
      if (level >= Level::network) fault.part = Fault::Part::nic;
    }
    if (span > 0 && !dice.one_in(3)) {
      fault.down_at = span * dice.below(100) / 80;
    } else if (fault.part == Fault::Part::npu) {
      fault.late_by = 1e-6 * (1 + dice.below(500));
    } else {
      fault.bandwidth_factor = dice.pick({0.1, 0.25, 0.9});
    }
    faults.push_back(fault);
    scenario.text += ", with a fault of " + describe(fault);
  }
  scenario.cluster = cluster.with_faults(faults);
}

void add_network_faults(Dice& dice, Scenario& scenario, Seconds span) {
  const Cluster& cluster = scenario.cluster;
  const SwitchFabric& switches = cluster.switch_fabric();
  std::vector<Fault> faults;
  for (int left = 1 + dice.below(4); left > 0; --left) {
    using enum Fault::Part;
    Fault fault{dice.pick({uplink, uplink, uplink, spine, spine, server})};
    fault.number = dice.below(fault.part == uplink  ? cluster.leaves()
                              : fault.part == spine ? inventory_of(switches)[1].switches
                                                    : cluster.servers());
    fault.uplink = dice.below(switches.tiers().front().uplinks_per_subtree());
    if (fault.part == server ? !dice.one_in(4) : dice.one_in(3)) {
      fault.bandwidth_factor = dice.pick({0.1, 0.5});
    } else {
      fault.down_at = dice.one_in(2) ? 0 : span * dice.below(100) / 100;
    }
    faults.push_back(fault);
    scenario.text += ", with a fault of " + describe(fault);
  }
  scenario.cluster = cluster.with_faults(faults);
}

}  // namespace plait::sim
