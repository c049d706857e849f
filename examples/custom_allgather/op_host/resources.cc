#include <hccl/hccl_comm.h>
#include <hccl/hccl_rank_graph.h>

#include "host.h"

namespace custom_allgather {
namespace {

// Operators share a peer's channel, and the first to acquire it sets this. HCCL's own take three.
constexpr uint32_t channel_notifies = 3;

int describe_channel(HcclComm comm, uint32_t rank, uint32_t peer, HcclChannelDesc& channel) {
  CommLink* links = nullptr;
  uint32_t count = 0;
  CUSTOM_TRY(HcclRankGraphGetLinks(comm, 0, rank, peer, &links, &count));
  for (const CommLink* link = links; link != links + count; ++link) {
    const CommProtocol protocol = link->linkAttr.linkProtocol;
    if (protocol != COMM_PROTOCOL_UB_CTP && protocol != COMM_PROTOCOL_HCCS &&
        protocol != COMM_PROTOCOL_SIO) {
      continue;
    }
    CUSTOM_TRY(HcclChannelDescInit(&channel, 1));
    channel.remoteRank = peer;
    channel.channelProtocol = protocol;
    channel.localEndpoint = link->srcEndpointDesc;
    channel.remoteEndpoint = link->dstEndpointDesc;
    channel.notifyNum = channel_notifies;
    return 0;
  }
  std::fprintf(stderr, "custom allgather: ranks %u and %u are not in one server\n", rank, peer);
  return HCCL_E_NOT_SUPPORT;
}

int acquire(HcclComm comm, Resources& own) {
  uint32_t ranks = 0;
  CUSTOM_TRY(HcclGetRankId(comm, &own.rank));
  CUSTOM_TRY(HcclGetRankSize(comm, &ranks));
  own.peer_count = ranks - 1;
  if (own.peer_count > most_peers) return HCCL_E_NOT_SUPPORT;

  void* buffer = nullptr;
  CUSTOM_TRY(HcclGetHcclBuffer(comm, &buffer, &own.buffer_size));
  own.buffer = static_cast<char*>(buffer);
  ThreadHandle threads[1 + most_peers];
  CUSTOM_TRY(HcclThreadAcquire(comm, COMM_ENGINE_AICPU_TS, ranks, ranks, threads));
  own.main = threads[0];
  if (own.peer_count == 0) return 0;

  HcclChannelDesc wanted[most_peers];
  ChannelHandle channels[most_peers];
  for (uint32_t index = 0; index < own.peer_count; ++index) {
    const uint32_t peer = index < own.rank ? index : index + 1;
    if (const int status = describe_channel(comm, own.rank, peer, wanted[index])) return status;
  }
  CUSTOM_TRY(HcclChannelAcquire(comm, COMM_ENGINE_AICPU_TS, wanted, own.peer_count, channels));
  for (uint32_t index = 0; index < own.peer_count; ++index) {
    uint64_t size = 0;
    CUSTOM_TRY(HcclChannelGetHcclBuffer(comm, channels[index], &buffer, &size));
    own.peers[index] = {wanted[index].remoteRank, threads[1 + index], channels[index],
                        static_cast<char*>(buffer)};
  }
  return 0;
}

}  // namespace

int context_of(HcclComm comm, Context& context) {
  void* memory = nullptr;
  uint64_t size = 0;
  if (HcclEngineCtxGet(comm, tag, COMM_ENGINE_CPU_TS, &memory, &size) == HCCL_SUCCESS) {
    context = *static_cast<const Context*>(memory);
    return 0;
  }
  if (load_kernel(context.kernel) != 0) return HCCL_E_OPEN_FILE_FAILURE;
  Resources own{};
  if (const int status = acquire(comm, own); status != 0) return status;
  context.main = own.main;
  CUSTOM_TRY(HcclEngineCtxCreate(comm, tag, COMM_ENGINE_AICPU_TS, sizeof own, &memory));
  CUSTOM_TRY(HcclEngineCtxCopy(comm, COMM_ENGINE_AICPU_TS, tag, &own, sizeof own, 0));
  context.on_device = static_cast<const Resources*>(memory);
  CUSTOM_TRY(HcclEngineCtxCreate(comm, tag, COMM_ENGINE_CPU_TS, sizeof context, &memory));
  *static_cast<Context*>(memory) = context;
  return 0;
}

}  // namespace custom_allgather
