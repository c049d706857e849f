// HCCL's selector for the Ascend 950, on the AICPU. Its rules for the vector cores and the CCU are
// not modelled.
#include "core/stock/selector.hpp"

namespace plait {
namespace {

StockChoice ascend950_collective(const SelectorInput& call) {
  if (call.servers == 1) {
    if (call.op == Op::allreduce && call.bytes <= 8 * MiB) {
      return {hccl_patterns("one-shot"), "up to 8 MiB on one mesh"};
    }
    return {hccl_patterns("mesh"), "one mesh"};
  }
  if (!call.even || !call.in_flight || call.bytes <= 32 * MiB) {
    return {hccl_patterns("nhr"), "flat up to 32 MiB"};
  }
  if (call.bytes <= 4 * GiB) {
    return {hccl_overlapped_patterns("mesh+nhr"), "mesh and NHR in parallel up to 4 GiB"};
  }
  return {hccl_patterns("mesh+nhr"), "one level after the other"};
}

}  // namespace

ChipSelector ascend950_selector() {
  return {.collective = ascend950_collective, .alltoall = full_mesh_alltoall};
}

}  // namespace plait
