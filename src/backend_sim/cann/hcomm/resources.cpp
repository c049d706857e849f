// What a communicator lends to operators: its buffer, threads and channels.
#include <hccl/hccl_res_expt.h>

#include <algorithm>
#include <set>
#include <span>

#include "backend_sim/cann/hcomm/comm.hpp"
#include "core/base/arithmetic.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

// No process can map these addresses, so a program that dereferences one faults.
constexpr std::uintptr_t first_remote_address = std::uintptr_t{1} << 55;

Side side_of(const Runtime& runtime, CommEngine engine) {
  if (runtime.chip() == Chip::ascend910) {
    refuse(Status::unsupported, "the Ascend 910 has no interface for custom operators");
  }
  if (engine == COMM_ENGINE_CPU_TS) return Side::host;
  if (engine == COMM_ENGINE_AICPU || engine == COMM_ENGINE_AICPU_TS) return Side::aicpu;
  refuse(Status::unsupported, "engine {} is not simulated: use CPU_TS or AICPU_TS",
         static_cast<int>(engine));
}

ThreadHandle add_thread(Runtime& runtime, Comm& comm, const CommThread& thread) {
  comm.threads.push_back(std::make_shared<CommThread>(thread));
  return Handles<CommThread>::number_of(communication(runtime).threads.add(comm.threads.back()));
}

void grow_notifies(Runtime& runtime, CommThread& thread, uint32_t notifies) {
  if (notifies >= ids_per_block)
    refuse(Status::bad_argument, "a thread has fewer than {} notifies", ids_per_block);
  if (notifies <= thread.notifies) return;
  runtime.ask(thread.comm->device,
              ReserveNotifies{thread.comm->id, static_cast<int>(notifies - thread.notifies)});
  thread.notifies = notifies;
}

// A2 and A3 make new threads on every call. The 950 hands out the first of a pool.
void acquire_threads(Runtime& runtime, Comm& comm, Side side, uint32_t notifies,
                     std::span<ThreadHandle> handles) {
  std::size_t found = 0;
  for (const auto& thread : comm.threads) {
    if (runtime.chip() != Chip::ascend950 || found == handles.size()) break;
    if (thread->side == side && !thread->stream && thread->original == nullptr) {
      handles[found++] = Handles<CommThread>::number_of(thread.get());
    }
  }
  for (ThreadHandle& handle : handles.subspan(found)) {
    handle =
        add_thread(runtime, comm,
                   {&comm, side, runtime.ask(comm.device, AddQueue{comm.id}), runtime.new_ids()});
  }
  for (const ThreadHandle handle : handles) {
    grow_notifies(runtime, *communication(runtime).threads.at(handle), notifies);
  }
}

bool speaks(Chip chip, LinkKind kind, CommProtocol protocol) {
  if (kind == LinkKind::roce || chip == Chip::ascend950) return protocol == protocol_of(kind);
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
  if (!speaks(runtime.chip(), link.kind, wanted.channelProtocol)) {
    refuse(Status::bad_argument, "ranks {} and {} are joined by {}, which protocol {} is not",
           comm.rank, peer, name(link.kind), static_cast<int>(wanted.channelProtocol));
  }
  if (runtime.chip() == Chip::ascend950 &&
      (std::cmp_not_equal(wanted.localEndpoint.commAddr.id, comm.device->rank) ||
       std::cmp_not_equal(wanted.remoteEndpoint.commAddr.id, far_device))) {
    refuse(Status::bad_argument,
           "on the 950, a descriptor needs the endpoints of HcclRankGraphGetLinks");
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
    request.channels.push_back({peer, wanted.channelProtocol, static_cast<int>(wanted.notifyNum)});
    links.push_back(link);
  }
  if (links.empty()) return;

  const std::vector<ChannelEnd> ends = runtime.await(comm.device, request);
  if (comm.destroyed) refuse(Status::unavailable, "the communicator was destroyed meanwhile");
  Communication& state = communication(runtime);
  for (std::size_t at = 0; at < ends.size(); ++at) {
    const auto [peer, protocol, notifies] = request.channels[at];
    auto channel = std::make_shared<Channel>(
        Channel{&comm, side, peer, links[at], static_cast<uint32_t>(notifies), ends[at],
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

HcclResult HcclThreadAcquire(HcclComm comm, CommEngine engine, uint32_t threadNum,
                             uint32_t notifyNumPerThread, ThreadHandle* threads) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Comm> owner = comm_of(runtime, comm);
    required(threads, "threads");
    if (threadNum == 0) refuse(Status::bad_argument, "no threads are asked for");
    acquire_threads(runtime, *owner, side_of(runtime, engine), notifyNumPerThread,
                    {threads, threadNum});
  });
}

HcclResult HcclThreadAcquireWithStream(HcclComm comm, CommEngine engine, aclrtStream stream,
                                       uint32_t notifyNum, ThreadHandle* thread) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    Comm& owner = *comm_of(runtime, comm);
    const std::shared_ptr<Stream> wrapped = runtime.streams.at(stream);
    required(thread, "thread");
    if (side_of(runtime, engine) != Side::host || wrapped->device != owner.device) {
      refuse(Status::bad_argument,
             "only CPU_TS wraps a stream, and only one of the communicator's device");
    }
    const auto known = std::ranges::find(owner.threads, wrapped, &CommThread::stream);
    *thread = known != owner.threads.end()
                  ? Handles<CommThread>::number_of(known->get())
                  : add_thread(runtime, owner,
                               {&owner, Side::host, wrapped->queue, runtime.new_ids(), 0, wrapped});
    grow_notifies(runtime, *communication(runtime).threads.at(*thread), notifyNum);
  });
}

HcclResult HcclThreadExportToCommEngine(HcclComm comm, uint32_t threadNum,
                                        const ThreadHandle* threads, CommEngine dstCommEngine,
                                        ThreadHandle* exportedThreads) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    constexpr uint32_t most_at_once = 40;
    Comm& owner = *comm_of(runtime, comm);
    required(threads, "threads");
    required(exportedThreads, "exportedThreads");
    if (threadNum == 0 || threadNum > most_at_once) {
      refuse(Status::bad_argument, "1 to {} threads are exported at a time", most_at_once);
    }
    const Side side = side_of(runtime, dstCommEngine);
    for (uint32_t at = 0; at < threadNum; ++at) {
      CommThread& thread = *communication(runtime).threads.at(threads[at]);
      if (thread.comm != &owner || thread.side == side || thread.original != nullptr) {
        refuse(Status::bad_argument, "a thread is not the communicator's own, on the other engine");
      }
      if (thread.exported == 0) {
        thread.exported =
            add_thread(runtime, owner, {.comm = &owner, .side = side, .original = &thread});
      }
      exportedThreads[at] = thread.exported;
    }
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
    if (side == Side::host && runtime.chip() == Chip::ascend950) {
      refuse(Status::unsupported, "on the 950, only the AICPU has channels");
    }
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
          Handles<Channel>::number_of(owner->channels.at({side, wanted.remoteRank}).get());
    }
  });
}

HcclResult HcclChannelGetHcclBuffer(HcclComm comm, ChannelHandle channel, void** buffer,
                                    uint64_t* size) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const Channel& to_peer = *communication(runtime).channels.at(channel);
    if (to_peer.comm != comm_of(runtime, comm).get()) {
      refuse(Status::bad_argument, "the channel is another communicator's");
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it only names the peer's memory.
    required(buffer, "buffer") = reinterpret_cast<void*>(to_peer.remote_base);
    required(size, "size") = to_peer.end.peer_buffer_size;
  });
}
