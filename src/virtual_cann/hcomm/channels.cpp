// The HCCL buffer, and the channels over which operators reach those of their peers.
#include <algorithm>
#include <mutex>
#include <set>
#include <span>

#include "core/base/arithmetic.hpp"
#include "core/base/log.hpp"
#include "virtual_cann/hcomm/comm.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

// No process can map these addresses, so a program that dereferences one faults.
constexpr std::uintptr_t first_remote_address = std::uintptr_t{1} << 55;

/// The notifies of a channel that the vendor's own operators have opened.
constexpr int vendors_notifies = 3;

// The AICPU's end of a RoCE channel has room for 24 notifies. Three are built in, and with several
// queue pairs each has its own set, and one more.
int most_notifies(const Runtime& runtime, Side side, const Link& link) {
  if (side == Side::host || link.kind != LinkKind::roce ||
      !runtime.traits().primitives.aicpu_uses_roce) {
    return signals_per_channel;
  }
  constexpr int room = 24 - 3;
  return queue_pairs() == 1 ? room : room / queue_pairs() - 1;
}

// hcomm's code takes these, but its documents do not list them.
void warn_if_undocumented(const ChipTraits& chip, Side side) {
  const ChipTraits::Primitives& rules = chip.primitives;
  if (side == Side::host ? rules.documents_host_channels : rules.documents_aicpu_channels) return;
  static std::once_flag once;
  std::call_once(once, [&] {
    log::warn("the vendor's documents offer no {} channels on {}, so they may not work on NPUs",
              side == Side::host ? "host" : "AICPU", chip.names.brief);
  });
}

bool accepts_protocol(const ChipTraits& chip, LinkKind kind, CommProtocol protocol) {
  if (kind == LinkKind::roce || chip.primitives.channels_need_endpoints)
    return protocol == protocol_of(kind);
  return protocol == COMM_PROTOCOL_HCCS || protocol == COMM_PROTOCOL_HCCS_ONLY ||
         (protocol == COMM_PROTOCOL_SIO && kind == LinkKind::sio);
}

Link check_descriptor(Runtime& runtime, Comm& comm, const HcclChannelDesc& wanted) {
  if (wanted.header.magicWord != HCCL_CHANNEL_MAGIC_WORD) {
    refuse(Status::bad_argument, "a descriptor does not stem from HcclChannelDescInit");
  }
  const auto peer = static_cast<Rank>(wanted.remoteRank);
  if (peer < 0 || peer >= comm.size || peer == comm.rank) {
    refuse(Status::bad_argument, "rank {} of {} can have no channel to rank {}", comm.rank,
           comm.size, peer);
  }
  if (wanted.notifyNum > signals_per_channel) {
    refuse(Status::bad_argument, "a channel has at most {} notifies, not {}", signals_per_channel,
           wanted.notifyNum);
  }
  const Rank far_device = places_of(runtime, comm)[peer].device;
  const Link link = runtime.ask(nullptr, QueryLink{comm.device->rank, far_device});
  // The simulator keeps its links if the variable was set too late, and has warned of that. They
  // can do all that RoCE can, so the channel opens as it would on NPUs.
  const bool stands_in_for_roce = wanted.channelProtocol == COMM_PROTOCOL_ROCE && asks_for_roce();
  if (!stands_in_for_roce &&
      !accepts_protocol(runtime.traits(), link.kind, wanted.channelProtocol)) {
    refuse(Status::bad_argument, "ranks {} and {} are joined by {}, which protocol {} is not",
           comm.rank, peer, name(link.kind), static_cast<int>(wanted.channelProtocol));
  }
  if (runtime.traits().primitives.channels_need_endpoints &&
      (std::cmp_not_equal(wanted.localEndpoint.commAddr.id, comm.device->rank) ||
       std::cmp_not_equal(wanted.remoteEndpoint.commAddr.id, far_device))) {
    refuse(Status::bad_argument, "on {}, a descriptor needs the endpoints of HcclRankGraphGetLinks",
           runtime.traits().names.brief);
  }
  return link;
}

