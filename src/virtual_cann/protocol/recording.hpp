// What a program has done on its streams, for `plait run --record`.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "plait/types.hpp"

namespace plait::cann {

/// A point in a stream, as an event records it.
struct RecordedMark {
  std::uint64_t stream = 0;
  std::uint64_t steps = 0;

  auto operator<=>(const RecordedMark&) const = default;
};

/// One entry of a stream, or a wait of the host.
struct RecordedStep {
  enum class Kind : std::uint8_t { work, record, await, begin_call, end_call, synchronise };

  Kind kind = Kind::work;
  Rank device = 0;
  /// Each device's steps were submitted in this order. Of equal numbers, the earlier in the list
  /// came first.
  std::uint64_t number = 0;
  /// The host's clock when it submitted the step, or began to wait.
  Seconds issued = 0;
  /// How long work took, or when the host went on.
  Seconds time = 0;
  std::uint64_t stream = 0;
  /// An index into `Recording::calls`.
  std::uint64_t call = 0;
  RecordedMark mark{};
};

/// A collective, or one message, which is a sendrecv from the first device to the second.
struct RecordedCall {
  /// These are as in Collective.
  Op op = Op::barrier;
  Count count = 0;
  DataType type = DataType::fp32;
  ReduceOp reduction = ReduceOp::sum;
  Rank root = 0;
  std::vector<Count> counts{};

  std::vector<Rank> devices{};
  /// What PyTorch calls the group, as "mesh dimension 'tp', global ranks 2, 3".
  std::string description{};
  Engine engine = Engine::host_ts;
  bool by_vendor = false;
  /// HCCL_BUFFSIZE, in bytes.
  Bytes buffer_size = 0;
  /// When the first rank's host issued it, and when the last rank finished it.
  Seconds first_issued = 0;
  Seconds finished = 0;

  auto fields() {
    return std::tie(op, count, type, reduction, root, counts, devices, description, engine,
                    by_vendor, buffer_size, first_issued, finished);
  }
};

struct Recording {
  std::vector<RecordedStep> steps;
  std::vector<RecordedCall> calls;
  /// When the last host or stream was done.
  Seconds time = 0;
  /// Some of its work is the tasks of custom operators, or waits for kernels and host functions.
  bool has_custom_tasks = false;

  auto fields() { return std::tie(steps, calls, time, has_custom_tasks); }
};

}  // namespace plait::cann
