// What libhccl.so itself spends on a repeated collective. `of_budget` is that time over a budget of
// 1 us plus 50 ns a task; `bare_task` is the floor, a primitive called directly.
#include <benchmark/benchmark.h>
#include <hccl/hccl.h>
#include <hccl/hcomm_primitives.h>

#include <cstdlib>
#include <deque>
#include <new>
#include <vector>

#include "idle_cann.hpp"

namespace {

std::uint64_t allocations = 0;
bool failed = false;

// Nothing reads or writes them.
float input = 0;
float output = 0;
aclrtStream const stream = &input;

HcclComm new_communicator(std::uint32_t ranks) {
  static std::deque<IdleCommunicator> communicators;
  return &communicators.emplace_back(IdleCommunicator{.ranks = ranks});
}

template <class Collective>
void measure(benchmark::State& state, std::uint32_t ranks, Collective collective) {
  HcclComm comm = new_communicator(ranks);
  const bool works = collective(comm) == HCCL_SUCCESS;
  const std::uint64_t tasks_before = idle_tasks_issued();
  std::uint64_t allocated = 0;
  for ([[maybe_unused]] auto repeat : state) {
    const std::uint64_t before = allocations;
    benchmark::DoNotOptimize(collective(comm));
    allocated += allocations - before;
  }
  const auto calls = static_cast<double>(state.iterations());
  const double tasks = static_cast<double>(idle_tasks_issued() - tasks_before) / calls;
  state.counters["tasks"] = tasks;
  state.counters["allocations"] = static_cast<double>(allocated) / calls;
  state.counters["of_budget"] = {
      1e-6 + 50e-9 * tasks,
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
  failed |= !works || tasks == 0 || allocated > 0;
}

void allreduce(benchmark::State& state) {
  const auto count = static_cast<std::uint64_t>(state.range(1)) / sizeof(float);
  measure(state, state.range(0), [count](HcclComm comm) {
    return HcclAllReduce(&input, &output, count, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm,
                         stream);
  });
}

void alltoallv(benchmark::State& state) {
  const std::vector<std::uint64_t> counts(state.range(0), 1024);
  std::vector<std::uint64_t> displs(counts.size());
  for (std::size_t rank = 0; rank < displs.size(); ++rank) displs[rank] = rank * 1024;
  measure(state, counts.size(), [&](HcclComm comm) {
    return HcclAlltoAllV(&input, counts.data(), displs.data(), HCCL_DATA_TYPE_FP32, &output,
                         counts.data(), displs.data(), HCCL_DATA_TYPE_FP32, comm, stream);
  });
}

void barrier(benchmark::State& state) {
  measure(state, state.range(0), [](HcclComm comm) { return HcclBarrier(comm, stream); });
}

/// For contrast: counts that change with every call, as a mixture of experts has, are planned anew.
void new_alltoallv(benchmark::State& state) {
  std::vector<std::uint64_t> counts(state.range(0), 1024);
  std::vector<std::uint64_t> displs(counts.size());
  for (std::size_t rank = 0; rank < displs.size(); ++rank) displs[rank] = rank * 1024;
  HcclComm comm = new_communicator(counts.size());
  const auto call = [&] {
    ++counts.back();
    failed |= HcclAlltoAllV(&input, counts.data(), displs.data(), HCCL_DATA_TYPE_FP32, &output,
                            counts.data(), displs.data(), HCCL_DATA_TYPE_FP32, comm,
                            stream) != HCCL_SUCCESS;
  };
  call();
  for ([[maybe_unused]] auto repeat : state) call();
}

void bare_task(benchmark::State& state) {
  for ([[maybe_unused]] auto repeat : state)
    benchmark::DoNotOptimize(HcommLocalCopyOnThread(0, &output, &input, 4));
}

BENCHMARK(bare_task);
BENCHMARK(barrier)->ArgName("ranks")->Arg(2);
BENCHMARK(allreduce)->ArgNames({"ranks", "bytes"})->ArgsProduct({{8, 128}, {1 << 10, 1 << 28}});
BENCHMARK(alltoallv)->ArgName("ranks")->Arg(8)->Arg(128);
BENCHMARK(new_alltoallv)->ArgName("ranks")->Arg(8)->Arg(128);

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

/// Fails if a repeated call allocates or issues nothing. Its time never fails it.
int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  return failed ? 1 : 0;
}
