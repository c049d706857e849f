#include "backend_npu/channel_agreement.hpp"

#include <set>

#include "core/algorithms/support.hpp"
#include "core/base/log.hpp"
#include "core/fabric/call.hpp"
#include "plait/error.hpp"

namespace plait::npu {
namespace {

constexpr int most_peers_at_once = 128;
// A device's communicators share its notifies, so none takes more than this part in advance.
constexpr int share_of_notifies = 32;

/// A call of the same kind in which no block is empty, so that no peer is skipped.
Call with_full_blocks(const Call& call, int ranks, Rank rank) {
  constexpr Count elements_per_block = 1024;
  Op op = call.op;
  if (op == Op::allgatherv) op = Op::allgather;
  if (op == Op::reduce_scatterv) op = Op::reduce_scatter;
  if (is_alltoall(op)) op = Op::alltoall;
  const bool counts_a_block = has_shares(op) || op == Op::alltoall;
  const Count count = op == Op::barrier ? 0 : elements_per_block * (counts_a_block ? 1 : ranks);
  return Calls({op, count, call.type, call.reduction, has_root(op) ? call.root : 0}, ranks)(rank);
}

}  // namespace

void ChannelAgreement::open_all_if_few(const Team& team, aclrtStream stream) {
  const int peers = team.size() - 1;
  if (peers > most_peers_at_once ||
      peers * resources_.channel_signals() > team.limits().signals / share_of_notifies) {
    return;
  }
  std::vector<Rank> others;
  for (Rank peer = 0; peer < team.size(); ++peer) {
    if (peer != rank_) others.push_back(peer);
  }
  failure_of_all_ = open(others, stream);
  has_tried_all_ = true;
}

std::optional<std::string> ChannelAgreement::open_for(const Algorithm& algorithm, const Team& team,
                                                      const Call& call, aclrtStream stream) {
  if (has_tried_all_ || team.size() == 1) return failure_of_all_;
  const std::tuple key(algorithm.name, call.op, has_root(call.op) ? call.root : 0);
  if (const auto known = failures_.find(key); known != failures_.end()) return known->second;

  std::set<Rank> peers;
  for (const Call& sample : {call, with_full_blocks(call, team.size(), rank_)}) {
    if (algorithm.obstacle(team, sample)) continue;
    record(algorithm, team, rank_, sample).for_each_task([&](const Task& task) {
      if (task.peer != no_peer) peers.insert(task.peer);
    });
  }
  return failures_[key] = open({peers.begin(), peers.end()}, stream);
}

std::optional<std::string> ChannelAgreement::open(const std::vector<Rank>& peers,
                                                  aclrtStream stream) {
  std::string own_failure;
  try {
    resources_.channels(peers);
  } catch (const Error& error) {
    own_failure = error.what();
  }
  const std::optional<std::string> failure = exchange_(own_failure, stream);
  if (!failure) return std::nullopt;
  log::warn("rank {} forwards calls to the vendor, as all ranks do: a channel does not open on {}",
            rank_, *failure);
  return "a channel does not open on " + *failure;
}

}  // namespace plait::npu
