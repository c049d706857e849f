// Pins the schedules of `stock`. It shares patterns, pipelines and handshakes with Plait's own
// algorithms, so an edit that is meant for those can change the baseline that they are compared
// with. The pins record what stock does, not what is right: stock_test.cpp and the accuracy
// benchmark check that. They are of tasks and not of times, so refitting a product rarely moves
// them.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdint>

#include "core/stock/stock_call.hpp"

namespace plait::stock_calls {
namespace {

using enum Op;

struct Pin {
  std::string name;
  StockCall call;
  // The algorithm, the number of tasks on all ranks, and a hash of them.
  std::string fingerprint;
};

void PrintTo(const Pin& pin, std::ostream* out) { *out << pin.name; }

std::string fingerprint_of(const StockCall& call) {
  const StockRun run = stock_run(call);
  // The planner would pick the number of chunks, by a cost model that is not pinned here.
  const Algorithm algorithm = run.algorithm.in_chunks ? run.algorithm.in_chunks(4) : run.algorithm;
  // FNV-1a, since std::hash differs between standard libraries.
  std::uint32_t hash = 2166136261;
  std::size_t tasks = 0;
  for (Rank rank = 0; rank < run.team.size(); ++rank) {
    record(algorithm, run.team, rank, run.calls(rank)).for_each_task([&](const Task& task) {
      ++tasks;
      const std::string line = fmt::format("{} {} {} {}\n", rank, run.team.cores(),
                                           static_cast<int>(task.lane), describe(task));
      for (const unsigned char byte : line) hash = (hash ^ byte) * 16777619;
    });
  }
  return fmt::format("{} {} {:08x}", algorithm.name, tasks, hash);
}

const std::vector<Pin> pins{
    {"a2_star", a2("1", allreduce, 64 * KiB), "hccl-star 103 6c9dbb48"},
    {"a2_barrier_mesh_in_rounds", a2("1", allreduce, GiB), "hccl-barrier-mesh 10944 c24bec0b"},
    {"a2_barrier_mesh_in_order", a2("[5]", reduce_scatter, 5 * MiB).deterministic(),
     "hccl-barrier-mesh 345 ace1d879"},
    {"a2_barrier_mesh_alltoall", a2("1", alltoall, 64 * MiB), "hccl-barrier-mesh 974 6c8c2068"},
    {"a2_mesh_reduce", a2("1", reduce, 8 * MiB), "hccl-mesh 540 b24df5c7"},
    {"a2_mesh_broadcast", a2("1", broadcast, 8 * MiB), "hccl-mesh 576 be4ce26e"},
    {"a2_doubling", a2("3", allreduce, 64 * KiB), "hccl-mesh+doubling 3240 982fce57"},
    {"a2_ring_between_servers", a2("3", allreduce, 4 * MiB), "hccl-mesh+ring 3552 3010b031"},
    {"a2_tree_between_servers", a2("4", allreduce, MiB), "hccl-mesh+tree 4304 48867df7"},
    {"a2_nhr_between_servers", a2("5", allreduce, 8 * MiB), "hccl-mesh+nhr 6688 6822ebb1"},
    {"a2_nhr_wide", a2("5", allgather, 640 * KiB), "hccl-mesh+nhr-wide 3320 27b7c74e"},
    {"a2_nb_on_request", a2("[2, 2, 2, 2, 2]", allreduce, MiB).asking("level1:NB"),
     "hccl-mesh+nb 600 a2267903"},
    {"a2_rhd_broadcast", a2("3", broadcast, 16 * MiB), "hccl-mesh+rhd 1712 66d4232c"},
    {"a2_rhd_reduce", a2("3", reduce, 16 * MiB), "hccl-mesh+rhd 1844 c8c41897"},
    {"a2_scatter", a2("3", scatter, 24 * MiB), "hccl-mesh+ring-wide 223 73a3659c"},
    {"a2_pipeline_allreduce", a2("2", allreduce, GiB), "pipeline 21920 273bad09"},
    {"a2_pipeline_allgather", a2("3", allgather, 96 * MiB), "pipeline 5160 2e6a256c"},
    {"a2_pipeline_in_order", a2("3", reduce_scatter, 96 * MiB).deterministic(),
     "pipeline 5496 b7c9be05"},
    {"a2_pipeline_alltoall", a2("3", alltoall, 96 * MiB), "pipeline 5418 f06f7600"},
    {"a2_staged_alltoall", a2("2", alltoall, 64 * KiB).buffsize(64), "hierarchical 2332 ce073fbe"},
    {"a2_direct_alltoallv", a2("2", alltoallv, 16 * MiB), "mesh 2544 911d7b6b"},
    {"a2_uneven_ring", a2("[8, 3]", allreduce, 16 * MiB), "hccl-ring 1130 4d328b14"},
    {"a2_uneven_ring_not_in_flight", a2("[3, 2]", reduce, MiB).not_in_flight(),
     "hccl-ring 34 e50d7972"},
    {"a2_uneven_pairwise", a2("[8, 3]", alltoall, 11 * MiB), "pairwise 1001 e90f3aba"},
    {"a2_sendrecv", a2("2", sendrecv, 64 * MiB), "pairwise 54 dc5883bd"},
    {"a2_barrier", a2("2", barrier, 0), "hccl-mesh+ring 256 b308c489"},
    {"a2_kernel_alltoall", a2("1", alltoall, 8 * MiB).aiv(), "hccl-aiv 568 7cba9857"},
    {"box16_pipeline", box16("1", reduce_scatter, 64 * MiB), "pipeline 2144 ffa9a1c9"},
    {"a3_doubling", a3("[6]", allreduce, 64 * KiB), "hccl-doubling 82 33b28855"},
    {"a3_rhd", a3("1", reduce_scatter, MiB), "hccl-rhd 352 d3bafc44"},
    {"a3_double_ring", a3("1", allreduce, 64 * MiB), "hccl-double-ring 9552 f0f1901b"},
    {"a3_double_ring_scatter", a3("1", scatter, 64 * MiB), "hccl-double-ring 1921 ab2f31c1"},
    {"a3_two_levels", a3("[4, 4, 4]", allgather, 96 * MiB), "hccl-double-ring+ring 948 72b8c84e"},
    {"a3_three_levels", a3("[4, 4, 4, 4], servers_per_pod: 2", broadcast, 64 * MiB),
     "hccl-double-ring+nhr+nhr 1321 ba7d518a"},
    {"a3_levels_overlapped", a3("[4, 4, 4, 4], servers_per_pod: 2", reduce_scatter, GiB),
     "double-ring+nhr+nhr 22032 1321be44"},
    {"a3_ahc", a3("[4, 4, 4], servers_per_pod: 2", allreduce, 16 * MiB), "hccl-ahc 640 24cbdee9"},
    {"a3_uneven_nhr", a3("[4, 3]", allreduce, 16 * MiB), "hccl-nhr 242 c45123b2"},
    {"a3_alltoall", a3("[4, 4]", alltoall, 64 * MiB), "mesh 596 2d04641f"},
    {"a3_kernel_one_shot", a3("[4]", allreduce, 16 * KiB).aiv(), "hccl-aiv 172 c3545a90"},
    {"a3_kernel_two_shots", a3("1", allreduce, 4 * MiB).aiv(), "hccl-aiv 5072 884f5ce7"},
    {"a3_kernel_allgather", a3("[4, 4]", allgather, MiB).aiv(), "hccl-aiv 632 b789f2e1"},
    {"a3_kernel_reduce_scatter", a3("[8]", reduce_scatter, MiB).aiv(), "hccl-aiv 680 836ab47d"},
    {"a3_kernel_broadcast", a3("[8]", broadcast, 4 * MiB).aiv(), "hccl-aiv 2128 3d2564cd"},
    {"a3_kernel_alltoall", a3("[8]", alltoall, 8 * MiB).aiv(), "hccl-aiv 568 8e558c47"},
    {"ascend910_ring", ascend910("1", broadcast, 4 * MiB), "hccl-ring 43 8765bda5"},
    {"ascend910_rhd_wide", ascend910("2", reduce_scatter, 16 * MiB),
     "hccl-mesh+rhd-wide 592 192fe5de"},
    {"ascend950_one_shot", ascend950("1", allreduce, MiB), "hccl-one-shot 464 1e52bec7"},
    {"ascend950_flat", ascend950("2", allgather, 16 * MiB), "hccl-nhr 656 6c76bf42"},
    {"ascend950_levels_overlapped", ascend950("[4, 4, 4]", allreduce, 256 * MiB),
     "hccl-parallel 4248 c564e461"},
};

class StockBaseline : public testing::TestWithParam<Pin> {};

TEST_P(StockBaseline, HasNotMoved) {
  const std::string found = fingerprint_of(GetParam().call);
  EXPECT_EQ(found, GetParam().fingerprint)
      << "The baseline has moved: stock's schedule for this call has changed, and with it every "
         "comparison of Plait with HCCL.\n"
         "If the edit was meant for Plait's own algorithms, put it behind a new option of "
         "SchedulePolicy, and turn that on in plait_policy alone.\n"
         "If it makes the model truer to HCCL, set the pin "
      << GetParam().name << " to \"" << found
      << "\", run benchmarks/accuracy.py and benchmarks/algorithms.py, and update the figures in "
         "docs/accuracy.md and docs/algorithms.md.";
}

INSTANTIATE_TEST_SUITE_P(Calls, StockBaseline, testing::ValuesIn(pins),
                         [](const auto& row) { return row.param.name; });

}  // namespace
}  // namespace plait::stock_calls
