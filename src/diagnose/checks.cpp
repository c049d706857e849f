#include "diagnose/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "core/fabric/call.hpp"

namespace plait::diagnose {
namespace {

/// In the largest of the units that leaves a number of 1 or more.
std::string in_units(double value, double step, const std::array<const char*, 4>& units) {
  std::size_t unit = 0;
  for (; unit + 1 < units.size() && value >= step; ++unit) value /= step;
  return value >= 100 ? fmt::format("{:.0f} {}", value, units[unit])
                      : fmt::format("{:.3g} {}", value, units[unit]);
}

}  // namespace

Mend shortening(CallSavings savings) {
  return [by_call = std::move(savings)](Times& times) {
    for (const auto& [call, saved] : by_call)
      times.own[call] = std::max(0.0, times.own[call] - saved);
  };
}

Candidates worst_of(CandidatesByLoss candidates) {
  constexpr std::size_t most = 5;
  Candidates worst;
  for (auto& [loss, candidate] : candidates) {
    if (worst.size() < most) worst.push_back(std::move(candidate));
  }
  return worst;
}

Seconds total_of(const Timeline& timeline, Seconds Event::* part) {
  Seconds total = 0;
  for (const Event& event : timeline.events) total += event.*part;
  return total;
}

std::map<Rank, int> pipeline_stages(const Profile& profile) {
  // Each rank leads to the lowest rank of its pipeline.
  std::vector<Rank> lowest(profile.ranks);
  std::iota(lowest.begin(), lowest.end(), 0);
  const auto first_of = [&](Rank rank) {
    while (lowest[rank] != rank) rank = lowest[rank] = lowest[lowest[rank]];
    return rank;
  };
  for (const MeasuredCall& call : profile.calls) {
    const replay::profile::Group& group = profile.group_of(call);
    if (!is_point_to_point(call.op()) || group.kind != replay::Parallelism::pipeline) continue;
    for (const Rank member : group.members) {
      const Rank a = first_of(member);
      const Rank b = first_of(group.members.front());
      lowest[std::max(a, b)] = std::min(a, b);
    }
  }
  std::map<Rank, int> stages;
  std::vector<int> counted(profile.ranks);
  for (Rank rank = 0; rank < profile.ranks; ++rank) {
    const int stage = counted[first_of(rank)]++;
    if (profile.timelines.contains(rank)) stages[rank] = stage;
  }
  return stages;
}

std::string describe_call(const Profile& profile, int call) {
  const MeasuredCall& measured = profile.calls[call];
  return fmt::format("{} of {} on {}", name(measured.op()),
                     size_text(static_cast<double>(measured.bytes)),
                     profile.group_of(measured).name);
}

std::string time_text(Seconds time) { return in_units(time * 1e9, 1000, {"ns", "us", "ms", "s"}); }
std::string size_text(double bytes) { return in_units(bytes, 1024, {"B", "KiB", "MiB", "GiB"}); }

}  // namespace plait::diagnose
