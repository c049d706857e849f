// The messages for a framework's compute operators, which runtime/compute.h introduces.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "core/fabric/device_task.hpp"

namespace plait::cann {

struct DeviceDescription {
  int server = 0;
  int cube_cores = 0;
  int vector_cores = 0;
  Bytes cache = 0;
};
struct DescribeDevice {
  using Reply = DeviceDescription;
};

/// For the whole process. 0 is no limit.
struct LimitEventWaits {
  Seconds limit = 0;
};
struct LimitOperators {
  Seconds limit = 0;
};

/// While it is on, the thread's waits do not move its host's clock, or order its host's work.
struct LookAhead {
  bool on = false;
};

/// `rows` runs of `length` bytes, each `pitch` bytes after the one before.
struct MemoryAccess {
  Address start{};
  Bytes length = 0;
  std::uint64_t rows = 1;
  Bytes pitch = 0;
  bool is_written = false;

  Bytes extent() const { return (rows - 1) * pitch + length; }
};
/// An operator whose results are in memory already. It remains to be timed, and checked for races.
struct AddOperator {
  QueueId queue{};
  std::string name;
  std::vector<MemoryAccess> operands;
  double flops_16 = 0;
  double flops_32 = 0;
  double bytes = 0;
  /// It comes from a graph, and so costs the host nothing.
  bool is_replayed = false;
  auto fields() { return std::tie(queue, name, operands, flops_16, flops_32, bytes, is_replayed); }
};
/// The thread counts as one that runs operators, although it may only have copied so far.
struct NoteFramework {};
struct EndStep {
  QueueId queue{};
};

/// Each figure is that of the device on which it is largest.
struct ComputeUsage {
  std::uint64_t operators = 0;
  Seconds time = 0;
  std::uint64_t steps = 0;
  /// The median time from the end of one step to the end of the next. With a single step, it runs
  /// from the device's first operator.
  Seconds step_time = 0;
};

}  // namespace plait::cann
