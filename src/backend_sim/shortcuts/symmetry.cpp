#include "backend_sim/shortcuts/symmetry.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "backend_sim/device/id_map.hpp"
#include "core/base/hash.hpp"

namespace plait::sim {
namespace {

using Colours = std::vector<std::uint64_t>;

std::uint64_t colour_of(double number) { return std::bit_cast<std::uint64_t>(number); }

std::uint64_t colour_of_outage(const Fault* outage) {
  return colour_of(outage == nullptr ? never : outage->down_at);
}

// For each element, the first with the same colour.
std::vector<std::int32_t> representatives_of(std::span<const std::uint64_t> colours) {
  IdMap<std::uint64_t, std::int32_t> firsts;
  std::vector<std::int32_t> representatives(colours.size());
  for (std::int32_t index = 0; index < std::ssize(colours); ++index) {
    representatives[index] = firsts.try_emplace(colours[index], index).first->second;
  }
  return representatives;
}

RankClasses classes_of(const Colours& colours) {
  RankClasses classes{representatives_of(colours)};
  std::vector<int> sizes(colours.size());
  for (const Rank representative : classes.representatives) {
    classes.count += sizes[representative]++ == 0 ? 1 : 0;
  }
  classes.has_single = std::ranges::count(sizes, 1) > 0;
  return classes;
}

Colours own_colours(const Channels& channels, Likeness likeness) {
  IdMap<Rank, std::uint64_t> faults;
  for (const Fault& fault : channels.team().cluster().faults()) {
    if (fault.part != Fault::Part::npu) continue;
    faults[fault.rank] += mix(colour_of(fault.late_by), colour_of(fault.down_at));
  }
  Colours colours;
  for (Rank rank = 0; rank < channels.team().size(); ++rank) {
    const RankSignature& signature = channels.signatures()[rank];
    const auto fault = faults.find(channels.device(rank));
    colours.push_back(mix(likeness == Likeness::tasks ? signature.tasks : signature.skeleton,
                          fault == faults.end() ? 0 : fault->second));
  }
  return colours;
}

Colours bandwidth_colours(const SurvivingRoutes& routes) {
  Colours colours(routes.cluster().wires());
  for (WireId wire = 0; wire < std::ssize(colours); ++wire) {
    colours[wire] = scramble(colour_of(routes.bandwidth(wire)));
  }
  return colours;
}

// The level and the tier decide a link's kind and latency.
std::uint64_t colour_of_link(const Cluster& cluster, Rank a, Rank b) {
  const Level level = cluster.level(a, b);
  return mix(static_cast<std::uint64_t>(level),
             level == Level::spine ? cluster.switch_fabric().meeting_tier(a, b) : 0);
}

// A device outside the team represents itself.
std::vector<std::int32_t> by_device(const Channels& channels,
                                    std::span<const Rank> representatives) {
  std::vector<std::int32_t> devices(channels.team().cluster().ranks());
  std::iota(devices.begin(), devices.end(), 0);
  for (Rank rank = 0; rank < channels.team().size(); ++rank) {
    devices[channels.device(rank)] = channels.device(representatives[rank]);
  }
  return devices;
}

}  // namespace

RankClasses each_rank_alone(int ranks) {
  RankClasses classes{std::vector<Rank>(ranks), ranks, true, true};
  std::iota(classes.representatives.begin(), classes.representatives.end(), 0);
  return classes;
}

std::optional<RankClasses> coarsest_classes(const Channels& channels, Likeness likeness) {
  const Cluster& cluster = channels.team().cluster();
  SurvivingRoutes routes(cluster);
  Colours colours = own_colours(channels, likeness);
  const bool matched = channels.for_each([&](const Channel& channel) {
    const Rank from = channels.device(channel.rank);
    const Rank to = channels.device(channel.peer);
    const Level kind = std::min(cluster.level(from, to), Level::network);
    colours[channel.rank] =
        mix(mix(colours[channel.rank], static_cast<std::uint64_t>(kind)),
            colour_of_outage(routes.outage(from, to, channels.team().detour())));
  });
  return matched ? std::optional(classes_of(colours)) : std::nullopt;
}

Refinement::Refinement(const Channels& channels)
    : channels_(channels),
      routes_(channels.team().cluster()),
      rank_colours_(own_colours(channels, Likeness::tasks)),
      wire_colours_(bandwidth_colours(routes_)),
      classes_(classes_of(rank_colours_)) {}

bool Refinement::refine() {
  const Cluster& cluster = channels_.team().cluster();
  const Detour detour = channels_.team().detour();
  Colours next_ranks = rank_colours_;
  Colours next_wires = wire_colours_;
  for (std::uint64_t& colour : next_wires) colour = scramble(colour);
  Route route;
  const bool matched = channels_.for_each([&](const Channel& channel) {
    const Rank from = channels_.device(channel.rank);
    const Rank to = channels_.device(channel.peer);
    std::uint64_t seen =
        mix(mix(rank_colours_[channel.peer], channel.far_port), colour_of_link(cluster, from, to));
    if (routes_.has_outages()) seen = mix(seen, colour_of_outage(routes_.outage(from, to, detour)));
    std::uint64_t hop = mix(rank_colours_[channel.rank], channel.port);
    routes_.route(from, to, route, detour);
    for (const WireId wire : route) {
      // A degraded wire is like no other.
      const bool is_degraded = wire >= std::ssize(wire_colours_);
      seen = mix(seen, is_degraded ? wire : wire_colours_[wire]);
      hop = scramble(hop);
      // A sum, because a wire's channels are in no order.
      if (!is_degraded) next_wires[wire] += hop;
    }
    next_ranks[channel.rank] = mix(next_ranks[channel.rank], seen);
  });
  if (colours_ == 0) count_colours();
  rank_colours_ = std::move(next_ranks);
  wire_colours_ = std::move(next_wires);
  classes_ = classes_of(rank_colours_);
  count_colours();
  return matched;
}

void Refinement::count_colours() {
  std::size_t colours = classes_.count;
  const std::vector<std::int32_t> wires = representatives_of(wire_colours_);
  for (WireId wire = 0; wire < std::ssize(wires); ++wire) colours += wires[wire] == wire ? 1 : 0;
  is_stable_ = std::exchange(colours_, colours) == colours;
}

ResourceClasses Refinement::resource_classes() const {
  return {representatives_of(wire_colours_), by_device(channels_, classes_.representatives)};
}

ResourceClasses resource_classes_under(const Channels& channels, const RankClasses& classes) {
  SurvivingRoutes routes(channels.team().cluster());
  Colours wires = bandwidth_colours(routes);
  Colours memories(classes.representatives.begin(), classes.representatives.end());
  for (std::uint64_t& colour : memories) colour = mix(colour, 0);
  Route route;
  channels.for_each([&](const Channel& channel) {
    // The route carries this rank's writes, and the peer's reads.
    const std::uint64_t ours = mix(mix(1, classes.representatives[channel.rank]), channel.port);
    const std::uint64_t theirs =
        mix(mix(2, classes.representatives[channel.peer]), channel.far_port);
    memories[channel.peer] += ours;
    routes.route(channels.device(channel.rank), channels.device(channel.peer), route,
                 channels.team().detour());
    // The position tells which queue pair crosses the wire.
    for (std::uint64_t position = 0; const WireId wire : route) {
      ++position;
      if (wire < std::ssize(wires)) wires[wire] += mix(ours, position) + mix(theirs, position);
    }
  });
  return {representatives_of(wires), by_device(channels, representatives_of(memories))};
}

}  // namespace plait::sim
