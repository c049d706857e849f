// HCCL's selector for the Ascend 950, on the AICPU. Its rules for the vector cores and the CCU are
// not modelled.
#include "core/algorithms/support.hpp"
#include "core/stock/parallel_levels.hpp"
#include "core/stock/selector.hpp"

namespace plait {
namespace {

// Whether a call on several servers runs one pattern over all ranks.
bool ascend950_stays_flat(const SelectorInput& call) {
  if (!call.even || !call.in_flight || call.devices == 1) return true;
  if (call.op == Op::allgather) return call.share() <= MiB;
  if (call.op != Op::reduce_scatter) return call.bytes <= 32 * MiB;
  return call.share() <= 4 * MiB && (call.ranks < 256 || call.bytes < GiB);
}

// The limits are from the vendor's sources, except that of 9.2: there the sources keep 1 GiB, but
// the timings show a detour at 128 MiB and none at 32 MiB.
bool ascend950_splits_on_one_server(const SelectorInput& call) {
  if (call.op == Op::allreduce) return call.in_flight && call.bytes > 4 * GiB;
  return call.op == Op::allgather &&
         call.bytes > (call.release() >= CannRelease{9, 2} ? 64 * MiB : GiB);
}

Detour ascend950_detour(const SelectorInput& call) {
  if (is_alltoall(call.op) || is_point_to_point(call.op)) return Detour::none;
  if (call.servers == 1) return ascend950_splits_on_one_server(call) ? Detour::half : Detour::none;
  // A flat pattern takes all its channels from the layer of the network that joins all ranks.
  return call.pods == 1 && ascend950_stays_flat(call) ? Detour::all : Detour::none;
}

StockChoice ascend950_collective(const SelectorInput& call) {
  if (call.servers == 1) {
    if (call.op == Op::allreduce && call.bytes <= 8 * MiB) {
      return {hccl_patterns("one-shot"), "up to 8 MiB on one mesh"};
    }
    const bool splits =
        call.team.cluster().product().detour && ascend950_splits_on_one_server(call);
    return {hccl_patterns("mesh"), splits ? "one mesh, and the switch beside it" : "one mesh"};
  }
  if (ascend950_stays_flat(call)) {
    return {hccl_patterns("nhr"), "short calls, and irregular servers, are flat"};
  }
  if (call.bytes <= 4 * GiB) {
    return {parallel_levels(), "mesh and NHR in parallel up to 4 GiB"};
  }
  return {hccl_patterns("mesh+nhr"), "one level after the other"};
}

}  // namespace

ChipSelector ascend950_selector() {
  return {.collective = ascend950_collective,
          .alltoall = full_mesh_alltoall,
          .detour = ascend950_detour};
}

}  // namespace plait
