// Ranks that topology and schedule make equivalent, so that one of each kind stands for the rest.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/topology/cluster.hpp"

namespace plait::sim {

struct Portrait;

struct Folding {
  /// A set of devices, or of wires, that do the same at the same times.
  struct Kind {
    /// The member that stands for all.
    std::int32_t leader = 0;
    std::int32_t size = 1;
  };

  /// For each rank of the cluster, and for each wire.
  std::vector<Kind> devices;
  std::vector<Kind> wires;
};

/// Finds the fewest kinds in which ranks of a kind have the same tasks, and port by port reach
/// ranks of one kind, at the same port of theirs, over wires of one kind; and in which wires of a
/// kind carry the same kinds of channel. Nothing, if some rank is like no other.
///
/// There is a portrait for each member. The cluster has no faults.
std::optional<Folding> fold(const Cluster& cluster, std::span<const Rank> members,
                            std::span<const Portrait> portraits);

/// If not, `fold` gives up on any job that has such a rank.
bool may_fold(const Portrait& portrait);

}  // namespace plait::sim
