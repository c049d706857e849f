// Sums 64 MiB, and reports the rate as a share of memcpy's on the same buffers.
#include <benchmark/benchmark.h>

#include <cstring>
#include <ctime>
#include <vector>

#include "backend_sim/device/kernels/vector_reduce.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/scalar_reduce.hpp"

namespace plait {
namespace {

template <class Work>
Seconds cpu_time_of(Work&& work) {
  const std::clock_t start = std::clock();
  work();
  benchmark::ClobberMemory();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

// The two take turns, so that other load on the machine slows both alike.
void sum(benchmark::State& state, decltype(scalar_reduce)* reduce, DataType type) {
  constexpr Bytes size = 64 * MiB;
  // These bytes make a normal number in every type.
  const std::vector<std::byte> from(size, std::byte{0x3C});
  std::vector<std::byte> to = from;
  benchmark::DoNotOptimize(to.data());
  Seconds copying = 0;
  Seconds reducing = 0;
  while (state.KeepRunning()) {
    copying += cpu_time_of([&] { std::memcpy(to.data(), from.data(), size); });
    const Seconds once =
        cpu_time_of([&] { reduce(type, ReduceOp::sum, to.data(), from.data(), size); });
    state.SetIterationTime(once);
    reducing += once;
  }
  const double gigabytes = static_cast<double>(state.iterations() * size) / 1e9;
  state.counters["GB/s"] = gigabytes / reducing;
  state.counters["memcpy GB/s"] = gigabytes / copying;
  state.counters["share"] = copying / reducing;
}

void in_milliseconds(benchmark::internal::Benchmark* run) {
  run->UseManualTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(sum, fp32, sim::vector_reduce, DataType::fp32)->Apply(in_milliseconds);
BENCHMARK_CAPTURE(sum, fp16, sim::vector_reduce, DataType::fp16)->Apply(in_milliseconds);
BENCHMARK_CAPTURE(sum, bf16, sim::vector_reduce, DataType::bf16)->Apply(in_milliseconds);
BENCHMARK_CAPTURE(sum, scalar_fp16, scalar_reduce, DataType::fp16)->Apply(in_milliseconds);

}  // namespace
}  // namespace plait
