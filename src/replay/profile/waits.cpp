// Separates a call's own time from the waits for late members. The profiler's own split is no help:
// for most large calls it shows neither a wait nor a transfer.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "core/fabric/call.hpp"
#include "core/text/units.hpp"
#include "replay/profile/inference.hpp"

namespace plait::replay::profile {
namespace {

/// Ranks of one host agree on the time to within this.
constexpr Seconds clock_noise = 20e-6;

/// Whether no member can finish before all have started.
bool needs_all_members(Op op) { return !has_root(op) && !is_point_to_point(op); }

const Part* part_of(const MeasuredCall& call, Rank rank) {
  const auto part = std::ranges::lower_bound(call.parts, rank, {}, &Part::rank);
  return part != call.parts.end() && part->rank == rank ? &*part : nullptr;
}

/// What to add to the times of `rank` to put them on the clock of `known`. Members end a call at
/// about the same time, but a slow link also makes some end later than others. So a clock is moved
/// only if it must be wrong, because a call ends on one rank before it begins on the other.
Seconds clock_difference(const std::vector<const MeasuredCall*>& calls, Rank known, Rank rank) {
  std::vector<double> differences;
  std::size_t disjoint = 0;
  bool is_impossible = false;
  for (const MeasuredCall* const call : calls) {
    const Part* const a = part_of(*call, known);
    const Part* const b = part_of(*call, rank);
    if (a == nullptr || b == nullptr) continue;
    differences.push_back(a->record.end() - b->record.end());
    if (std::max(a->record.start, b->record.start) >
        std::min(a->record.end(), b->record.end()) + clock_noise) {
      ++disjoint;
      is_impossible |= needs_all_members(call->op());
    }
  }
  return is_impossible || 2 * disjoint > differences.size() ? lower_median(differences) : 0;
}

/// Whether the members' times can be compared as they stand.
bool is_on_one_clock(const MeasuredCall& call, const ClockShifts& shifts) {
  Seconds last_start = 0;
  Seconds first_end = call.parts.front().record.end();
  for (const Part& part : call.parts) {
    if (shifts.at(part.rank) != shifts.at(call.parts.front().rank)) return false;
    last_start = std::max(last_start, part.record.start);
    first_end = std::min(first_end, part.record.end());
  }
  return !needs_all_members(call.op()) || last_start <= first_end + clock_noise;
}

/// The most that the call can have taken, going by one rank's transfers. It is needed where the
/// last rank to arrive may be one that was not profiled.
Seconds own_time_shown(const MeasuredCall& call, const CallRecord& record, int ranks,
                       const ProfileOptions& options) {
  // Launching the tasks, copying locally and signalling come on top of the transfers.
  constexpr double overhead_factor = 1.15;
  constexpr Seconds overhead = 100e-6;
  // At Level0 there are no transfers, so the links' usual rate stands in for them.
  const double moved = static_cast<double>(call.bytes) * (call.op() == Op::allreduce ? 2 : 1);
  const Seconds sdma = record.lists_transfers ? record.sdma.time : moved / options.link_bandwidth;
  if (sdma + record.rdma.time == 0) return std::max(0.0, record.duration - record.signal_wait);

  const auto over = [&](int links) {
    return (sdma / links + record.rdma.time) * overhead_factor + overhead;
  };
  if (record.duration <= over(1)) return record.duration;
  return over(std::clamp(ranks, 2, std::max(2, options.ranks_per_server)) - 1);
}

}  // namespace

ClockShifts align_clocks(const Records& records, Profile& profile) {
  std::vector<std::vector<const MeasuredCall*>> calls_of_groups(profile.groups.size());
  std::map<Rank, std::set<int>> groups_of_ranks;
  for (const MeasuredCall& call : profile.calls) {
    calls_of_groups[call.group].push_back(&call);
    for (const Part& part : call.parts) groups_of_ranks[part.rank].insert(call.group);
  }
  ClockShifts shifts;
  Seconds largest = 0;
  // The groups that have an aligned member. Close ranks mostly share a clock, so they go first.
  std::set<std::tuple<Rank, int, Rank>> frontier;
  std::set<int> reached;
  const auto align = [&](Rank rank, Seconds shift) {
    shifts[rank] = shift;
    largest = std::max(largest, std::abs(shift));
    for (const int group : groups_of_ranks[rank]) {
      if (!reached.insert(group).second) continue;
      const auto [low, high] = std::ranges::minmax(profile.groups[group].members);
      frontier.emplace(high - low, group, rank);
    }
  };
  for (const auto& [first, facts] : records.ranks) {
    if (!shifts.contains(first)) align(first, 0);
    while (!frontier.empty()) {
      auto [width, group, known] = frontier.extract(frontier.begin()).value();
      for (const Rank rank : profile.groups[group].members) {
        if (!groups_of_ranks[rank].contains(group)) continue;
        if (!shifts.contains(rank)) {
          align(rank, shifts[known] + clock_difference(calls_of_groups[group], known, rank));
        }
        // Each is held against the one before, so that a server's ranks move together.
        known = rank;
      }
    }
  }
  if (largest > 0) {
    profile.notes.push_back(fmt::format(
        "The ranks' clocks differ by up to {}, and were aligned on the ends of their calls.",
        text::format_duration(largest)));
  }
  return shifts;
}

void separate_waits(const ClockShifts& shifts, const ProfileOptions& options, Profile& profile) {
  std::set<int> unreliable;
  for (const MeasuredCall& call : profile.calls) {
    if (!is_on_one_clock(call, shifts)) unreliable.insert(call.group);
  }
  for (MeasuredCall& call : profile.calls) {
    // Without a common clock, the member that took the least time is the one that came last.
    const bool by_duration = unreliable.contains(call.group);
    const CallRecord& last = std::ranges::max_element(call.parts, {}, [&](const Part& part) {
                               return by_duration ? -part.record.duration : part.record.start;
                             })->record;
    Seconds shown = 0;
    for (Part& part : call.parts) {
      const CallRecord& record = part.record;
      part.wait = by_duration ? record.duration - last.duration
                              : std::min(record.duration, last.start - record.start);
      call.own = std::max(call.own, record.duration - part.wait);
      shown = std::max(shown, own_time_shown(call, record, profile.group_of(call).size(), options));
    }
    if (profile.is_whole(call)) continue;
    call.absent_wait = std::max(0.0, call.own - shown);
    call.own -= call.absent_wait;
  }
}

}  // namespace plait::replay::profile
