#include "core/algorithms/grid_axes.hpp"

#include <algorithm>
#include <cmath>

namespace plait {
namespace {

// A rank signals all peers of an axis in every tick, so more servers than this take several axes.
constexpr int longest_server_axis = 8;
// A second order of the axes doubles the transfers, so it must save this part of the time.
constexpr double least_saving = 0.1;

// Whether positions 0 and 1 of every island share a card, and positions 2 and 3, and so on.
bool has_whole_cards(const Team& team) {
  const auto card_of = [&](int index) {
    return team.cluster().place(team.members()[rank_in_grid(team, index)]).card;
  };
  if (team.shape().islands.largest % 2 != 0) return false;
  for (int index = 0; index < team.size(); index += 2) {
    if (card_of(index) != card_of(index + 1)) return false;
  }
  return true;
}

// The largest divisor that makes a short axis or, if there is none, all the servers.
int next_server_axis(int servers) {
  for (int size = longest_server_axis; size > 1; --size) {
    if (servers % size == 0) return size;
  }
  return servers;
}

int lanes_to_fill(const Team& team, const Axis& axis) {
  if (axis.link.posted) return 1;
  const BytesPerSecond of_a_task = std::min(
      axis.link.bandwidth,
      team.cluster().product().device.task_rate(team.engine(), team.cores(), axis.link.kind, true));
  return static_cast<int>(std::min<double>(axis.size() - 1, std::ceil(axis.bandwidth / of_a_task)));
}

}  // namespace

std::optional<std::string> grid_shape_obstacle(const Team& team) {
  const Team::Shape& shape = team.shape();
  if (!team.cluster().product().pod || shape.pods.count() > 1 ||
      !shape.all.group(0).reaches_user_memory()) {
    return "it needs ranks within one super-pod";
  }
  if (team.size() == 1) return "it needs several ranks";
  if (!shape.islands.is_even()) return "it needs equally many ranks on each server";
  return std::nullopt;
}

Rank rank_in_grid(const Team& team, int index) {
  const Grouping& islands = team.shape().islands;
  return islands.groups[index / islands.largest].at(index % islands.largest);
}

std::vector<Axis> axes_of(const Team& team, Rank rank) {
  const Team::Shape& shape = team.shape();
  const Grouping& islands = shape.islands;
  const int index = islands.group_of[rank] * islands.largest + islands.position_of[rank];
  std::vector<Axis> axes;
  int stride = 1;
  const auto add = [&](int size, const Link& link, bool is_direct) {
    if (size == 1) return;
    const int me = index / stride % size;
    std::vector<Rank> ranks(size);
    for (int position = 0; position < size; ++position) {
      ranks[position] = rank_in_grid(team, index + (position - me) * stride);
    }
    Axis& axis = axes.emplace_back(Axis{{Ranks(std::move(ranks)), me, link},
                                        stride,
                                        is_direct,
                                        link.bandwidth * (is_direct ? size - 1 : 1)});
    axis.lanes = lanes_to_fill(team, axis);
    stride *= size;
  };
  if (has_whole_cards(team)) add(2, team.link(rank_in_grid(team, 0), rank_in_grid(team, 1)), true);
  add(islands.largest / stride, islands.link, static_cast<bool>(team.cluster().product().mesh));
  while (stride < team.size()) add(next_server_axis(team.size() / stride), shape.rails.link, false);

  // Peers wait for each other's lanes, so those of one axis must not be made to take turns.
  int lanes = 1;
  for (const Axis& axis : axes) lanes += axis.lanes;
  if (lanes > team.limits().lanes) {
    for (Axis& axis : axes) axis.lanes = 1;
  }
  return axes;
}

double rotated_fraction(const std::vector<Axis>& axes) {
  if (axes.size() == 1 || !axes.front().is_direct) return 0;
  // The times for a byte that crosses the first axis, or all the others, before it has shrunk.
  const Axis& first = axes.front();
  const Seconds direct = (1 - 1.0 / first.size()) / first.bandwidth;
  Seconds switched = 0;
  double left = 1;
  for (const Axis& axis : std::span(axes).subspan(1)) {
    switched += left * (1 - 1.0 / axis.size()) / axis.bandwidth;
    left /= axis.size();
  }
  // Each time is linear in the fraction, and this is where the two meet.
  const Seconds switched_second = switched / first.size();
  const double fraction =
      (direct - switched_second) / (direct * (1 - left) + switched - switched_second);
  return fraction * (1 - left) < least_saving ? 0 : std::min(fraction, 1.0);
}

}  // namespace plait
