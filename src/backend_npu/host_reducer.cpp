#include "backend_npu/host_reducer.hpp"

#include <hccl/hcomm_primitives.h>

#include <algorithm>
#include <bit>

#include "core/base/arithmetic.hpp"
#include "core/base/scalar_reduce.hpp"

namespace plait::npu {
namespace {

constexpr Bytes piece_bytes = 2 * MiB;

}  // namespace

bool device_reduces(DataType type, ReduceOp reduction) {
  return Link{.in_flight = InFlight::basic}.reduces(type, reduction);
}

HostReducer::HostReducer(HcclComm comm)
    : staging_(pinned_memory(2 * piece_bytes)), stream_(make_stream()) {
  check_hccl(HcclThreadAcquireWithStream(comm, COMM_ENGINE_CPU_TS, stream_.get(), 1, &thread_),
             "HcclThreadAcquireWithStream");
}

void HostReducer::enqueue(ThreadHandle lane, const Work& work, std::uint32_t timeout) {
  const auto hand_over = [timeout](ThreadHandle from, ThreadHandle to) {
    check_hccl(HcommThreadNotifyRecordOnThread(from, to, 0), "HcommThreadNotifyRecordOnThread");
    check_hccl(HcommThreadNotifyWaitOnThread(to, 0, timeout), "HcommThreadNotifyWaitOnThread");
  };
  hand_over(lane, thread_);
  for (Bytes done = 0; done < work.bytes; done += piece_bytes) {
    enqueue_piece({work.type, work.reduction, static_cast<char*>(work.to) + done,
                   static_cast<const char*>(work.from) + done,
                   std::min(piece_bytes, work.bytes - done)});
  }
  hand_over(thread_, lane);
}

void HostReducer::enqueue_piece(const Work& piece) {
  auto* const staging = static_cast<std::byte*>(staging_.get());
  const auto copy = [&](void* to, const void* from, aclrtMemcpyKind kind) {
    check_acl(aclrtMemcpyAsync(to, piece.bytes, from, piece.bytes, kind, stream_.get()),
              "aclrtMemcpyAsync");
  };
  // A Job must outlive its host function, so none is ever freed. Rounding the size up to a power of
  // two keeps them few, and only reduces some unused staging memory.
  const Bytes bytes = std::bit_ceil(piece.bytes);
  Job& job = jobs_
                 .try_emplace({piece.type, piece.reduction, bytes},
                              Job{piece.type, piece.reduction, bytes, staging})
                 .first->second;
  const auto run = [](void* argument) {
    const Job& it = *static_cast<const Job*>(argument);
    scalar_reduce(it.type, it.reduction, it.staging, it.staging + piece_bytes, it.bytes);
  };
  copy(staging, piece.to, ACL_MEMCPY_DEVICE_TO_HOST);
  copy(staging + piece_bytes, piece.from, ACL_MEMCPY_DEVICE_TO_HOST);
  check_acl(aclrtLaunchHostFunc(stream_.get(), run, &job), "aclrtLaunchHostFunc");
  copy(piece.to, staging, ACL_MEMCPY_HOST_TO_DEVICE);
}

}  // namespace plait::npu
