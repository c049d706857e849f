// The tasks of all ranks in one call, reduced to what their timing depends on.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/algorithms/algorithm.hpp"
#include "core/fabric/call.hpp"

namespace plait {

struct TaskGraph {
  using Id = std::uint32_t;
  static constexpr Id none = std::numeric_limits<Id>::max();

  /// A wire or a memory that a transfer shares.
  struct Use {
    Id wire;
    /// How often each byte passes, without and with a reduction.
    std::array<int, 2> passes;
  };
  /// One direction between two ranks, or a rank's own memory.
  struct Path {
    Seconds latency = 0;
    /// What one task moves at most, without and with a reduction.
    std::array<BytesPerSecond, 2> rate{};
    /// Up to four wires and two memories.
    std::array<Use, 6> uses{};
    std::size_t used = 0;
  };
  struct Node {
    Seconds issued;
    Bytes length;
    Id path;
    /// The signal that it raises or waits for.
    Id flag;
    /// The queue that it is posted to, if it does not hold its lane.
    Id channel;
    Verb verb;
  };

  /// One for each lane, and an empty one for each posted channel.
  std::vector<std::vector<Node>> queues;
  std::vector<Path> paths;
  /// Of the wires and memories in use.
  std::vector<BytesPerSecond> bandwidths;
  Id flags = 0;
  Seconds all_issued = 0;
};

/// The planner's own effort, in tasks recorded and timed. Unlike time, it is equal on all ranks.
using Effort = std::int64_t;

struct GraphAttempt {
  /// Nothing if it would take more effort than was allowed.
  std::optional<TaskGraph> graph;
  Effort effort = 0;
};

/// False if the team has so many ranks that no graph can be built with this effort.
bool is_affordable(const Team& team, Effort allowed);

/// It ignores faults. The algorithm must have no obstacle.
GraphAttempt task_graph_of(const Algorithm& algorithm, const Team& team, const Calls& calls,
                           Engine engine, Effort allowed);

}  // namespace plait
