// A team is the ranks of one communicator, with the facts about their hardware that are the same on
// all of them. Algorithms decide from these alone, so that all ranks decide alike.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/topology/cluster.hpp"
#include "plait/algorithm.hpp"

namespace plait {

struct TeamOptions {
  /// The engine whose costs guide the algorithms. By default, the one that Plait uses.
  std::optional<Engine> engine{};
  /// The whole HCCL buffer, which is twice HCCL_BUFFSIZE. By default, the product's.
  std::optional<Bytes> scratch{};
  Determinism determinism = Determinism::none;
  /// False in saturation mode, in which RoCE must not reduce in flight.
  bool roce_reduces = true;
  /// On `aiv`, the vector cores that share each lane's tasks.
  int cores = 1;
  Detour detour = Detour::none;
  /// Transfers may touch only scratch, whatever the links allow.
  bool scratch_only = false;
  /// The buffers of its calls are registered as symmetric memory. The team must be able to have
  /// that: see symmetric_memory_obstacle.
  bool symmetric = false;
};

/// Built once for all its ranks, which count from 0 in the order of `members`. Cheap to copy.
class Team {
 public:
  /// No members means the whole cluster. Throws InputError for an unknown or repeated rank.
  explicit Team(Cluster cluster, std::vector<Rank> members = {}, TeamOptions options = {});

  const Cluster& cluster() const;
  int size() const;
  /// The cluster's rank for each of the team's.
  const std::vector<Rank>& members() const;
  /// Throws RuleViolation for a rank that is not in the team.
  Link link(Rank a, Rank b) const;
  const Limits& limits() const;
  Engine engine() const;
  int cores() const;
  /// The same ranks on another engine.
  Team on(Engine engine, int cores = 1) const;
  Detour detour() const;
  Team with(Detour detour) const;
  /// The same ranks, whose transfers touch only scratch. It is built once, when first asked for.
  const Team& through_scratch() const;
  /// The same ranks on another cluster, which must place them as this one does.
  Team on(Cluster cluster) const;
  /// Other ranks of the same cluster, with the same options.
  Team with_members(std::vector<Rank> members) const;
  Determinism determinism() const;
  /// Only the AICPU reaches symmetric memory, so on other engines the option has no effect.
  bool has_symmetric_buffers() const;

  struct Shape;
  /// How the ranks group into islands and pods.
  const Shape& shape() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Why the team's transfers cannot use symmetric memory, if they cannot.
std::optional<std::string> symmetric_memory_obstacle(const Team& team);

/// The team as a plugin and the verifier see it.
Hardware hardware_of(const Team& team);

}  // namespace plait
