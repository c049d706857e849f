// Another thread may destroy a communicator at any time. The vendor's operators hold that off while
// they issue tasks, but its primitives do not, so we must.
#pragma once

#include <functional>
#include <mutex>

#include "backend_npu/status.hpp"

namespace plait::npu {

class DestroyGuard {
 public:
  using Hold = std::unique_lock<std::mutex>;

  /// Throws Failure if the communicator has been destroyed. Let go before waiting for a peer, since
  /// destroying the communicator is how a program ends such a wait.
  [[nodiscard]] Hold hold() {
    Hold held(mutex_);
    if (cut_) throw Failure(HCCL_E_PARA, "the communicator has been destroyed");
    return held;
  }

  /// Returns what `destroy` does, or HCCL_E_AGAIN while somebody holds on.
  HcclResult cut(const std::function<HcclResult()>& destroy) {
    const Hold held(mutex_, std::try_to_lock);
    if (!held) return HCCL_E_AGAIN;
    const HcclResult result = destroy();
    cut_ |= result == HCCL_SUCCESS;
    return result;
  }

 private:
  std::mutex mutex_;
  bool cut_ = false;
};

}  // namespace plait::npu
