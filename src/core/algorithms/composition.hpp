// Layered algorithms by name, as "ring", "mesh+nhr" or "mesh+nhr-wide".
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/algorithms/algorithm.hpp"
#include "core/algorithms/layered.hpp"

namespace plait {

/// A recipe that is not yet bound to a team.
struct Composition {
  /// One for all ranks; or for the islands and the rails; or for the islands, the rails within a
  /// super-pod and the rails across super-pods.
  std::vector<const Pattern*> patterns;
  /// The outermost level sees all the data, not the islands. Shares then need no reordering, so
  /// there are fewer tasks, but each rail carries the data of whole islands.
  bool wide = false;
  /// The vendor overlaps no layers.
  Manner manner = Manner::plait;
  std::vector<double> weights{};

  /// Nothing unless every part of the name is a pattern's.
  static std::optional<Composition> parse(std::string_view name);
  Recipe recipe(const Team& team, int chunks) const;
};

/// Marks the vendor's way to run an algorithm.
inline constexpr std::string_view vendor_prefix = "hccl-";

Algorithm composed(std::string name, std::string summary, const Composition& composition,
                   int chunks = 1);

}  // namespace plait
