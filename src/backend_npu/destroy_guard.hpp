// Another thread may destroy a communicator at any time. The vendor's operators delay that while
// they issue tasks, but its primitives do not, so Plait's operators use this guard.
#pragma once

#include <functional>
#include <mutex>

#include "backend_npu/status.hpp"

namespace plait::npu {

class DestroyGuard {
 public:
  using Hold = std::unique_lock<std::mutex>;

  /// Prevents destruction while the lock is held. Throws HcclError if the communicator has been
  /// destroyed. Unlock it before waiting for a peer, since destroying the communicator is how a
  /// program ends such a wait.
  [[nodiscard]] Hold hold() {
    Hold held(mutex_);
    if (destroyed_) throw HcclError(HCCL_E_PARA, "the communicator has been destroyed");
    return held;
  }

  /// Calls `destroy` and returns its result, or returns HCCL_E_AGAIN if the guard is held.
  HcclResult try_destroy(const std::function<HcclResult()>& destroy) {
    const Hold held(mutex_, std::try_to_lock);
    if (!held) return HCCL_E_AGAIN;
    const HcclResult result = destroy();
    destroyed_ |= result == HCCL_SUCCESS;
    return result;
  }

 private:
  std::mutex mutex_;
  bool destroyed_ = false;
};

}  // namespace plait::npu
