// HCCL's selector for A2, whose server is one mesh, with RoCE between servers.
#include "core/stock/barrier_mesh.hpp"
#include "core/stock/selector.hpp"

namespace plait {
namespace {

bool has_barrier_mesh(const SelectorInput& call) {
  return call.team.cluster().product().chip == Chip::a2;
}

StockChoice a2_on_one_server(const SelectorInput& call) {
  if (call.op == Op::allreduce && call.bytes <= 256 * KiB && call.in_flight) {
    return {hccl_patterns("star"), "an AllReduce of up to 256 KiB on one mesh"};
  }
  if (call.op == Op::reduce_scatter && has_barrier_mesh(call) && call.ranks == 8 &&
      call.share() <= 32 * KiB && call.in_flight && !call.deterministic()) {
    return {hccl_patterns("rhd"), "shares of up to 32 KiB on a full mesh"};
  }
  const bool meets =
      has_barrier_mesh(call) && call.in_flight && !has_root(call.op) && call.op != Op::barrier;
  return {meets ? barrier_mesh() : hccl_patterns("mesh"), "one mesh"};
}

bool a2_pipelines(const SelectorInput& call) {
  // The host submits a pipeline as one FFTS+ graph, which holds a limited number of tasks.
  constexpr int most_tasks = 65535;
  const int halves = call.op == Op::allreduce ? 2 : 1;
  const int tasks = (call.servers * (5 * (call.devices - 1) + 8) + 5) * halves;
  if (call.devices == 1 || !call.in_flight || tasks > most_tasks) return false;
  if (call.op != Op::allreduce && !call.gathers_or_scatters()) return false;
  if (!call.wish.servers.empty()) return call.wish.servers == "pipeline";
  if (call.op == Op::allreduce) return call.share() >= MiB;
  return call.share() >= (reduces(call.op) && call.deterministic() ? 256 * KiB : 32 * KiB);
}

// A mesh in each server, and then a pattern between the servers.
StockChoice a2_in_two_levels(const SelectorInput& call) {
  // What HCCL's cost model picks.
  const std::string by_cost = call.between_servers(call.servers <= 3 ? "ring" : "nhr");
  if (reduces(call.op) && !has_root(call.op) && call.in_flight && call.devices > 2 &&
      call.bytes < 512 * KiB) {
    const bool doubles = call.op == Op::allreduce && call.wish.servers.empty();
    return {hccl_patterns("mesh+" + (doubles ? "doubling" : by_cost)), "the variant below 512 KiB"};
  }
  if (call.op == Op::scatter) {
    return {hccl_patterns("mesh+" + call.between_servers("ring") + "-wide"), "Scatter has no RHD"};
  }
  const Bytes on_each_rail = call.bytes / call.devices;
  if (has_root(call.op)) {
    return {hccl_patterns("mesh+" + call.tree_if_short(call.between_servers("rhd"), on_each_rail)),
            "RHD between servers"};
  }
  const std::string across = call.tree_if_short(by_cost, on_each_rail);
  return {hccl_patterns("mesh+" + across + (has_shares(call.op) ? "-wide" : "")),
          "a ring up to three servers, and NHR beyond"};
}

StockChoice a2_collective(const SelectorInput& call) {
  if (call.servers == 1) return a2_on_one_server(call);
  if (!call.even) return {hccl_patterns("ring"), "uneven servers get one flat ring"};
  if (a2_pipelines(call)) return {hccl_pipeline(), "each rank's share is large"};
  if (call.op == Op::allreduce && call.wish.servers == "ahc") {
    return {hccl_ahc(), "HCCL_ALGO asks for it"};
  }
  return a2_in_two_levels(call);
}

StockChoice a2_alltoall(const SelectorInput& call) {
  if (call.servers == 1 && has_barrier_mesh(call)) return {barrier_mesh(), "a direct full mesh"};
  const Bytes hccl_buffsize = call.team.limits().scratch / 2;
  return alltoall_between_meshes(call, /*can_pipeline=*/hccl_buffsize >= 80 * MiB);
}

bool a2_has_vector_kernel(const SelectorInput& call) {
  if (call.servers > 1) {
    return call.even &&
           (call.op == Op::alltoall || (call.op == Op::allreduce && call.bytes <= 16 * MiB));
  }
  if (reduces(call.op) && call.deterministic() && call.bytes > 8 * MiB) return false;
  if (call.gathers_or_scatters()) return call.share() <= 256 * MiB;
  return call.op == Op::allreduce || call.op == Op::broadcast || is_alltoall(call.op);
}

}  // namespace

ChipSelector a2_selector() {
  return {.collective = a2_collective,
          .alltoall = a2_alltoall,
          .has_vector_kernel = a2_has_vector_kernel,
          .alltoall_cores_per_peer = 2};
}

ChipSelector ideal_selector() { return {.collective = a2_collective, .alltoall = a2_alltoall}; }

}  // namespace plait
