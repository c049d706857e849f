// One run through a workload's graph, on one simulation.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "replay/replay.hpp"

namespace plait::replay {

/// It simulates the tasks of the nodes that the replay has marked, and lets the others' times go
/// by.
class Replay::Pass {
 public:
  /// The tracer may be null.
  Pass(Replay& replay, Tracer* tracer);

  /// When each node began and ended. Throws JobFailure, naming the ranks that cannot finish.
  std::vector<Span> run() &&;

 private:
  void start(NodeId id);
  void finish(NodeId id);
  void simulate(NodeId id);
  void simulate_in_lockstep();
  const PlannedCall& call_of(NodeId id) const { return replay_.calls_[replay_.call_of_[id]]; }

  Replay& replay_;
  const std::vector<Node>& nodes_;
  Tracer* tracer_;
  sim::Simulation simulation_;
  std::vector<Span> spans_;
  /// For each node, how many of those before it are unfinished.
  std::vector<std::size_t> awaited_;
  /// The nodes that begin at this instant, by their call's kind and its algorithm.
  std::map<std::pair<int, std::string_view>, std::vector<NodeId>> beginning_;
  /// Progress is counted in simulated nodes, or in all nodes if there are none of those.
  double nodes_to_count_;
  double nodes_counted_ = 0;
  bool counts_all_ = false;
};

}  // namespace plait::replay
