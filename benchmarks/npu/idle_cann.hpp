// A libhcomm.so whose primitives only count. What is left of a call's time is libhccl.so's own.
#pragma once

#include <cstdint>

/// A communicator of this CANN is a pointer to one of these. The caller is rank 0 of A2 servers.
struct IdleCommunicator {
  std::uint32_t ranks = 8;
  void* context = nullptr;
};

extern "C" std::uint64_t idle_tasks_issued();
