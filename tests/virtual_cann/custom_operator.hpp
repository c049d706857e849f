// What a custom operator of two ranks acquires, for tests that issue primitives themselves.
#pragma once

#include <hccl/hccl_rank_graph.h>
#include <hcomm_primitives.h>

#include <array>

#include "virtual_cann/harness.hpp"

namespace plait::cann {

inline constexpr uint32_t wait_limit = 60;

/// With the protocol and the endpoints that the rank graph gives.
inline HcclChannelDesc channel_to_peer(const Member& member, uint32_t notifies) {
  HcclChannelDesc wanted;
  HcclChannelDescInit(&wanted, 1);
  wanted.remoteRank = 1 - member.rank;
  wanted.notifyNum = notifies;
  CommLink* links = nullptr;
  uint32_t count = 0;
  for (uint32_t layer = 0; count == 0 && layer < 3; ++layer) {
    EXPECT_OK(
        HcclRankGraphGetLinks(member.comm, layer, member.rank, wanted.remoteRank, &links, &count));
  }
  wanted.channelProtocol = links->linkAttr.linkProtocol;
  wanted.localEndpoint = links->srcEndpointDesc;
  wanted.remoteEndpoint = links->dstEndpointDesc;
  return wanted;
}

struct CustomOperator : Member {
  std::array<char, COMM_NAME_MAX_LENGTH> name{};
  /// The stream, and one more thread of the engine. Each has one notify.
  ThreadHandle main = 0;
  ThreadHandle helper = 0;
  ChannelHandle channel = 0;
  char* own = nullptr;
  char* remote = nullptr;
  uint64_t buffer_size = 0;

  CustomOperator(const Member& member, CommEngine engine, uint32_t channel_notifies = 3)
      : Member(member) {
    EXPECT_OK(HcclGetCommName(comm, name.data()));
    EXPECT_OK(HcclThreadAcquireWithStream(comm, COMM_ENGINE_CPU_TS, stream, 1, &main));
    EXPECT_OK(HcclThreadAcquire(comm, engine, 1, 1, &helper));
    const HcclChannelDesc wanted = channel_to_peer(member, channel_notifies);
    EXPECT_OK(HcclChannelAcquire(comm, engine, &wanted, 1, &channel));
    EXPECT_OK(HcclGetHcclBuffer(comm, reinterpret_cast<void**>(&own), &buffer_size));
    EXPECT_OK(
        HcclChannelGetHcclBuffer(comm, channel, reinterpret_cast<void**>(&remote), &buffer_size));
  }

  void record(ThreadHandle thread, uint32_t notify) const {
    EXPECT_OK(HcommChannelNotifyRecordOnThread(thread, channel, notify));
  }
  void wait(ThreadHandle thread, uint32_t notify) const {
    EXPECT_OK(HcommChannelNotifyWaitOnThread(thread, channel, notify, wait_limit));
  }
  void meet(ThreadHandle thread, uint32_t notify) const {
    record(thread, notify);
    wait(thread, notify);
  }
};

}  // namespace plait::cann
