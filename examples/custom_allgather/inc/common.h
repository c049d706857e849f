// What the host hands to the kernel. It is plain data, since the two run on different processors.
#pragma once

#include <hccl/hccl_types.h>
#include <hccl/hcomm_primitives.h>

#include <cstdint>
#include <cstdio>

// Reports a call that fails, and returns its status.
#define CUSTOM_TRY(call)                                                     \
  do {                                                                       \
    if (const int status = (call); status != 0) {                            \
      std::fprintf(stderr, "custom allgather: %s gave %d\n", #call, status); \
      return status;                                                         \
    }                                                                        \
  } while (false)

namespace custom_allgather {

constexpr char tag[] = "custom_allgather";
constexpr uint32_t most_peers = 31;
constexpr uint32_t timeout_seconds = 1836;
// Of every thread: the notify that lets it start. The main thread's next ones join the others.
constexpr uint32_t start_notify = 0;

struct Peer {
  uint32_t rank;
  ThreadHandle thread;
  ChannelHandle channel;
  char* buffer;
};

// Acquired once for each communicator.
struct Resources {
  uint32_t rank;
  uint32_t peer_count;
  ThreadHandle main;
  char* buffer;
  uint64_t buffer_size;
  Peer peers[most_peers];
};

struct Arguments {
  char communicator[128];
  const Resources* resources;
  // The caller's stream, as the kernel sees it.
  ThreadHandle stream;
  const char* input;
  char* output;
  // What each rank gives, in bytes.
  uint64_t share;
};

}  // namespace custom_allgather
