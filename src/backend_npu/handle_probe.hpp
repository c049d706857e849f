// Tells whether a handle still stands for the same communicator, without writing to a log.
//
// The marker in registry.cpp tells that too, but on A2 and A3 each look at it adds a line to the
// vendor's run log, which no log level turns off. The probe instead has the communicator wrap a
// private stream as a thread: a new communicator at the same address will not know that stream.
#pragma once

#include <hccl/hccl_res.h>

#include <atomic>

#include "backend_npu/owned.hpp"

namespace plait::npu {

class HandleProbe {
 public:
  /// Has the communicator wrap a stream that nobody else knows. Leaves the probe unset if that
  /// fails.
  void set(HcclComm comm) {
    aclrtStream stream = nullptr;
    if (aclrtCreateStream(&stream) != ACL_SUCCESS) return;
    stream_.reset(stream);
    ThreadHandle made = 0;
    if (HcclThreadAcquireWithStream(comm, COMM_ENGINE_CPU_TS, stream, 0, &made) == HCCL_SUCCESS &&
        look_up(comm) == made) {
      thread_ = made;
    }
  }

  /// False if it is unset, or if the handle is another communicator's now.
  bool confirms(HcclComm comm) const { return thread_ != 0 && look_up(comm) == thread_; }

 private:
  // The AICPU cannot wrap a stream, so this finds the thread that is there and never makes one.
  ThreadHandle look_up(HcclComm comm) const {
    ThreadHandle found = 0;
    const HcclResult result =
        HcclThreadAcquireWithStream(comm, COMM_ENGINE_AICPU_TS, stream_.get(), 0, &found);
    return result == HCCL_SUCCESS ? found : 0;
  }

  Owned stream_{nullptr, aclrtDestroyStream};
  std::atomic<ThreadHandle> thread_ = 0;
};

}  // namespace plait::npu
