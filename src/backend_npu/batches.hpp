// Cuts a program into the batches in which the A2 host launches it.
//
// A batch becomes one graph, which starts when the graph before it has ended on every lane. A cut
// in the midst of concurrent lanes could make a lane wait for a peer that waits for another lane.
// So cuts fall only where all other lanes have joined lane 0.
#pragma once

#include <span>
#include <vector>

#include "backend_npu/kernel/program.hpp"

namespace plait::npu {

struct Batch {
  /// In a graph, the last step is on lane 0, so that the graph can be launched on the caller's
  /// stream.
  std::vector<program::Instruction> steps;
  /// Otherwise its tasks are submitted one by one.
  bool is_graph = true;

  bool has_one_lane() const;
};

struct GraphLimits {
  std::size_t tasks = 0;
  /// Reductions run on the host. Their copies and host functions are not primitives, so no graph
  /// can hold them.
  bool reductions_need_host = false;
};

/// Makes as few batches as the limits allow. If the steps between two possible cuts do not fit a
/// graph, they become a batch that is submitted task by task.
std::vector<Batch> split_into_batches(std::span<const program::Instruction> steps,
                                      GraphLimits limits);

}  // namespace plait::npu
