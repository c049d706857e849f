// Colour refinement: ranks and wires start with a colour for what they are, and each round mixes in
// the colours of what they touch, until no colour splits any more.
#include "backend_sim/shortcuts/symmetry.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "backend_sim/device/id_map.hpp"
#include "backend_sim/shortcuts/rank_signature.hpp"
#include "core/base/hash.hpp"

namespace plait::sim {
namespace {

using Colours = std::vector<std::uint64_t>;

/// With peers more scattered than this, finding ports would cost more than simulating every rank.
constexpr int most_stretches = 64;

std::vector<SymmetryClasses::Class> classes_of(const Colours& colours) {
  IdMap<std::uint64_t, SymmetryClasses::Class> by_colour;
  for (std::int32_t i = 0; i < std::ssize(colours); ++i) {
    ++by_colour.try_emplace(colours[i], SymmetryClasses::Class{i, 0}).first.value().size;
  }
  std::vector<SymmetryClasses::Class> classes;
  classes.reserve(colours.size());
  for (const std::uint64_t colour : colours) classes.push_back(by_colour.at(colour));
  return classes;
}

std::size_t count_classes(const std::vector<SymmetryClasses::Class>& classes) {
  std::size_t count = 0;
  for (std::int32_t i = 0; i < std::ssize(classes); ++i)
    count += classes[i].representative == i ? 1 : 0;
  return count;
}

class Refinement {
 public:
  Refinement(const Cluster& cluster, std::span<const Rank> members,
             std::span<const RankSignature> signatures)
      : cluster_(cluster), members_(members), signatures_(signatures) {
    for (const RankSignature& signature : signatures) ranks.push_back(signature.tasks);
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
      signatures_[rank].ports.for_each([&](int port, Rank peer) {
        const int far_port = signatures_[peer].ports.find(rank);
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
  // The level between two ranks decides their link's kind, latency and bandwidth.
  std::uint64_t colour_of_link(Rank a, Rank b) const {
    return static_cast<std::uint64_t>(cluster_.level(members_[a], members_[b]));
  }

  const Cluster& cluster_;
  std::span<const Rank> members_;
  std::span<const RankSignature> signatures_;
  Route route_;
};

}  // namespace

bool may_find_symmetry(const RankSignature& signature) {
  return signature.ports.stretches() <= most_stretches;
}

std::optional<SymmetryClasses> find_symmetry(const Cluster& cluster, std::span<const Rank> members,
                                             std::span<const RankSignature> signatures) {
  if (!std::ranges::all_of(signatures, may_find_symmetry)) return std::nullopt;

  Refinement colours(cluster, members, signatures);
  SymmetryClasses symmetry;
  std::vector<SymmetryClasses::Class> classes;
  for (std::size_t count = 0;;) {
    classes = classes_of(colours.ranks);
    // Ranks that talk to each other are in classes of equal size. If one rank is alone in its
    // class, all will be, and there is nothing to gain.
    if (std::ranges::count(classes, 1, &SymmetryClasses::Class::size) > 0) return std::nullopt;
    symmetry.wires = classes_of(colours.wires);
    const std::size_t before =
        std::exchange(count, count_classes(classes) + count_classes(symmetry.wires));
    if (count == before) break;
    if (!colours.refine()) return std::nullopt;
  }

  symmetry.devices.resize(cluster.ranks());
  for (Rank device = 0; device < cluster.ranks(); ++device)
    symmetry.devices[device].representative = device;
  for (std::size_t rank = 0; rank < members.size(); ++rank) {
    symmetry.devices[members[rank]] = {members[classes[rank].representative], classes[rank].size};
  }
  return symmetry;
}

}  // namespace plait::sim
