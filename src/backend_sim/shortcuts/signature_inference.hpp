// Infers the signatures of all ranks from those of a few islands, for when recording them all takes
// too long.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "backend_sim/shortcuts/rank_signature.hpp"
#include "core/topology/cluster.hpp"

namespace plait::sim {

/// For an algorithm that treats islands alike. It samples the first two islands, the last, and
/// three between. Nothing unless the members fill equal islands in order, the samples have the same
/// tasks, and one shift or XOR of the island's number explains each port in all of them.
std::optional<std::vector<RankSignature>> infer_signatures(
    const Cluster& cluster, std::span<const Rank> members,
    const std::function<RankSignature(Rank)>& signature_for);

}  // namespace plait::sim
