// HCCL has a selector for each chip: the rules that pick an algorithm for a call. This is what the
// selectors have in common. docs/stock.md lists their rules.
#pragma once

#include <string>
#include <string_view>

#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/stock/stock.hpp"
#include "core/stock/vendor_algorithms.hpp"

namespace plait {

/// What a selector knows about a call. It is the same on every rank.
struct SelectorInput {
  SelectorInput(const Team& for_team, const Call& call, HcclAlgo::Wish wanted);

  /// AllGather(V) or ReduceScatter(V).
  bool gathers_or_scatters() const { return has_shares(op) && op != Op::scatter; }
  /// Whether reductions must give the same bits in every run.
  bool deterministic() const { return team.determinism() != Determinism::none; }
  Bytes share() const { return bytes / ranks; }

  /// The pattern between servers: the one that HCCL_ALGO names, or else `usual`.
  std::string between_servers(std::string_view usual) const;
  /// The same where HCCL has no cost model. Its fixed rule takes a ring for fewer than 8 servers
  /// whose `count` is no power of two, and otherwise the pattern `logarithmic`.
  std::string fixed_rule(int count, std::string_view logarithmic) const;
  /// `pattern`, unless it is NHR on so short a `length` that HCCL sends all down one tree.
  std::string tree_if_short(std::string pattern, Bytes length) const;

  const Team& team;
  Op op;
  HcclAlgo::Wish wish;
  int ranks;
  /// The selectors count each island as a server.
  int servers;
  /// The ranks of the fullest server.
  int devices;
  /// Super-pods. On a product without them, each physical server counts as one.
  int pods;
  /// Whether all servers hold equally many ranks.
  bool even;
  /// The whole buffer. It is 0 for the AlltoAlls, whose rules ignore sizes.
  Bytes bytes;
  /// False if the call reduces and some link cannot do that in flight.
  bool in_flight;

  CannRelease release() const { return team.cluster().product().cann; }
};

/// One chip's rules, for the calls that stock_choice does not settle alike on all chips.
struct ChipSelector {
  /// For every collective but the AlltoAlls.
  StockChoice (*collective)(const SelectorInput&);
  StockChoice (*alltoall)(const SelectorInput&);
  /// Whether a call runs on the vector cores when HCCL_OP_EXPANSION_MODE asks for them. Null if the
  /// chip's vector kernels are not modelled.
  bool (*has_vector_kernel)(const SelectorInput&) = nullptr;
  /// The most vector cores that an AlltoAll kernel gives one peer.
  int alltoall_cores_per_peer = 1;
  /// How a call uses the switch beside the mesh. Null if no call does.
  Detour (*detour)(const SelectorInput&) = nullptr;
};

ChipSelector ascend910_selector();
ChipSelector a2_selector();
ChipSelector a3_selector();
ChipSelector ascend950_selector();
/// The ideal product borrows A2's rules, without the barrier mesh and the vector kernels.
ChipSelector ideal_selector();

/// The AlltoAll rule for ranks that all reach each other directly.
StockChoice full_mesh_alltoall(const SelectorInput& call);
/// The AlltoAll rules for meshes that RoCE joins, which the 910 and A2 share.
StockChoice alltoall_between_meshes(const SelectorInput& call, bool can_pipeline);

}  // namespace plait
