// HCCL's selector for the Ascend 910, whose server holds two meshes of four NPUs.
#include "core/stock/selector.hpp"

namespace plait {
namespace {

StockChoice ascend910_collective(const SelectorInput& call) {
  // `servers` counts the meshes, and `pods` the physical servers.
  const bool one_server = call.pods == 1 && call.ranks <= 8;
  if (one_server && call.op == Op::allreduce && call.bytes <= MiB &&
      (call.ranks == 4 || call.ranks == 8)) {
    return {hccl_patterns("doubling"), "a small AllReduce on one server"};
  }
  if (call.servers == 1) return {hccl_patterns("mesh"), "one mesh"};
  if (one_server || !call.even) return {hccl_patterns("ring"), "a ring through both meshes"};
  const std::string across = call.fixed_rule(call.servers, "rhd");
  return {hccl_patterns("mesh+" + across + (has_shares(call.op) ? "-wide" : "")),
          "the fixed rule between servers"};
}

StockChoice ascend910_alltoall(const SelectorInput& call) {
  return alltoall_between_meshes(call, /*can_pipeline=*/false);
}

}  // namespace

ChipSelector ascend910_selector() {
  return {.collective = ascend910_collective, .alltoall = ascend910_alltoall};
}

}  // namespace plait
