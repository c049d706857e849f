// The events of one device of a recording: its streams, and the host that feeds them.
#pragma once

#include <map>
#include <vector>

#include "replay/trace/trace_graph.hpp"
#include "virtual_cann/protocol/recording.hpp"

namespace plait::replay {

/// The host is a stream of idle time. A stream's operators between two calls or waits become one
/// event, which waits for the host just long enough that none of them would run before it was
/// issued.
class RecordedDevice {
 public:
  RecordedDevice(TraceGraph& graph, Rank rank) : graph_(graph), rank_(rank) {}

  /// In the order of submission.
  void add(const cann::RecordedStep& step);
  void finish();

 private:
  struct Stream {
    std::uint32_t id = 0;
    /// What its next event waits for.
    std::vector<EventId> frontier{};
    /// The compute that has no event yet, and the earliest time at which the host lets it end.
    Seconds compute = 0;
    Seconds compute_end = 0;
    /// By its waits for the host alone, the stream cannot be free before this time.
    Seconds held_until = 0;
  };

  Stream& stream_of(const cann::RecordedStep& step);
  void write_compute(Stream& stream);
  std::vector<EventId> awaited_at(Stream& stream, Seconds issued);
  void write_host_until(Seconds clock);
  void synchronise(const cann::RecordedStep& step);

  TraceGraph& graph_;
  Rank rank_;
  std::map<std::uint64_t, Stream> streams_;
  std::map<cann::RecordedMark, std::vector<EventId>> marks_;
  /// The calls that have begun and not ended.
  std::map<std::uint64_t, EventId> open_calls_;

  /// The host's clock when it last went on after a wait, and what it had waited for by then.
  Seconds resumed_ = 0;
  std::vector<EventId> host_frontier_;
  /// The later instants for which streams wait. Their events get their times at the host's next
  /// wait.
  std::map<Seconds, EventId> host_instants_;
};

}  // namespace plait::replay
