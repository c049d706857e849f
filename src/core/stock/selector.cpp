#include "core/stock/selector.hpp"

#include "core/algorithms/composition.hpp"

namespace plait {

SelectorInput::SelectorInput(const Team& for_team, const Call& call, HcclAlgo::Wish wanted)
    : team(for_team),
      op(call.op),
      wish(std::move(wanted)),
      ranks(team.size()),
      servers(team.shape().islands.count()),
      devices(team.shape().islands.largest),
      pods(team.shape().pods.count()),
      even(team.shape().islands.is_even()),
      bytes(is_alltoall(op) ? 0 : data_of(call).total()),
      in_flight(!reduces(op) || team.shape().all.link.reduces(call.type, call.reduction)) {}

std::string SelectorInput::between_servers(std::string_view usual) const {
  const bool is_pattern = wish.servers != "mesh" && Composition::parse(wish.servers).has_value();
  return is_pattern ? wish.servers : std::string(usual);
}

std::string SelectorInput::fixed_rule(int count, std::string_view logarithmic) const {
  return between_servers(count < 8 && !is_power_of_two(count) ? "ring" : logarithmic);
}

std::string SelectorInput::tree_if_short(std::string pattern, Bytes length) const {
  const bool is_short =
      (op == Op::allreduce && length <= 256 * KiB) || (op == Op::broadcast && length <= 2 * MiB);
  return pattern == "nhr" && is_short ? "tree" : std::move(pattern);
}

StockChoice full_mesh_alltoall(const SelectorInput& /*call*/) {
  return {hccl_direct_alltoall(), "a direct full mesh"};
}

StockChoice alltoall_between_meshes(const SelectorInput& call, bool can_pipeline) {
  if (call.servers == 1) return full_mesh_alltoall(call);
  if (!call.even || call.devices == 1) {
    return {hccl_pairwise(), "servers are uneven, or hold one rank"};
  }
  if (call.op != Op::alltoall) {
    return {hccl_direct_alltoall(), "uneven blocks are not balanced over the NICs"};
  }
  if (!can_pipeline) return {hccl_staged_alltoall(), "staged, since it cannot pipeline"};
  return {hccl_pipelined_alltoall(), "the HCCL buffer is at least 80 MiB"};
}

}  // namespace plait
