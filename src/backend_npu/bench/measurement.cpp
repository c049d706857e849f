#include "backend_npu/bench/measurement.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "backend_npu/bench/trial.hpp"
#include "backend_npu/comparison.hpp"

namespace plait::bench {
namespace {

/// What one rank has seen.
struct Sample {
  Seconds time = 0;
  bool wrong = false;
};

Sample take_sample(const Member& member, const Collective& collective, Repetitions repetitions,
                   std::string_view prefix) {
  const Trial trial(member, collective);
  trial.enqueue();
  std::optional<std::string> wrong = trial.mismatch();
  for (int call = 1; call < repetitions.warmup; ++call) trial.enqueue();
  member.synchronise();
  const Seconds time = trial.time(repetitions.iterations);
  if (!wrong) wrong = trial.mismatch();
  if (wrong) {
    fmt::print(stderr, "{}{} of {} bytes is wrong on rank {}: {}\n", prefix, name(collective.op),
               Calls(collective, member.ranks).bytes(), member.rank, *wrong);
  }
  return {time, wrong.has_value()};
}

/// The ranks share their verdicts through the library under test, which may be wrong itself. So a
/// rank also checks its own verdict directly.
std::optional<float> slowest_if_right(const Member& member, const Sample& sample) {
  const float slowest = member.largest(static_cast<float>(sample.time * 1e6));
  if (member.largest(sample.wrong ? 1 : 0) != 0 || sample.wrong) return std::nullopt;
  return slowest;
}

}  // namespace

std::optional<float> measure(const Member& member, const Collective& collective,
                             Repetitions repetitions, std::string_view prefix) {
  return slowest_if_right(member, take_sample(member, collective, repetitions, prefix));
}

void prepare_comparison() {
  if (find_symbol("PlaitForwardCalls") == nullptr) {
    throw InputError(
        "--compare needs the libhccl.so that came with this program: put its folder first in "
        "LD_LIBRARY_PATH");
  }
  // Under `auto`, the default on NPUs, the vendor would often be compared with itself.
  setenv("PLAIT_MODE", "plait", 1);
  // This program opens no groups, so Plait can serve its Send and Recv.
  setenv("PLAIT_SEND_RECV", "plait", 1);
}

Comparison compare(const Member& member, const Collective& collective, Repetitions repetitions) {
  const auto forwarded_calls = PLAIT_CANN_FUNCTION(PlaitCountForwardedCalls);
  const auto forward_calls = PLAIT_CANN_FUNCTION(PlaitForwardCalls);
  // Until the first collective, the ranks have not agreed that Plait can serve point-to-point
  // calls.
  member.largest(0);
  const std::uint64_t before = forwarded_calls();
  const Sample ours = take_sample(member, collective, repetitions, "Plait's ");
  const bool forwarded = forwarded_calls() != before;

  Comparison comparison;
  forward_calls(true);
  comparison.plait_us = slowest_if_right(member, ours);
  comparison.forwarded = member.largest(forwarded ? 1 : 0) != 0 || forwarded;
  comparison.vendor_us = measure(member, collective, repetitions, "The vendor's ");
  forward_calls(false);
  return comparison;
}

}  // namespace plait::bench
