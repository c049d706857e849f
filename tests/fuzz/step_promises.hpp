// What must hold for a step from any reader.
#pragma once

#include <cmath>

#include "harnesses.hpp"
#include "replay/replicas.hpp"
#include "replay/step_file.hpp"
#include "replay/step_graph.hpp"
#include "replay/step_writer.hpp"

namespace plait::fuzz {

inline void check_step(const replay::Source& source) {
  const replay::Step& step = source.step;
  if (step.actions.size() * step.ranks > 10'000) return;  // Slow, and no different.
  const replay::Workload workload = workload_of(step);
  for (replay::NodeId id = 0; const replay::Node& node : workload.nodes()) {
    promise(node.after.empty() || node.after.back() < id, "waits go backwards");
    promise(std::isfinite(node.operation->compute), "times are finite");
    ++id;
  }
  std::size_t nodes = 0;
  const auto read_back = [&] {
    nodes = workload_of(replay::parse_step(write_step(source), "f")).nodes().size();
  };
  promise(accepts(read_back) && nodes == workload.nodes().size(), "a written step reads back");
  // Most steps' groups do not fit three replicas, and say so.
  accepts([&] { workload_of(with_replicas(source, 3).step); });
}

}  // namespace plait::fuzz
