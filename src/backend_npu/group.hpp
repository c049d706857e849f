// The calls that a thread makes between our HcclGroupStart and HcclGroupEnd. A communicator's first
// collective waits for its peers, so one thread that drives several devices needs them put off.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "backend_npu/settings.hpp"
#include "cann_abi/announce.h"

namespace plait::npu {

class CallGroup {
 public:
  /// The calling thread's, or null outside one.
  static CallGroup* current();
  static void start();
  /// Submits the deferred calls, after the vendor's own HcclGroupEnd has returned `so_far`. Returns
  /// the first failure.
  static HcclResult end(HcclResult so_far);

  /// Keeps a copy of the call and of its arrays.
  void defer(const PlaitCall& call);
  /// Registers a new communicator at the group's end, since the vendor writes `*comm` only then.
  void defer_adoption(const HcclComm* comm, Overrides overrides);

  struct Deferred {
    PlaitCall call;
    aclrtContext context = nullptr;
    std::deque<std::vector<std::uint64_t>> arrays;
    std::vector<HcclSendRecvItem> items;
  };

 private:
  int depth_ = 0;
  std::deque<Deferred> calls_;
  std::vector<std::pair<const HcclComm*, Overrides>> adoptions_;
};

}  // namespace plait::npu
