// Symmetric memory: windows that all ranks of a communicator register together, and through which
// a kernel reaches the other ranks' memory.
#pragma once

#include <optional>

#include "virtual_cann/hcomm/comm.hpp"

namespace plait::cann {

/// A range of memory, as its place in one of a communicator's windows.
struct InWindow {
  const SymmetricWindow* window = nullptr;
  Bytes offset = 0;

  /// Where each rank has that place.
  std::vector<Address> addresses() const;
};

/// Nothing unless the whole range of the caller's memory lies in one window.
std::optional<InWindow> find_window(const Comm& comm, const void* pointer, Bytes length);

struct PeerMemory {
  Rank peer = 0;
  Address address{};
};

/// What a pointer from HcclSymWinGetPeerPointer stands for, or nothing if it is no such pointer.
/// Refuses a range that leaves its window, or whose window is not the communicator's any more.
std::optional<PeerMemory> find_peer_memory(const Comm& comm, const void* pointer, Bytes length,
                                           const char* role);

}  // namespace plait::cann
