// A process for each NPU of one server, without a launcher or a rank table. Rank 0 starts this
// program again for each other rank, and hands it the root info on its standard input.
#pragma once

#include <hccl/hccl.h>
#include <sys/types.h>

#include <vector>

namespace plait::bench {

/// What a process needs to join the communicator.
struct RankAssignment {
  int rank = 0;
  int ranks = 1;
  HcclRootInfo root{};
};

/// Whether RankProcesses started this process.
bool is_started_rank();
/// Call it once, in such a process. From then on the process ends when rank 0 does.
RankAssignment read_assignment();

/// The processes of ranks 1 and above.
class RankProcesses {
 public:
  /// `arguments` are those of `main`.
  RankProcesses(char** arguments, int ranks, const HcclRootInfo& root);

  /// Waits for them all, or throws Error as soon as one fails.
  void wait();

 private:
  std::vector<pid_t> processes_;
};

}  // namespace plait::bench
