#include "backend_npu/resources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "backend_npu/rank_graph.hpp"
#include "backend_npu/status.hpp"
#include "core/fabric/lane_scope.hpp"

namespace plait::npu {

namespace {

HcclChannelDesc channel_to(Rank peer, int notifies) {
  HcclChannelDesc wanted;
  check_hccl(HcclChannelDescInit(&wanted, 1), "HcclChannelDescInit");
  wanted.remoteRank = peer;
  wanted.notifyNum = notifies;
  return wanted;
}

HcclChannelDesc channel_with_endpoints(HcclComm comm, Rank rank, Rank peer, int notifies) {
  HcclChannelDesc wanted = channel_to(peer, notifies);
  const CommLink link = aicpu_link(comm, rank, peer);
  wanted.channelProtocol = link.linkAttr.linkProtocol;
  wanted.localEndpoint = link.srcEndpointDesc;
  wanted.remoteEndpoint = link.dstEndpointDesc;
  return wanted;
}

// The AICPU's end of a RoCE channel has room for 24 notifies, of which hcomm takes three. With
// several queue pairs, each needs its own copy of ours, and one more.
int most_aicpu_roce_notifies(int queue_pairs) {
  constexpr int room = 24 - 3;
  return std::max(queue_pairs == 1 ? room : room / queue_pairs - 1, LaneScope::channel_signals);
}

// Opens all channels in one call. The call blocks until the peers ask too, so opening them one by
// one could deadlock around a ring of ranks.
std::vector<ChannelHandle> acquire_channels(HcclComm comm, CommEngine engine,
                                            const std::vector<HcclChannelDesc>& wanted) {
  std::vector<ChannelHandle> handles(wanted.size());
  if (!wanted.empty()) {
    check_hccl(HcclChannelAcquire(comm, engine, wanted.data(), wanted.size(), handles.data()),
               "HcclChannelAcquire");
  }
  return handles;
}

}  // namespace

void open_ahead_of_vendor(HcclComm comm, Rank rank, int ranks, int notifies) {
  std::vector<HcclChannelDesc> wanted;
  for (Rank peer = 0; peer < ranks; ++peer) {
    if (peer != rank) wanted.push_back(channel_with_endpoints(comm, rank, peer, notifies));
  }
  acquire_channels(comm, COMM_ENGINE_AICPU_TS, wanted);
}

Resources::Resources(HcclComm comm, Rank rank, Cluster cluster, Engine engine, int channel_signals,
                     int queue_pairs)
    : comm_(comm),
      rank_(rank),
      cluster_(std::move(cluster)),
      engine_(traits_of(engine).issues_from_aicpu ? COMM_ENGINE_AICPU_TS : COMM_ENGINE_CPU_TS),
      channel_signals_(channel_signals),
      queue_pairs_(queue_pairs) {
  void* buffer = nullptr;
  check_hccl(HcclGetHcclBuffer(comm, &buffer, &scratch_bytes_), "HcclGetHcclBuffer");
  scratch_ = reinterpret_cast<std::uintptr_t>(buffer);
}

HcclChannelDesc Resources::describe_channel(Rank peer) const {
  if (traits_of(cluster_.product().chip).primitives.channels_need_endpoints) {
    return channel_with_endpoints(comm_, rank_, peer, channel_signals_);
  }
  const bool roce = cluster_.link(rank_, peer).kind == LinkKind::roce;
  const int most = roce && engine_ == COMM_ENGINE_AICPU_TS ? most_aicpu_roce_notifies(queue_pairs_)
                                                           : signals_per_channel;
  HcclChannelDesc wanted = channel_to(peer, std::min(channel_signals_, most));
  // Asked for HCCS, the vendor picks among HCCS, SIO and PCIe.
  wanted.channelProtocol = roce ? COMM_PROTOCOL_ROCE : COMM_PROTOCOL_HCCS;
  return wanted;
}

std::vector<program::ChannelEntry> Resources::channels(std::span<const Rank> peers) {
  std::vector<HcclChannelDesc> wanted;
  for (const Rank peer : peers) {
    if (!channels_.contains(peer)) wanted.push_back(describe_channel(peer));
  }
  const std::vector<ChannelHandle> handles = acquire_channels(comm_, engine_, wanted);
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    void* remote = nullptr;
    Bytes bytes = 0;
    check_hccl(HcclChannelGetHcclBuffer(comm_, handles[at], &remote, &bytes),
               "HcclChannelGetHcclBuffer");
    const auto peer = static_cast<Rank>(wanted[at].remoteRank);
    if (bytes != scratch_bytes_) {
      throw InputError(
          fmt::format("HCCL_BUFFSIZE must be equal on all ranks, but rank {} has a buffer of {} "
                      "bytes and rank {} of {}",
                      rank_, scratch_bytes_, peer, bytes));
    }
    channels_[peer] = {handles[at], wanted[at].notifyNum, bytes,
                       reinterpret_cast<std::uintptr_t>(remote)};
  }
  std::vector<program::ChannelEntry> found;
  found.reserve(peers.size());
  for (const Rank peer : peers) found.push_back(channels_.at(peer));
  return found;
}

std::vector<ThreadHandle> Resources::acquire_threads(std::size_t count,
                                                     std::uint32_t notifies) const {
  std::vector<ThreadHandle> handles(count);
  check_hccl(HcclThreadAcquire(comm_, engine_, count, notifies, handles.data()),
             "HcclThreadAcquire");
  return handles;
}

std::vector<program::ThreadEntry> Resources::threads(std::span<const std::uint32_t> notifies) {
  threads_.resize(std::max(threads_.size(), notifies.size()));
  for (std::size_t lane = 0; lane < notifies.size(); ++lane) {
    if (threads_[lane].notifies >= notifies[lane]) continue;
    if (lane == 0 && engine_ == COMM_ENGINE_CPU_TS) continue;
    // A thread with too few notifies cannot be given back, so ask for more than are needed now.
    const std::uint32_t room = std::bit_ceil(std::max(notifies[lane], 4U));
    // A pool always hands out its first threads, so a lane's own is the last of `lane + 1`.
    const bool pooled = traits_of(cluster_.product().chip).primitives.pools_threads;
    threads_[lane] = {acquire_threads(pooled ? lane + 1 : 1, room).back(), room};
  }
  std::vector<program::ThreadEntry> found(threads_.begin(),
                                          threads_.begin() + std::ssize(notifies));
  if (engine_ == COMM_ENGINE_CPU_TS) found.front().notifies = notifies.front();
  return found;
}

}  // namespace plait::npu
