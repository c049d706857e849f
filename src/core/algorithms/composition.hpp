// Layered algorithms by name, as "ring", "mesh+nhr" or "mesh+nhr-wide".
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/algorithms/algorithm.hpp"
#include "core/algorithms/layered.hpp"

namespace plait {

/// The patterns of a layered algorithm, before they are matched with the levels of a team.
struct Composition {
  /// One pattern runs over all ranks. Of two, the first runs in each island and the second along
  /// each rail. Of three, the second runs along the rails within a domain, which is a super-pod or
  /// a block, and the third across domains.
  std::vector<const Pattern*> patterns;
  /// Reverses the levels, so that the network's level is the one that handles all the data. Shares
  /// then need no reordering, which saves tasks, but each rail carries the data of whole islands.
  bool wide = false;
  SchedulePolicy policy = plait_policy;
  /// See Recipe::weights.
  std::vector<double> weights{};
  /// Where the team spans blocks, the second of two patterns runs within them and then across them.
  bool follows_blocks = false;

  /// Nothing unless every part of the name is a pattern's.
  static std::optional<Composition> parse(std::string_view name);
  Recipe recipe(const Team& team, int chunks) const;
};

/// The algorithm that runs a composition on at least `chunks` chunks.
Algorithm composed(std::string name, std::string summary, const Composition& composition,
                   int chunks = 1);

}  // namespace plait
