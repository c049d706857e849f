// Small things that most algorithms need: a call's data, round sizes, and common obstacles.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/algorithms/schedule_policy.hpp"
#include "core/algorithms/team.hpp"
#include "core/fabric/lane_scope.hpp"
#include "plait/collective.hpp"

namespace plait {

constexpr bool is_alltoall(Op op) {
  return op == Op::alltoall || op == Op::alltoallv || op == Op::alltoallvc;
}
/// Whether the data is a share for each rank, which that rank supplies or receives.
constexpr bool has_shares(Op op) {
  return op == Op::allgather || op == Op::allgatherv || op == Op::reduce_scatter ||
         op == Op::reduce_scatterv || op == Op::scatter;
}

/// The side of a call that holds all the data. Its lengths are the same on every rank.
const Blocks& data_of(const Call& call);
/// The call on at most `most` bytes of each block, from `skip` bytes in.
Call window_of(Call call, Bytes skip, Bytes most);
/// What is left of a collective when a rank has no peers.
void copy_own_share(LaneScope& scope, const Call& call);
/// Adds the upper half of contiguous slots onto the lower half, again and again, and returns the
/// first slot, which then holds the result. That takes log2 of their number in tasks.
Slice fold(LaneScope& scope, const Blocks& slots);

/// The scope on the main lane, which forks and issues its work as the policy says.
LaneScope main_scope(Fabric& fabric, const Team& team, const Call& call,
                     const SchedulePolicy& policy);

/// An estimate of what an exchange among all of `ranks` costs in handshakes, forks and joins.
Seconds exchange_time(const EngineCosts& costs, int ranks);

/// A stage of a pipeline that calls a member of `owner`.
template <class Owner>
LaneScope::Stage stage(int lag, const Owner* owner,
                       void (Owner::*work)(LaneScope&, int chunk) const) {
  return {lag, std::bind_front(work, owner)};
}

/// The scratch that algorithms may use: all of it, up to 64 GiB.
Slice all_scratch(const Team& team);
/// Equal parts of an area.
Blocks buffers_in(Slice area, int count, const Team& team, const Call& call);

/// The unit in which data is best cut: the product's alignment, and at least an element.
Bytes unit_of(const Team& team, const Call& call);
/// Every window is unrolled into tasks of its own, so a schedule of more would not fit in memory.
inline constexpr Bytes most_windows = Bytes{1} << 20;
/// The length of equal windows that cut `length` into at least `chunks`, and are at most `room`
/// long. It is 0 if no element fits, or if it would take more than `most_windows`.
Bytes window_for(Bytes length, Bytes room, int chunks, const Team& team, const Call& call);

/// The wording of common obstacles.
std::string not_served(const Call& call);
std::string uneven_servers(const Call& call);
std::string single_island();
std::string scratch_too_small(const Team& team);
std::optional<std::string> too_many_channels(const Team& team, int channels);

}  // namespace plait
