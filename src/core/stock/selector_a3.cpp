// HCCL's selector for A3. A rank is one of a card's two dies. HCCS switches join the dies of a
// server and the servers of a super-pod, and RoCE joins the super-pods.
#include <optional>

#include "core/algorithms/composition.hpp"
#include "core/stock/selector.hpp"
#include "core/stock/zero_copy_ring.hpp"

namespace plait {
namespace {

// Whether ranks 0 and 1 share a card, and ranks 2 and 3, and so on.
bool dies_are_paired(const Team& team) {
  for (Rank rank = 0; rank + 1 < team.size(); rank += 2) {
    if (team.link(rank, rank + 1).kind != LinkKind::sio) return false;
  }
  return team.size() % 2 == 0;
}

// Whether an AllGather or ReduceScatter is short enough to take logarithmic steps over all ranks.
bool a3_shares_are_short(const SelectorInput& call) {
  if (call.op != Op::allgather && call.op != Op::reduce_scatter) return false;
  if (call.pods > 1) {
    return call.op == Op::allgather && call.servers > 2 && call.share() <= 16 * KiB;
  }
  if (call.devices <= 2 || !call.in_flight) return false;
  if (call.servers == 1) return call.share() <= 512 * KiB;
  const Bytes on_each_rail = call.share() * call.servers;
  if (call.op == Op::allgather) return on_each_rail <= (call.devices % 4 == 0 ? MiB : 512 * KiB);
  return is_power_of_two(call.ranks) ? on_each_rail <= MiB : call.share() <= 256 * KiB;
}

// Short calls ignore the levels of the topology, and run one pattern over all ranks.
std::optional<StockChoice> a3_short_call(const SelectorInput& call) {
  const auto flat_nhr = [&](const char* rule) {
    return StockChoice{hccl_patterns(call.tree_if_short("nhr", call.bytes)), rule};
  };
  if (a3_shares_are_short(call)) {
    return StockChoice{hccl_patterns(is_power_of_two(call.ranks) ? "rhd" : "nhr"), "short shares"};
  }
  if (call.pods > 1 && (call.op == Op::allreduce || call.op == Op::allgather) &&
      (call.op == Op::allreduce ? call.bytes : call.share()) <= 256 * KiB) {
    return flat_nhr("up to 256 KiB across super-pods");
  }
  if (call.op != Op::allreduce && call.op != Op::broadcast) return std::nullopt;
  if (call.pods > 1) {
    if (call.bytes > 16 * KiB * call.devices) return std::nullopt;
    return flat_nhr("up to 16 KiB a die across super-pods");
  }
  if (call.devices <= 2) return std::nullopt;
  if (call.servers == 1 && call.in_flight && call.bytes <= 512 * KiB * call.ranks) {
    return StockChoice{hccl_patterns(call.op == Op::allreduce ? "doubling" : "rhd"),
                       "up to 512 KiB a rank on one server"};
  }
  if (call.servers == 1 || call.bytes > call.devices * MiB) return std::nullopt;
  return flat_nhr("up to 1 MiB a die in one super-pod");
}

bool a3_overlaps_levels(const SelectorInput& call) {
  return call.pods > 1 && (call.op == Op::allgather || call.op == Op::reduce_scatter) &&
         call.in_flight && call.bytes > 608 * MiB &&
         call.team.limits().scratch / 4 / call.ranks >= 4 * MiB;
}

// A pattern for each level that the team has: in a server, between servers, between super-pods.
std::string a3_patterns(const SelectorInput& call) {
  std::string patterns = dies_are_paired(call.team) ? "double-ring" : "ring";
  if (call.servers > 1) {
    const int servers_in_pod = call.servers / call.pods;
    patterns += "+" + (call.op == Op::broadcast ? "nhr" : call.fixed_rule(servers_in_pod, "nhr"));
  }
  if (call.pods > 1)
    patterns += "+" + (Composition::parse(call.wish.pods) ? call.wish.pods : "nhr");
  return patterns;
}

// HCCL takes its zero-copy executors for calls that are not in flight too, which is not modelled.
bool a3_skips_copies(const SelectorInput& call) {
  return call.team.has_symmetric_buffers() && uses_symmetric_memory(call.op) && call.devices > 1 &&
         call.in_flight && (dies_are_paired(call.team) || call.bytes > 16 * MiB * call.servers);
}

StockChoice a3_collective(const SelectorInput& call) {
  const bool even_pods = call.team.shape().pods.is_even();
  if (call.op == Op::allreduce && call.pods > 1 && (!even_pods || call.wish.servers == "ahc")) {
    return {hccl_ahc(), "super-pods of unequal size"};
  }
  if (!call.even || !even_pods) {
    return {hccl_patterns(call.between_servers("nhr")), "uneven servers or super-pods"};
  }
  if (std::optional<StockChoice> flat = a3_short_call(call)) return *std::move(flat);
  if (a3_skips_copies(call)) {
    return {zero_copy_ring(dies_are_paired(call.team), call.fixed_rule(call.servers, "nhr")),
            "rings on symmetric memory"};
  }
  if (a3_overlaps_levels(call)) {
    return {hccl_overlapped_patterns(a3_patterns(call)),
            "above 608 MiB, RoCE overlaps the super-pods' work"};
  }
  return {hccl_patterns(a3_patterns(call)), "rings in a server, and the fixed rule beyond"};
}

// The longest share that stays on the vector cores across servers.
Bytes a3_share_limit(int ranks, Bytes above_16_ranks) {
  if (ranks <= 6) return MiB;
  return ranks <= 16 ? 512 * KiB : above_16_ranks;
}

bool a3_has_vector_kernel(const SelectorInput& call) {
  if (call.pods > 1 || !call.even) return false;
  const bool one_server = call.servers == 1;
  switch (call.op) {
    case Op::allreduce:
      if (one_server && !call.deterministic()) return call.share() <= MiB;
      return call.ranks > 8 ? call.bytes < 8 * MiB : call.bytes <= 512 * KiB;
    case Op::allgather:
      return call.share() <= (one_server ? 512 * KiB : a3_share_limit(call.ranks, 32 * KiB));
    case Op::reduce_scatter:
      if (call.deterministic()) return call.bytes < 8 * MiB;
      return call.share() <= (one_server ? MiB : a3_share_limit(call.ranks, 128 * KiB));
    case Op::broadcast:
      if (one_server) return call.ranks <= 8 && call.bytes <= 4 * GiB;
      return call.release() > CannRelease{8, 5} &&
             call.bytes <= (call.ranks <= 8 ? 512 * KiB : MiB);
    default: return is_alltoall(call.op);
  }
}

}  // namespace

ChipSelector a3_selector() {
  return {.collective = a3_collective,
          .alltoall = full_mesh_alltoall,
          .has_vector_kernel = a3_has_vector_kernel,
          .alltoall_cores_per_peer = 4};
}

}  // namespace plait
