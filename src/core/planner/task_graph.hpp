// The input of the all-ranks model, which graph_time.hpp evaluates: the tasks of all ranks in one
// call, reduced to what their timing depends on.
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
  struct WireUse {
    Id wire;
    /// How often each byte passes, without and with a reduction.
    std::array<int, 2> passes;
  };
  /// One direction between two ranks, or a rank's own memory.
  struct Path {
    Seconds latency = 0;
    /// The highest rate of a single task, without and with a reduction.
    std::array<BytesPerSecond, 2> rate{};
    /// Its wires and memories are `used` consecutive elements of `uses`.
    std::size_t first_use = 0;
    std::size_t used = 0;
  };
  struct TaskNode {
    /// When the issuing processor hands the task over, which is the earliest that it can start.
    Seconds issued;
    Bytes length;
    Id path;
    /// The signal that it raises or waits for.
    Id flag;
    /// On a posted link a task does not hold its lane, but moves to the queue of its channel. This
    /// is that queue, or `none`.
    Id channel;
    Verb verb;
    /// It is a transfer to or from the caller's buffer.
    bool on_user_memory = false;
  };

  /// One for each lane of each rank, and an empty one for each channel of a posted link.
  std::vector<std::vector<TaskNode>> queues;
  std::vector<Path> paths;
  std::vector<WireUse> uses;
  /// For each wire and memory that some path uses, by WireUse::wire.
  std::vector<BytesPerSecond> bandwidths;
  /// The most that such a transfer achieves, without and with a reduction.
  std::array<BytesPerSecond, 2> rates_on_user_memory{};
  /// How many different signals the tasks name.
  Id flags = 0;
  /// When the last rank has issued its last task.
  Seconds all_issued = 0;
};

/// The planner's own work, counted in tasks that it records and times. Planning is limited by this
/// count and not by a clock, so that all ranks stop at the same point and choose alike.
using Effort = std::int64_t;

struct GraphAttempt {
  /// Nothing if it would take more effort than was allowed.
  std::optional<TaskGraph> graph;
  /// What the attempt took, whether or not it succeeded.
  Effort effort = 0;
};

/// False if the team has so many ranks that no graph can be built with this effort.
bool is_affordable(const Team& team, Effort allowed);

/// Records the algorithm on every rank, and ignores faults. The algorithm must have no obstacle.
GraphAttempt task_graph_of(const Algorithm& algorithm, const Team& team, const Calls& calls,
                           Engine engine, Effort allowed);

}  // namespace plait
