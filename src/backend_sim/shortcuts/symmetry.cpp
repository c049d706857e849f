// Colour refinement: ranks and wires start with a colour for what they are, and each round mixes in
// the colours of what they touch, until no colour splits any more.
#include "backend_sim/shortcuts/symmetry.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "backend_sim/flat_map.hpp"
#include "backend_sim/shortcuts/rank_signature.hpp"

namespace plait::sim {
namespace {

using Colours = std::vector<std::uint64_t>;

/// With peers more scattered than this, finding ports would cost more than simulating every rank.
constexpr int most_stretches = 64;

std::vector<Folding::Kind> kinds_of(const Colours& colours) {
  FlatMap<std::uint64_t, Folding::Kind> by_colour;
  for (std::int32_t i = 0; i < std::ssize(colours); ++i) {
    ++by_colour.try_emplace(colours[i], {i, 0}).first->size;
  }
  std::vector<Folding::Kind> kinds;
  kinds.reserve(colours.size());
  for (const std::uint64_t colour : colours) kinds.push_back(*by_colour.find(colour));
  return kinds;
}

std::size_t count_kinds(const std::vector<Folding::Kind>& kinds) {
  std::size_t count = 0;
  for (std::int32_t i = 0; i < std::ssize(kinds); ++i) count += kinds[i].leader == i ? 1 : 0;
  return count;
}

class Refinement {
 public:
  Refinement(const Cluster& cluster, std::span<const Rank> members,
             std::span<const Portrait> portraits)
      : cluster_(cluster), members_(members), portraits_(portraits) {
    for (const Portrait& portrait : portraits) ranks.push_back(portrait.tasks);
    for (WireId wire = 0; wire < cluster.wires(); ++wire) {
      wires.push_back(std::bit_cast<std::uint64_t>(cluster.bandwidth(wire)));
    }
  }

  /// False if a channel has only one end.
  bool refine() {
    Colours next_ranks = ranks;
    Colours next_wires = wires;
    for (std::uint64_t& colour : next_wires) colour = scramble(colour);
    bool matched = true;
    for (Rank rank = 0; rank < std::ssize(ranks); ++rank) {
      portraits_[rank].ports.for_each([&](int port, Rank peer) {
        const int far_port = portraits_[peer].ports.find(rank);
        matched = matched && far_port >= 0 && peer != rank;
        if (!matched) return;
        std::uint64_t seen = mix(mix(ranks[peer], far_port), colour_of_link(rank, peer));
        std::uint64_t channel = mix(ranks[rank], port);
        cluster_.route(members_[rank], members_[peer], route_);
        for (const WireId wire : route_) {
          seen = mix(seen, wires[wire]);
          // A sum, because a wire's channels are in no order.
          next_wires[wire] += channel = scramble(channel);
        }
        next_ranks[rank] = mix(next_ranks[rank], seen);
      });
    }
    ranks = std::move(next_ranks);
    wires = std::move(next_wires);
    return matched;
  }

  Colours ranks;
  Colours wires;

 private:
  // A link follows from its level.
  std::uint64_t colour_of_link(Rank a, Rank b) const {
    return static_cast<std::uint64_t>(cluster_.level(members_[a], members_[b]));
  }

  const Cluster& cluster_;
  std::span<const Rank> members_;
  std::span<const Portrait> portraits_;
  Route route_;
};

}  // namespace

bool may_fold(const Portrait& portrait) { return portrait.ports.stretches() <= most_stretches; }

std::optional<Folding> fold(const Cluster& cluster, std::span<const Rank> members,
                            std::span<const Portrait> portraits) {
  if (!std::ranges::all_of(portraits, may_fold)) return std::nullopt;

  Refinement colours(cluster, members, portraits);
  Folding folding;
  std::vector<Folding::Kind> kinds;
  for (std::size_t count = 0;;) {
    kinds = kinds_of(colours.ranks);
    // Ranks that talk to each other have kinds of equal size, so one loner ends all hope.
    if (std::ranges::count(kinds, 1, &Folding::Kind::size) > 0) return std::nullopt;
    folding.wires = kinds_of(colours.wires);
    const std::size_t before =
        std::exchange(count, count_kinds(kinds) + count_kinds(folding.wires));
    if (count == before) break;
    if (!colours.refine()) return std::nullopt;
  }

  folding.devices.resize(cluster.ranks());
  for (Rank device = 0; device < cluster.ranks(); ++device) folding.devices[device].leader = device;
  for (std::size_t rank = 0; rank < members.size(); ++rank) {
    folding.devices[members[rank]] = {members[kinds[rank].leader], kinds[rank].size};
  }
  return folding;
}

}  // namespace plait::sim
