// Infers the signatures of all ranks from those of a few, for when recording them all takes too
// long.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "backend_sim/shortcuts/rank_signature.hpp"
#include "core/topology/cluster.hpp"

namespace plait::sim {

struct InferredSignatures {
  std::vector<RankSignature> signatures;
  /// If not, only the skeletons and ports are known, and `tasks` is that of a similar rank.
  bool have_exact_tasks = true;
};

/// For an algorithm that treats islands alike. It samples the first two islands, the last, and
/// three between. Nothing unless the members fill equal islands in order, the samples have the same
/// skeleton, and one shift or XOR of the island's number explains each port in all of them.
std::optional<InferredSignatures> infer_signatures(
    const Cluster& cluster, std::span<const Rank> members,
    const std::function<RankSignature(Rank)>& signature_for);

/// For any algorithm, the root of which may give each rank another role. Ranks whose outlines have
/// the same skeleton are taken to have the same skeleton in full, so only the first of them is
/// recorded. Nothing if that one has other peers in full than in its outline.
std::optional<InferredSignatures> infer_from_outlines(
    int ranks, const std::function<RankSignature(Rank)>& outline_for,
    const std::function<RankSignature(Rank)>& signature_for);

}  // namespace plait::sim
