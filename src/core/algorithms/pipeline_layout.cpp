#include "core/algorithms/pipeline_layout.hpp"

#include "core/algorithms/pattern.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait {
namespace {

constexpr int ring_buffers = 3;

// One rank's share of a window of the call's data, in bytes.
double share_in(Bytes window, const Team& team, const Call& call) {
  return static_cast<double>(window) / (has_shares(call.op) ? 1 : team.size());
}

// The fraction of each share that the relief takes: as much as the NICs can move in the one step
// for which they would idle. It is 0 if that saves less time than the extra handshakes cost, or if
// the traffic between islands shares a port with the traffic within them.
double relieved_part(const Team& team, const Call& call, double share) {
  const Team::Shape& shape = team.shape();
  const Product& product = team.cluster().product();
  const bool port_is_shared = product.port && !shape.rails.link.posted;
  const bool unequal = has_shares(call.op) && !data_of(call).all_equal();
  if (!shape.islands.is_even() || shape.islands.largest == 1 || port_is_shared || unequal) return 0;

  const int ranks = shape.islands.largest;
  const int others = shape.islands.count() - 1;
  const Seconds mesh_step = share / shape.islands.link.bandwidth * (product.port ? ranks - 1 : 1);
  const Seconds staging = share / product.device.copy;
  const Seconds all_over_nics =
      ranks * (others * share / shape.rails.link.bandwidth + (others + 1) * staging);
  const Seconds idle = mesh_step - staging - 3 * shape.rails.link.latency * ceil_log2(others + 1);
  const double part = idle / (mesh_step + all_over_nics);

  const EngineCosts& costs = product.device.costs(team.engine());
  return part * others * mesh_step > exchange_time(costs, ranks) ? part : 0;
}

}  // namespace

PipelineLayout::PipelineLayout(const SchedulePolicy& policy, const Team& team, const Call& call)
    : unordered(team.determinism() == Determinism::none &&
                team.shape().all.link.reduces(call.type, call.reduction)),
      eager(policy.hide_network_handshakes && team.shape().all.link.posted),
      part(policy.relieve_mesh
               ? relieved_part(team, call, share_in(data_of(call).longest(), team, call))
               : 0) {
  const Grouping& islands = team.shape().islands;
  const int spare = reduces(call.op) && !unordered ? 3 : 0;
  const Blocks areas =
      buffers_in(all_scratch(team), ring_buffers + spare + (part > 0 ? 1 : 0), team, call);
  const Bytes element = size_of(call.type);
  const Bytes room = areas.longest() - std::min(areas.longest(), 2 * element * team.size());
  buffers = areas.every(0, 1, ring_buffers);
  if (spare > 0) landing = areas.at(ring_buffers);
  if (spare > 0) slots = span_of(areas, ring_buffers + 1, 2);
  relief = areas.at(areas.size() - 1);

  const Bytes length = data_of(call).longest();
  const Bytes shares = has_shares(call.op) ? team.size() : 1;
  Bytes most = has_shares(call.op) ? room / islands.largest : room * 15 / 16 * islands.count();
  if (part > 0) {
    const Bytes relief_room = Workspace::capacity(relief.length, 1, team, call) / shares;
    most = std::min(most, static_cast<Bytes>(static_cast<double>(relief_room) / part));
  }
  window = window_for(length, most, 1, team, call);
  if (window > 0) rounds = static_cast<int>(divide_up(length, window));
  if (part > 0) part = relieved_part(team, call, share_in(window, team, call));
}

}  // namespace plait
