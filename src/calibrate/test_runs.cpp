#include "calibrate/test_runs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "calibrate/row_plan.hpp"
#include "core/topology/expansion_mode.hpp"
#include "plait/error.hpp"

namespace plait::calibrate {
namespace {

// hccl_test's programs are named as all_reduce_test and alltoall_test.
std::string program_for(Op op) {
  std::string program(name(op));
  if (program.starts_with("all") && !program.starts_with("alltoall")) program.insert(3, "_");
  return program + "_test";
}

// Empty if the variable need not be set.
std::string_view mode_for(std::optional<Engine> asked, const Product& product) {
  const Engine engine = asked.value_or(product.vendor_engine);
  if (engine == product.vendor_engine && !tests_default_to_ccu(product)) return "";
  if (engine == Engine::aiv && expansion_mode_named("AIV", product.chip) == ExpansionMode::aiv) {
    return "AIV";
  }
  for (const std::string_view value : {"AI_CPU", "HOST", "HOST_TS"}) {
    const std::optional<ExpansionMode> mode = expansion_mode_named(value, product.chip);
    if (mode && vendor_engine_for(product, *mode, Op::allgather) == engine) return value;
  }
  throw InputError(fmt::format("no HCCL_OP_EXPANSION_MODE selects the engine {} on {}",
                               name(engine), product.name));
}

}  // namespace

bool tests_default_to_ccu(const Product& product) {
  return expansion_mode_named("CCU_SCHED", product.chip).has_value();
}

Measurement TestRun::row(Bytes bytes) const {
  return {.op = op,
          .ranks = ranks(),
          .servers = servers,
          .bytes = bytes,
          .engine = engine,
          .iterations = hccl_test_iterations};
}

std::vector<TestRun> suggested_runs(const Cluster& cluster, std::optional<Engine> engine) {
  const Product& product = cluster.product();
  const std::vector<int> available = ranks_by_server(cluster);
  std::vector<TestRun> runs;
  const auto add = [&](Op op, int servers, int most_per_server) {
    const int fewest = *std::min_element(available.begin(), available.begin() + servers);
    const TestRun run{op, servers, std::min(fewest, most_per_server), engine};
    const auto is_same = [&](const TestRun& other) {
      return other.op == op && other.servers == servers && other.ranks() == run.ranks();
    };
    if (run.ranks() >= 2 && std::ranges::none_of(runs, is_same)) runs.push_back(run);
  };
  add(Op::allreduce, 1, 2);
  if (product.dies_per_card > 1) add(Op::allreduce, 1, 2 * product.dies_per_card);
  if (product.npus_per_island > 0) add(Op::allreduce, 1, product.npus_per_island);
  add(Op::allreduce, 1, largest_server);
  // AllGather moves the same bytes without reducing them, and AlltoAll uses all links at once.
  add(Op::allgather, 1, largest_server);
  if (product.port) add(Op::alltoall, 1, largest_server);
  if (cluster.servers() == 1) return runs;

  // With one NPU on each server, no link within a server can hide the one between them.
  const auto add_servers = [&](int servers) {
    add(Op::allreduce, servers, 1);
    // Where one transfer cannot fill a link, it takes an NPU's traffic with several peers.
    if (servers == 2) add(product.port ? Op::alltoall : Op::allreduce, servers, largest_server);
  };
  add_servers(2);
  // A run is taken to be on the first servers, so it must span the first super-pod to leave it.
  int first_pod = cluster.servers();
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    const Place& place = cluster.place(rank);
    if (place.pod != 0) first_pod = std::min(first_pod, place.server);
  }
  if (first_pod < cluster.servers()) add_servers(std::min(2 * first_pod, cluster.servers()));
  return runs;
}

std::string describe(const TestRun& run) {
  if (run.servers == 1) return fmt::format("{} NPUs of one server", run.ranks());
  return fmt::format("{} NPU{} on each of {} servers", run.ranks_per_server,
                     run.ranks_per_server == 1 ? "" : "s", run.servers);
}

std::string command_for(const TestRun& run, const Product& product) {
  std::string command = "mpirun";
  if (run.servers > 1) command += fmt::format(" -f hostfile -ppn {}", run.ranks_per_server);
  if (const std::string_view mode = mode_for(run.engine, product); !mode.empty()) {
    command += fmt::format(" -genv HCCL_OP_EXPANSION_MODE {}", mode);
  }
  return fmt::format("{} -n {} ./bin/{} -p {} -b {}K -e {}M -f 2", command, run.ranks(),
                     program_for(run.op), run.ranks_per_server, smallest_test_size >> 10,
                     largest_test_size >> 20);
}

}  // namespace plait::calibrate
