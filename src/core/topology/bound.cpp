// Most bounds here are cuts: some bytes must leave or enter a part of the group, and its wires to
// the rest carry only so much. Wires are equally fast both ways, so one capacity serves for both.
// The other bound is that every byte which moves must pass through the memories at both ends.
#include "core/topology/bound.hpp"

#include <algorithm>
#include <functional>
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

/// For each part, the elements that it sends to the others and those that it receives from them, as
/// `combine` makes one number of the two.
template <class Combine>
std::vector<double> exchanged(const Collective& collective, const Partition& partition,
                              Combine combine) {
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
  std::ranges::transform(sent, received, sent.begin(), combine);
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
    case Op::batch_sendrecv: return exchanged(collective, partition, std::ranges::max);
    case Op::sendrecv:
    case Op::barrier: std::ranges::fill(load, 0); break;
  }
  return load;
}

/// The elements that pass through the busiest member's memory, given the partition into NPUs. An
/// element that moves is read at one end and written at the other, and one that is reduced takes a
/// third pass, to read what it is added to. Staging is not counted, since a schedule may avoid it.
double memory_traffic(const Collective& collective, const Partition& npus) {
  constexpr double to_move = 2;
  constexpr double to_reduce = 3;
  const auto size = static_cast<double>(npus.part_of.size());
  const auto count = static_cast<double>(collective.count);
  // Where ranks can pass data on, they may share the work in any way, so the mean is the bound.
  // Each element must reach, or be reduced from, all ranks but one.
  const double per_rank = (size - 1) / size;
  switch (collective.op) {
    case Op::allreduce: return (to_reduce + to_move) * per_rank * count;
    case Op::broadcast: return to_move * per_rank * count;
    case Op::reduce: return to_reduce * per_rank * count;
    case Op::allgather:
    case Op::allgatherv: return to_move * per_rank * sum_of(shares_of(collective, npus));
    case Op::reduce_scatter:
    case Op::reduce_scatterv: return to_reduce * per_rank * sum_of(shares_of(collective, npus));
    case Op::scatter: return (size - 1) * count;
    case Op::alltoall: return to_move * (size - 1) * count;
    case Op::alltoallv:
    case Op::alltoallvc:
    case Op::batch_sendrecv: return std::ranges::max(exchanged(collective, npus, std::plus()));
    case Op::sendrecv:
    case Op::barrier: break;
  }
  return 0;
}

/// A part that is cut off takes for ever, unless nothing has to cross.
double time_for(double load, BytesPerSecond capacity) {
  if (load == 0) return 0;
  return capacity > 0 ? load / capacity : never;
}

Seconds bound_among(const Cluster& cluster, std::span<const Rank> members,
                    const Collective& collective) {
  const std::vector<Partition> partitions = partitions_of(cluster, members);
  if (partitions.empty()) return 0;
  double worst = memory_traffic(collective, partitions.front()) / cluster.product().device.hbm;
  for (const Partition& partition : partitions) {
    const std::vector<double> load = crossing(collective, partition);
    for (std::size_t part = 0; part < load.size(); ++part) {
      worst = std::max(worst, time_for(load[part], partition.capacity[part]));
    }
    // Each of K parts needs a result that depends on all the others. As in the gossip problem, that
    // takes 2(K-1) messages between parts for every element, and the parts can at best send them at
    // their total capacity.
    if (collective.op == Op::allreduce) {
      worst = std::max(worst, time_for(2 * (sum_of(load) - load[0]), sum_of(partition.capacity)));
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
  return bound_among(cluster, callers, batch);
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
  return bound_among(cluster, members, collective);
}

}  // namespace plait
