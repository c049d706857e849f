#include "core/stock/vector_kernel_rules.hpp"

#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/stock/stock.hpp"

namespace plait {
namespace {

// The limits are those of the vendor's AllGather and ReduceScatter selectors.
bool a2_has_kernel_over_roce(const Team& team, const Call& call) {
  const Grouping& islands = team.shape().islands;
  if (call.op != Op::allgather && call.op != Op::reduce_scatter) return false;
  if (islands.count() == 1 || !islands.is_even()) return false;
  const Bytes bytes = data_of(call).total();
  const bool doubles = is_power_of_two(islands.count());
  return bytes <= 16 * MiB && bytes / team.size() <= (doubles ? 256 * KiB : 128 * KiB);
}

// `stock` has no vector kernel for servers with unequal numbers of ranks, but the vendor's AlltoAll
// and Broadcast selectors do not check for that.
bool a3_has_kernel_for_uneven_servers(const Team& team, const Call& call) {
  if (team.shape().pods.count() > 1 || team.shape().islands.is_even()) return false;
  return is_alltoall(call.op) || (call.op == Op::broadcast && data_of(call).total() <= MiB);
}

}  // namespace

// A new chip does not compile until it has a case here.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"
bool is_beyond_stock(const Team& team, const Call& call, ExpansionMode vendor_mode) {
  const bool always = vendor_mode == ExpansionMode::aiv_only;
  const bool where_possible = vendor_mode == ExpansionMode::aiv;
  switch (team.cluster().product().chip) {
    case Chip::ideal:
    case Chip::ascend910: break;
    case Chip::a2: return always || (where_possible && a2_has_kernel_over_roce(team, call));
    case Chip::a3:
      return always || (where_possible && a3_has_kernel_for_uneven_servers(team, call));
    case Chip::ascend950:
      return always || vendor_mode == ExpansionMode::ccu ||
             (where_possible && call.op != Op::allgatherv && call.op != Op::reduce_scatterv);
  }
  return false;
}
#pragma GCC diagnostic pop

std::vector<Team> vector_kernel_teams(const Team& team, const Call& call) {
  std::vector<Team> teams{stock_team(team.on(Engine::aiv), call)};
  // A3's other engines always reduce in order, so such a team does not tell whether the user has
  // asked for that. If not, the vector cores use their faster, unordered kernels.
  if (team.cluster().product().chip == Chip::a3 && reduces(call.op) &&
      team.determinism() == Determinism::repeatable) {
    const TeamOptions unordered{.engine = Engine::aiv, .scratch = team.limits().scratch};
    teams.push_back(stock_team(Team(team.cluster(), team.members(), unordered), call));
  }
  std::erase_if(teams,
                [](const Team& vendors) { return !traits_of(vendors.engine()).uses_vector_cores; });
  return teams;
}

}  // namespace plait
