// The error and the time of an AllReduce of bf16 and of fp16, under the PLAIT_ACCUMULATE that is
// set. It runs on NPUs or on the virtual CANN, whose clock leaves out the host's additions. So it
// also prints how long this processor takes for those.
#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <ctime>
#include <random>

#include "backend_npu/bench/trial.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/scalar_reduce.hpp"

namespace plait::bench {
namespace {

constexpr Count elements_for_error = 1 << 16;
constexpr Count elements_for_time = 16 * MiB / sizeof(std::uint16_t);

struct Format {
  DataType type;
  float (*widen)(std::uint16_t);
  std::uint16_t (*narrow)(float);
};
constexpr std::array formats{Format{DataType::bf16, bf16_to_float, float_to_bf16},
                             Format{DataType::fp16, fp16_to_float, float_to_fp16}};

// Normally distributed, as gradients roughly are.
std::vector<std::uint16_t> operands_of(Rank rank, const Format& format, Count count) {
  std::mt19937 random(rank);
  std::normal_distribution<float> normal;
  std::vector<std::uint16_t> operands(count);
  for (std::uint16_t& operand : operands) operand = format.narrow(normal(random));
  return operands;
}

struct SumError {
  /// The root of the mean square of the errors, over that of the exact sums.
  double relative = 0;
  /// The part of the results that are not the exact sum, rounded to the type.
  double misrounded = 0;
};

SumError error_of_sum(const Member& member, const Format& format) {
  const Trial trial(member, {Op::allreduce, elements_for_error, format.type});
  const std::vector<std::uint16_t> own = operands_of(member.rank, format, elements_for_error);
  trial.set_input(std::as_bytes(std::span(own)));
  trial.enqueue();
  std::vector<std::uint16_t> results(elements_for_error);
  std::memcpy(results.data(), trial.output().data(), std::span(results).size_bytes());
  if (member.rank != 0) return {};

  std::vector<double> exact(elements_for_error);
  for (Rank rank = 0; rank < member.ranks; ++rank) {
    const std::vector<std::uint16_t> operands = operands_of(rank, format, elements_for_error);
    for (Count at = 0; at < elements_for_error; ++at) exact[at] += format.widen(operands[at]);
  }
  double errors = 0;
  double sums = 0;
  double misrounded = 0;
  for (Count at = 0; at < elements_for_error; ++at) {
    errors += std::pow(format.widen(results[at]) - exact[at], 2);
    sums += std::pow(exact[at], 2);
    misrounded += results[at] == format.narrow(static_cast<float>(exact[at])) ? 0 : 1;
  }
  return {std::sqrt(errors / sums), misrounded / elements_for_error};
}

// Processor time, since the other ranks' threads may share the cores.
Seconds time_of_additions(const Format& format, int ranks) {
  const Count width = elements_for_time / ranks;
  std::vector<std::uint16_t> rows = operands_of(0, format, width * ranks);
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
  };
  const Seconds start = now();
  sum_rows_in_fp32(format.type, rows, width);
  return now() - start;
}

void measure(const Member& member) {
  if (member.rank == 0) fmt::print("type  ranks  error     misrounded  16 MiB us  additions us\n");
  for (const Format& format : formats) {
    const SumError error = error_of_sum(member, format);
    const Trial trial(member, {Op::allreduce, elements_for_time, format.type});
    trial.time(1);
    const Seconds time = trial.time(1);
    if (member.rank != 0) continue;
    fmt::print("{}  {:5}  {:.2e}  {:9.2f}%  {:9.0f}  {:12.0f}\n", name(format.type), member.ranks,
               error.relative, 100 * error.misrounded, time * 1e6,
               time_of_additions(format, member.ranks) * 1e6);
  }
}

}  // namespace
}  // namespace plait::bench

int main() try {
  plait::bench::run_members(0, plait::bench::measure);
} catch (const std::exception& error) {
  fmt::print(stderr, "plait_sums_benchmark: {}\n", error.what());
  return 1;
}
