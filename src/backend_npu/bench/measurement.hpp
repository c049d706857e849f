// Times and checks one collective on all ranks.
#pragma once

#include <optional>
#include <string_view>

#include "backend_npu/bench/member.hpp"
#include "plait/collective.hpp"

namespace plait::bench {

struct Repetitions {
  /// Timed calls, issued back to back.
  int iterations = 20;
  /// Calls before those, of which the first is checked.
  int warmup = 5;
};

/// The slowest rank's mean time in microseconds, or nothing if any rank's result is wrong. That
/// rank says so on standard error, after `prefix`. Every rank must call it.
std::optional<float> measure(const Member& member, const Collective& collective,
                             Repetitions repetitions, std::string_view prefix = "");

/// Each time is as `measure` gives it.
struct Comparison {
  std::optional<float> plait_us;
  std::optional<float> vendor_us;
  /// Plait handed the call to the vendor, so `plait_us` is not a time of Plait's.
  bool forwarded = false;
};

/// Has Plait run its own algorithms wherever it can, whatever PLAIT_MODE says. Call it before any
/// thread or communicator exists. Throws InputError if libhccl.so is not Plait's.
void prepare_comparison();

/// Measures Plait and then the vendor's library, each on freshly filled buffers.
Comparison compare(const Member& member, const Collective& collective, Repetitions repetitions);

}  // namespace plait::bench
