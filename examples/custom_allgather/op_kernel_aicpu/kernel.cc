// Every rank shows a piece of its input in its HCCL buffer, and reads the pieces of all its peers
// at once, each on a thread of its own. The kernel only enqueues these tasks.
#include <algorithm>

#include "common.h"

namespace custom_allgather {
namespace {

constexpr uint32_t ready = 0;  // My buffer holds the piece.
constexpr uint32_t done = 1;   // I have read yours.

int read_piece(const Peer& peer, char* to, uint64_t length) {
  CUSTOM_TRY(HcommChannelNotifyRecordOnThread(peer.thread, peer.channel, ready));
  CUSTOM_TRY(HcommChannelNotifyWaitOnThread(peer.thread, peer.channel, ready, timeout_seconds));
  CUSTOM_TRY(HcommReadOnThread(peer.thread, peer.channel, to, peer.buffer, length));
  CUSTOM_TRY(HcommChannelNotifyRecordOnThread(peer.thread, peer.channel, done));
  CUSTOM_TRY(HcommChannelNotifyWaitOnThread(peer.thread, peer.channel, done, timeout_seconds));
  return 0;
}

int gather_piece(const Arguments& call, uint64_t offset, uint64_t length) {
  const Resources& own = *call.resources;
  const auto place_of = [&](uint32_t rank) { return call.output + rank * call.share + offset; };

  CUSTOM_TRY(HcommLocalCopyOnThread(own.main, own.buffer, call.input + offset, length));
  for (uint32_t index = 0; index < own.peer_count; ++index) {
    const Peer& peer = own.peers[index];
    CUSTOM_TRY(HcommThreadNotifyRecordOnThread(own.main, peer.thread, start_notify));
    CUSTOM_TRY(HcommThreadNotifyWaitOnThread(peer.thread, start_notify, timeout_seconds));
    CUSTOM_TRY(read_piece(peer, place_of(peer.rank), length));
    CUSTOM_TRY(HcommThreadNotifyRecordOnThread(peer.thread, own.main, 1 + index));
  }
  CUSTOM_TRY(HcommLocalCopyOnThread(own.main, place_of(own.rank), own.buffer, length));
  for (uint32_t index = 0; index < own.peer_count; ++index) {
    CUSTOM_TRY(HcommThreadNotifyWaitOnThread(own.main, 1 + index, timeout_seconds));
  }
  return 0;
}

int gather(const Arguments& call) {
  const Resources& own = *call.resources;
  // The 950 moves at most 256 MiB in one task.
  const uint64_t most = std::min<uint64_t>(own.buffer_size, 256 << 20);
  CUSTOM_TRY(HcommThreadNotifyWaitOnThread(own.main, start_notify, timeout_seconds));
  for (uint64_t offset = 0; offset < call.share; offset += most) {
    CUSTOM_TRY(gather_piece(call, offset, std::min(most, call.share - offset)));
  }
  CUSTOM_TRY(HcommThreadNotifyRecordOnThread(own.main, call.stream, start_notify));
  return 0;
}

}  // namespace

extern "C" unsigned int CustomAllGatherKernel(const Arguments* call) {
  CUSTOM_TRY(HcommAcquireComm(call->communicator));
  CUSTOM_TRY(HcommBatchModeStart(tag));
  const int outcome = gather(*call);
  CUSTOM_TRY(HcommBatchModeEnd(tag));
  CUSTOM_TRY(HcommReleaseComm(call->communicator));
  return outcome;
}

}  // namespace custom_allgather
