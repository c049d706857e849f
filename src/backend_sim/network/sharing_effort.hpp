#pragma once

#include <cstdint>

namespace plait::sim {

/// What it has taken to share bandwidth.
struct SharingEffort {
  /// The rates that SimGrid has been asked for.
  std::uint64_t flows_solved = 0;
  /// How often changes piled up and were settled together.
  std::uint64_t backlogs = 0;

  bool is_approximate() const { return backlogs > 0; }
};

}  // namespace plait::sim
