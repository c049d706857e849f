#include "core/planner/deployment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/planner/estimate.hpp"
#include "core/planner/selection.hpp"
#include "core/stock/stock.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

// The cost model cannot tell which of two engines wins a call this close, so the vendor keeps it.
constexpr double margin_between_engines = 1.05;

// What Plait leaves to the vendor whatever the times are, and whatever the user has pinned.
std::optional<std::string> reason_not_to_serve(const Team& team, const Call& call) {
  const Chip chip = team.cluster().product().chip;
  if (chip == Chip::ascend910) return "the Ascend 910 offers no primitives to operators";
  if (chip == Chip::ascend950 && team.shape().pods.count() > 1) {
    return "the Ascend 950's AICPU cannot use RoCE between super-pods";
  }
  if (is_point_to_point(call.op)) return "it is a point-to-point call";
  if (reduces(call.op) && !Link{.in_flight = InFlight::basic}.reduces(call.type, call.reduction)) {
    return fmt::format("no primitive offers {} of {}", name(call.reduction), name(call.type));
  }
  return std::nullopt;
}

// The limits are those of the vendor's AllGather and ReduceScatter selectors.
bool a2_has_kernel_over_roce(const Team& team, const Call& call) {
  const Grouping& islands = team.shape().islands;
  if (call.op != Op::allgather && call.op != Op::reduce_scatter) return false;
  if (islands.count() == 1 || !islands.is_even()) return false;
  const Bytes bytes = data_of(call).total();
  const bool doubles = is_power_of_two(islands.count());
  return bytes <= 16 * MiB && bytes / team.size() <= (doubles ? 256 * KiB : 128 * KiB);
}

// `stock` keeps uneven servers off the vector cores, but these two selectors do not ask about them.
bool a3_has_kernel_for_uneven_servers(const Team& team, const Call& call) {
  if (team.shape().pods.count() > 1 || team.shape().islands.is_even()) return false;
  return is_alltoall(call.op) || (call.op == Op::broadcast && data_of(call).total() <= MiB);
}

// No call ends sooner on the team's engine, which matters only when engines are compared.
Seconds shortest_call(const Team& team) {
  const EngineCosts& costs = team.cluster().product().device.costs(team.engine());
  return costs.launch + costs.shortest;
}

Seconds expected_time(const Team& team, const Call& call, const Choice& choice,
                      Seconds limit = no_limit) {
  const Estimator estimator(team, call);
  const Engine engine = team.engine();
  if (estimator.uncrowded().time(choice.algorithm, engine, most_overestimate * limit) == no_limit) {
    return no_limit;
  }
  const Timed rough{choice.algorithm, estimator.time(choice.algorithm, engine)};
  // A part of the call could not be checked in the same number of chunks, which is not known here.
  const Timed checked = checked_time(rough, team, call, engine);
  return std::max(shortest_call(team),
                  (checked.checked == Checked::in_full ? checked : rough).time);
}

// `vendors` is the team on the engine that the vendor would use for this call.
bool stock_is_faster(const Team& team, const Choice& ours, const Team& vendors, const Call& call,
                     std::string_view hccl_algo) {
  const Seconds time = margin_between_engines * expected_time(team, call, ours);
  try {
    const Choice stock =
        Planner(vendors, {.hccl_algo = std::string(hccl_algo)}).choose(call, "stock");
    return expected_time(vendors, call, stock, time) < time;
  } catch (const Unsupported&) {
    return false;  // As when every rank needs a channel to every other, and has too few.
  }
}

// The teams as which the vendor may run a vector kernel for this call.
std::vector<Team> vector_teams(const Team& team, const Call& call) {
  std::vector<Team> teams{stock_team(team.on(Engine::aiv), call)};
  // A3's other engines always reduce in order, so such a team does not tell whether the user has
  // asked for that. If not, the vector cores use their faster, unordered kernels.
  if (team.cluster().product().chip == Chip::a3 && reduces(call.op) &&
      team.determinism() == Determinism::repeatable) {
    const TeamOptions unordered{.engine = Engine::aiv, .scratch = team.limits().scratch};
    teams.push_back(stock_team(Team(team.cluster(), team.members(), unordered), call));
  }
  std::erase_if(teams, [](const Team& vendors) { return vendors.engine() != Engine::aiv; });
  return teams;
}

std::string faster_on(Engine engine) {
  return fmt::format("it is expected to be faster on {}", name(engine));
}

}  // namespace

bool is_beyond_stock(const Team& team, const Call& call, ExpansionMode vendor_mode) {
  const Chip chip = team.cluster().product().chip;
  if (chip == Chip::ideal || chip == Chip::ascend910) return false;
  if (vendor_mode == ExpansionMode::aiv_only) return true;
  if (vendor_mode == ExpansionMode::ccu) return chip == Chip::ascend950;
  if (vendor_mode != ExpansionMode::aiv) return false;
  if (chip == Chip::a2) return a2_has_kernel_over_roce(team, call);
  if (chip == Chip::a3) return a3_has_kernel_for_uneven_servers(team, call);
  return call.op != Op::allgatherv && call.op != Op::reduce_scatterv;
}

std::optional<std::string> reason_to_forward(const Planner& planner, const Call& call,
                                             const Choice& ours, ExpansionMode vendor_mode,
                                             std::string_view hccl_algo) {
  const Team& team = planner.team();
  const Product& product = team.cluster().product();
  if (auto reason = reason_not_to_serve(team, call)) return reason;
  if (ours.pinned) return std::nullopt;
  if (is_beyond_stock(team, call, vendor_mode)) {
    return fmt::format("Plait cannot time what it runs in the mode {}", name(vendor_mode));
  }

  Engine engine = vendor_engine_for(product, vendor_mode, call.op);
  if (engine == Engine::aiv) {
    const std::vector<Team> kernels = vector_teams(team, call);
    if (!kernels.empty() && call.op == Op::alltoallv) {
      return "its vector cores are faster for short blocks, and no rank knows the others' counts";
    }
    for (const Team& vendors : kernels) {
      if (stock_is_faster(team, ours, vendors, call, hccl_algo)) return faster_on(engine);
    }
    // Unlike `stock`, the vendor's AlltoAll leaves the vector cores when its blocks are long.
    if (!kernels.empty() && call.op != Op::alltoall) return std::nullopt;
    engine = product.vendor_engine;
  }
  // The planner and a tuning table have compared with the usual engine, and with no other.
  const bool loses = engine == product.vendor_engine
                         ? ours.prefer_vendor
                         : stock_is_faster(team, ours, team.on(engine), call, hccl_algo);
  return loses ? std::optional(faster_on(engine)) : std::nullopt;
}

}  // namespace plait
