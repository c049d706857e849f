// Every bound here is a cut: some bytes must leave or enter a part of the group, and its wires to
// the rest carry only so much. Wires are equally fast both ways, so one capacity serves for both.
#include "core/topology/bound.hpp"

#include <algorithm>
#include <numeric>

#include "core/topology/cuts.hpp"

namespace plait {
namespace {

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

/// For each part, the elements of the shares that its members own.
std::vector<double> shares_of(const Collective& collective, const Partition& partition) {
  const bool uneven = collective.op == Op::allgatherv || collective.op == Op::reduce_scatterv;
  std::vector<double> shares(partition.capacity.size());
  for (std::size_t member = 0; member < partition.part_of.size(); ++member) {
    shares[partition.part_of[member]] +=
        static_cast<double>(uneven ? collective.counts.at(member) : collective.count);
  }
  return shares;
}

/// For each part, the larger of what it sends to the others and what it receives from them.
std::vector<double> exchanged(const Collective& collective, const Partition& partition) {
  std::vector<double> sent(partition.capacity.size());
  std::vector<double> received(sent.size());
  const auto pass = [&](std::size_t from, std::size_t to, Count count) {
    const int source = partition.part_of.at(from);
    const int target = partition.part_of.at(to);
    if (source == target) return;
    sent[source] += static_cast<double>(count);
    received[target] += static_cast<double>(count);
  };
  const std::size_t size = partition.part_of.size();
  if (collective.op == Op::batch_sendrecv) {
    for (const auto& [from, to, count] : collective.messages) pass(from, to, count);
  } else {
    for (std::size_t at = 0; at < size * size; ++at)
      pass(at / size, at % size, collective.counts.at(at));
  }
  std::ranges::transform(sent, received, sent.begin(), std::ranges::max);
  return sent;
}

/// For each part, the elements that must enter it or leave it, whichever are more.
std::vector<double> crossing(const Collective& collective, const Partition& partition) {
  const auto count = static_cast<double>(collective.count);
  std::vector<double> load = shares_of(collective, partition);
  const double total = sum_of(load);
  const auto size = static_cast<double>(partition.part_of.size());
  switch (collective.op) {
    case Op::allreduce:
    case Op::broadcast:
    case Op::reduce: std::ranges::fill(load, count); break;
    case Op::allgather:
    case Op::allgatherv:
    case Op::reduce_scatter:
    case Op::reduce_scatterv:
      for (double& own : load) own = std::max(own, total - own);
      break;
    case Op::scatter: {
      double& at_root = load[partition.part_of.at(collective.root)];
      at_root = total - at_root;
      break;
    }
    case Op::alltoall:
      for (double& own : load) own *= count == 0 ? 0 : size - own / count;
      break;
    case Op::alltoallv:
    case Op::alltoallvc:
    case Op::batch_sendrecv: return exchanged(collective, partition);
    case Op::sendrecv:
    case Op::barrier: std::ranges::fill(load, 0); break;
  }
  return load;
}

Seconds bound_over_cuts(const Cluster& cluster, std::span<const Rank> members,
                        const Collective& collective) {
  double worst = 0;
  for (const Partition& partition : partitions_of(cluster, members)) {
    const std::vector<double> load = crossing(collective, partition);
    for (std::size_t part = 0; part < load.size(); ++part) {
      worst = std::max(worst, load[part] / partition.capacity[part]);
    }
    // Each of K parts needs a result that depends on all the others. As in the gossip problem, that
    // takes 2(K-1) messages between parts for every element, and the parts can at best send them at
    // their total capacity.
    if (collective.op == Op::allreduce) {
      worst = std::max(worst, 2 * (sum_of(load) - load[0]) / sum_of(partition.capacity));
    }
  }
  return worst * static_cast<double>(size_of(collective.type));
}

/// In a point-to-point operation only the senders and receivers make a call. No other rank can
/// relay data, so the cuts are taken among the callers alone.
Seconds bound_of_messages(const Cluster& cluster, std::span<const Rank> members, Collective batch) {
  if (batch.op == Op::sendrecv && batch.messages.empty()) {
    batch.messages = {{0, static_cast<Rank>(members.size()) - 1, batch.count}};
  }
  batch.op = Op::batch_sendrecv;
  std::vector<Rank> callers;
  std::vector<Rank> caller_of(members.size(), -1);
  for (Message& message : batch.messages) {
    for (Rank* end : {&message.from, &message.to}) {
      if (caller_of.at(*end) < 0) {
        caller_of[*end] = static_cast<Rank>(callers.size());
        callers.push_back(members[*end]);
      }
      *end = caller_of[*end];
    }
  }
  return bound_over_cuts(cluster, callers, batch);
}

}  // namespace

Seconds lower_bound(const Cluster& cluster, std::span<const Rank> members,
                    const Collective& collective) {
  std::vector<Rank> everyone;
  if (members.empty()) {
    everyone.resize(cluster.ranks());
    std::iota(everyone.begin(), everyone.end(), 0);
    members = everyone;
  }
  if (collective.op == Op::sendrecv || collective.op == Op::batch_sendrecv) {
    return bound_of_messages(cluster, members, collective);
  }
  return bound_over_cuts(cluster, members, collective);
}

}  // namespace plait
