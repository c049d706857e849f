// The ranks of a program: threads of this process, or processes that it or a launcher starts.
#pragma once

#include <functional>
#include <vector>

#include "backend_npu/bench/cann.hpp"
#include "plait/types.hpp"

namespace plait::bench {

struct Member {
  Rank rank = 0;
  int ranks = 1;
  HcclComm comm = nullptr;
  aclrtStream stream = nullptr;

  void synchronise() const { PLAIT_CANN(aclrtSynchronizeStream, stream); }
  /// A collective: the largest of the ranks' values.
  float largest(float value) const { return largest(std::vector{value}).front(); }
  /// The same for each element.
  std::vector<float> largest(std::vector<float> values) const;
  /// Seconds for each of that many calls, issued back to back between two events, as hccl_test
  /// does.
  Seconds time(int iterations, const std::function<void()>& enqueue) const;
};

/// Runs `body` for each rank that this process holds. With RANK_TABLE_FILE and RANK_ID set, that is
/// one; otherwise there is a thread on each of the first `devices` devices, or on all if it is 0.
/// Rethrows the first exception once all have ended. Given the `arguments` of `main`, it runs the
/// program once for each of those devices, in place of the threads.
void run_members(int devices, const std::function<void(const Member&)>& body,
                 const HcclCommConfig* config = nullptr, char** arguments = nullptr);

}  // namespace plait::bench