void connect_channels(Runtime& runtime, Comm& comm, Side side,
                      std::span<const HcclChannelDesc> descriptors) {
  Connect request{comm.id, side == Side::host ? Engine::host_ts : Engine::aicpu};
  std::vector<Link> links;
  std::set<uint32_t> peers;
  for (const HcclChannelDesc& wanted : descriptors) {
    const Link link = check_descriptor(runtime, comm, wanted);
    const auto peer = static_cast<Rank>(wanted.remoteRank);
    if (!peers.insert(peer).second) refuse(Status::bad_argument, "rank {} is listed twice", peer);
    if (comm.channels.contains({side, peer})) continue;
    const int notifies =
        comm.vendor_peers.contains(peer) ? vendors_notifies : static_cast<int>(wanted.notifyNum);
    if (const int most = most_notifies(runtime, side, link); notifies > most) {
      refuse(Status::internal, "an AICPU channel over RoCE has at most {} notifies here, not {}",
             std::max(most, 0), notifies);
    }
    request.channels.push_back({peer, wanted.channelProtocol, notifies});
    links.push_back(link);
  }
  if (links.empty()) return;

  const std::vector<ChannelEnd> ends = runtime.await(comm.device, request);
  if (comm.destroyed) refuse(Status::unavailable, "the communicator was destroyed meanwhile");
  Communication& state = communication(runtime);
  for (std::size_t at = 0; at < ends.size(); ++at) {
    const auto [peer, protocol, notifies] = request.channels[at];
    auto channel = std::make_shared<CommChannel>(
        CommChannel{&comm, side, peer, links[at], static_cast<uint32_t>(notifies), ends[at],
                    first_remote_address + state.remote_addresses_used});
    state.remote_addresses_used += round_up(2 * ends[at].peer_buffer_size, GiB);
    state.channels.add(channel);
    comm.channels[{side, peer}] = std::move(channel);
  }
}

}  // namespace

HcclResult HcclGetHcclBuffer(HcclComm comm, void** buffer, uint64_t* size) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Comm> owner = comm_of(runtime, comm);
    required(buffer, "buffer") = owner->buffer;
    required(size, "size") = owner->settings.buffer_size;
  });
}

HcclResult HcclChannelAcquire(HcclComm comm, CommEngine engine, const HcclChannelDesc* channelDescs,
                              uint32_t channelNum, ChannelHandle* channels) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Comm> owner = comm_of(runtime, comm);
    const std::span descriptors(&required(channelDescs, "channelDescs"), channelNum);
    required(channels, "channels");
    const Side side = side_of(runtime, engine);
    if (channelNum == 0) refuse(Status::bad_argument, "no channels are asked for");
    if (side == Side::host && !runtime.traits().primitives.host_moves_data) {
      refuse(Status::unsupported, "on {}, only the AICPU has channels",
             runtime.traits().names.brief);
    }
    warn_if_undocumented(runtime.traits(), side);
    if (std::exchange(owner->connecting, true)) {
      refuse(Status::internal, "another thread is acquiring channels of '{}'", owner->name);
    }
    try {
      connect_channels(runtime, *owner, side, descriptors);
    } catch (const Refusal&) {
      owner->connecting = false;
      throw;
    }
    owner->connecting = false;
    for (const HcclChannelDesc& wanted : descriptors) {
      *channels++ =
          Handles<CommChannel>::number_of(owner->channels.at({side, wanted.remoteRank}).get());
    }
  });
}

HcclResult HcclChannelGetHcclBuffer(HcclComm comm, ChannelHandle channel, void** buffer,
                                    uint64_t* size) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const CommChannel& to_peer = *communication(runtime).channels.at(channel);
    if (to_peer.comm != comm_of(runtime, comm).get()) {
      refuse(Status::bad_argument, "the channel is another communicator's");
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it only names the peer's memory.
    required(buffer, "buffer") = reinterpret_cast<void*>(to_peer.remote_base);
    required(size, "size") = to_peer.end.peer_buffer_size;
  });
}
