// What each rank of a traced job did, and how that becomes one step for all ranks.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "replay/step.hpp"

namespace plait::replay {

using EventId = std::uint32_t;
inline constexpr std::uint32_t no_index = std::numeric_limits<std::uint32_t>::max();

/// A stretch of one rank's time, or its part in a call.
struct TraceEvent {
  Rank rank = 0;
  /// From `TraceGraph::stream`.
  std::uint32_t stream = 0;
  /// An index into `TraceGraph::calls`, or none for compute and idle time.
  std::uint32_t call = no_index;
  bool idle = false;
  Seconds time = 0;
  /// Events of the same rank, with the one before it on its stream. They may be added later.
  std::vector<EventId> after{};
};

struct TraceCall {
  /// Only its collective, engine and head start count.
  Action action{};
  /// With one group. A member that was not traced has no event, and holds nobody up.
  std::shared_ptr<const Groups> group{};
};

class TraceGraph {
 public:
  std::deque<TraceEvent> events;
  std::deque<TraceCall> calls;

  EventId add(TraceEvent event) {
    events.push_back(std::move(event));
    return static_cast<EventId>(events.size() - 1);
  }
  /// The number of the stream of this name.
  std::uint32_t stream(const std::string& name);
  /// A rank's messages run side by side, so those of different peers or directions get different
  /// streams.
  std::uint32_t stream_of_messages(Rank from, Rank to);
  const std::string& stream_name(std::uint32_t stream) const { return stream_names_[stream]; }

 private:
  std::map<std::string, std::uint32_t> streams_;
  std::vector<std::string> stream_names_;
};

struct JoinedTrace {
  Step step;
  /// All events, as the step has them. Those of a call stand together.
  std::vector<EventId> order;
};

/// What ranks do alike becomes one action. Throws InputError if calls wait for each other.
JoinedTrace join_ranks(TraceGraph& graph, int ranks, const std::string& file);

}  // namespace plait::replay
