#pragma once

#include <cstdint>

namespace plait {

/// Whose way an algorithm runs.
enum class Manner : std::uint8_t {
  /// It overlaps what it can, and hides its handshakes behind other work.
  plait,
  /// As HCCL runs it: one lane starts all others, and every step finishes its own handshake.
  vendor,
  /// As HCCL runs the few algorithms whose levels overlap: as `plait`, but it issues lane by lane.
  vendor_overlapped,
};

}  // namespace plait
