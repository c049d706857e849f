#include "core/algorithms/support.hpp"

#include <fmt/core.h>

#include "core/base/arithmetic.hpp"
#include "core/fabric/view.hpp"

namespace plait {

const Blocks& data_of(const Call& call) {
  const bool in_output =
      call.op == Op::allgather || call.op == Op::allgatherv || call.op == Op::broadcast;
  return in_output ? call.output : call.input;
}

Call window_of(Call call, Bytes skip, Bytes most) {
  call.input = call.input.window(skip, most);
  call.output = call.output.window(skip, most);
  return call;
}

void copy_own_share(LaneScope& scope, const Call& call) {
  if (call.op != Op::broadcast) scope.copy(call.output.at(0), call.input.at(0));
}

Slice fold(LaneScope& scope, const Blocks& slots) {
  for (int left = slots.size(); left > 1; left -= left / 2) {
    scope.reduce(span_of(slots, 0, left / 2), span_of(slots, left - left / 2, left / 2));
  }
  return slots.at(0);
}

LaneScope main_scope(Fabric& fabric, const Team& team, const Call& call,
                     const SchedulePolicy& policy) {
  const EngineCosts& costs = team.cluster().product().device.costs(team.engine());
  const bool spreads = policy.spread_signals && costs.signal > 2 * costs.issue;
  return {fabric, call.type, call.reduction,
          spreads ? LaneScope::Signals::spread : LaneScope::Signals::serial,
          policy.issue_by_stage ? LaneScope::Order::by_stage : LaneScope::Order::by_lane};
}

Seconds exchange_time(const EngineCosts& costs, int ranks) {
  return std::max((3 + ceil_log2(ranks)) * costs.signal + costs.task, 9 * ranks * costs.issue);
}

// The simulator reserves addresses for all scratch that a schedule touches, so even a product with
// unlimited scratch needs a bound.
Slice all_scratch(const Team& team) {
  return {Region::scratch, 0, std::min(team.limits().scratch, 64 * GiB)};
}

Blocks buffers_in(Slice area, int count, const Team& team, const Call& call) {
  const Bytes share = area.length / count;
  const Bytes unit = unit_of(team, call);
  const Bytes length = round_down(share, share >= 8 * unit ? unit : size_of(call.type));
  return Blocks::strided(area.window(0, length), count, length);
}

Bytes unit_of(const Team& team, const Call& call) {
  return std::max(team.limits().alignment, size_of(call.type));
}

Bytes window_for(Bytes length, Bytes room, int chunks, const Team& team, const Call& call) {
  const Bytes element = size_of(call.type);
  if (room < element) return 0;
  const Bytes aligned = unit_of(team, call);
  const Bytes unit = room >= aligned ? aligned : element;
  const Bytes windows = std::max<Bytes>(chunks, divide_up(length, round_down(room, unit)));
  if (windows > most_windows) return 0;
  return std::clamp(round_up(divide_up(length, windows), unit), element, std::max(length, element));
}

std::string not_served(const Call& call) { return fmt::format("it has no {}", name(call.op)); }

std::string uneven_servers(const Call& call) {
  return fmt::format("its {} needs equally many ranks on each server", name(call.op));
}

std::string single_island() { return "it needs ranks on several servers"; }

std::string scratch_too_small(const Team& team) {
  return fmt::format("an HCCL buffer of {} bytes is too small for it on {} ranks",
                     team.limits().scratch, team.size());
}

std::optional<std::string> too_many_channels(const Team& team, int channels) {
  // Signals between lanes come out of the same budget. A scope uses at most as many lanes as one
  // lane has signals, and each lane may need a signal from every other.
  const int lanes = std::min(team.limits().lanes, signals_per_channel);
  const int budget =
      std::max(0, team.limits().signals - lanes * lanes) / LaneScope::channel_signals;
  if (channels <= budget) return std::nullopt;
  return fmt::format("it needs {} channels, and a device has signals for {}", channels, budget);
}

}  // namespace plait
