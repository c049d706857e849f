#include "core/planner/deployment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "core/algorithms/shape.hpp"
#include "core/fabric/call.hpp"
#include "core/planner/estimate.hpp"
#include "core/planner/selection.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

// The cost model cannot rank two engines whose times are within 5%, so the vendor keeps a call
// unless Plait is faster by more than that.
constexpr double margin_between_engines = 1.05;

// Why Plait cannot serve the call at all, whatever the times are and whatever algorithm the user
// has chosen.
std::optional<std::string> reason_not_to_serve(const Team& team, const Call& call) {
  const ChipTraits& chip = traits_of(team.cluster().product().chip);
  if (!chip.primitives.exist) {
    return fmt::format("{} offers no primitives to operators", chip.names.full);
  }
  if (!chip.primitives.aicpu_uses_roce && team.shape().pods.count() > 1) {
    return fmt::format("{}'s AICPU cannot use RoCE between super-pods", chip.names.full);
  }
  if (is_point_to_point(call.op)) return "it is a point-to-point call";
  if (reduces(call.op) && !Link{.in_flight = InFlight::basic}.reduces(call.type, call.reduction)) {
    return fmt::format("no primitive offers {} of {}", name(call.reduction), name(call.type));
  }
  return std::nullopt;
}

// No call ends sooner on the team's engine. This floor is the same for all algorithms on one
// engine, so it matters only when two engines are compared.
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
  // A check of only a part of the call is no better than the estimate: it would need the whole
  // call's number of chunks, which is not known here.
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

std::string faster_on(Engine engine) {
  return fmt::format("it is expected to be faster on {}", name(engine));
}

}  // namespace

std::optional<std::string> reason_to_forward(const Planner& planner, const Call& call,
                                             const Choice& ours, ExpansionMode vendor_mode,
                                             std::string_view hccl_algo) {
  const Team& team = planner.team();
  const Product& product = team.cluster().product();
  if (auto reason = reason_not_to_serve(team, call)) return reason;
  if (ours.pinned) return std::nullopt;
  if (team.has_symmetric_buffers() && call.op == Op::alltoall) {
    return "only its AlltoAll uses symmetric memory";
  }
  if (is_beyond_stock(team, call, vendor_mode)) {
    return fmt::format("Plait cannot time what it runs in the mode {}", name(vendor_mode));
  }

  Engine engine = vendor_engine_for(product, vendor_mode, call.op);
  if (traits_of(engine).uses_vector_cores) {
    const std::vector<Team> kernels = vector_kernel_teams(team, call);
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
  // `prefer_vendor` comes from the planner's or a tuning table's comparison with the vendor's usual
  // engine. Any other engine must be compared here.
  const bool loses = engine == product.vendor_engine
                         ? ours.prefer_vendor
                         : stock_is_faster(team, ours, team.on(engine), call, hccl_algo);
  return loses ? std::optional(faster_on(engine)) : std::nullopt;
}

}  // namespace plait
