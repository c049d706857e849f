// Symbolic memory: which inputs each byte is made of, and by which tree of reductions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/fabric/device_task.hpp"
#include "core/verify/range_map.hpp"

namespace plait::verify {

/// Equal trees have equal ids. The first is that of memory that nobody has written.
enum class TreeId : std::uint32_t { undefined };

/// A task, numbered as the caller likes.
using TaskId = std::uint64_t;
inline constexpr TaskId no_task = ~TaskId{0};

/// What a run of bytes holds: the reduction, by `tree`, of what its ranks had at some offset.
struct Content {
  TreeId tree = TreeId::undefined;
  /// That offset less the run's own, modulo 2^64.
  Bytes shift = 0;
  /// The task that last wrote the run. If it is undefined, the first that read undefined bytes.
  TaskId task = no_task;

  bool operator==(const Content&) const = default;
};

/// Why a tree is not the one wanted, and the task that made it so, if one did.
struct Flaw {
  std::string problem;
  TaskId task = no_task;
};

class Provenance {
 public:
  Provenance(int ranks, Bytes element);

  /// Declares that a range holds the data of `rank`, from its offset 0 on.
  void supply(Address address, Bytes length, Rank rank);
  /// The task's operands must not overlap. The result of an `unordered` reduction is unlike any
  /// other, since another interleaving would give it another tree.
  void execute(TaskId id, const DeviceTask& task, bool unordered);
  const RangeMap<Content>& region(RegionId region) { return regions_[region]; }

  /// Checks that the tree has just `rank`, or with no_peer each rank once.
  std::optional<Flaw> flaw(TreeId tree, Rank rank);
  /// As "((0 1) 2)", with the lower rank first in each pair.
  std::string spell(TreeId tree) const;

 private:
  struct Node {
    TreeId left{};
    TreeId right{};
    Rank lowest = 0;
    /// The reduction that first made the node.
    TaskId task = no_task;
    /// Set if that reduction met different elements: the offsets of the two.
    std::optional<std::pair<Bytes, Bytes>> mismatch{};
    bool known_complete = false;
  };

  const Node& node(TreeId tree) const { return nodes_[static_cast<std::size_t>(tree)]; }
  bool is_leaf(TreeId tree) const { return static_cast<int>(tree) <= ranks_; }
  TreeId add(const Node& node);
  Content combine(const Content& a, const Content& b, Bytes offset, TaskId id, bool unordered);
  std::optional<Flaw> collect_ranks(TreeId root, std::vector<bool>& present) const;

  int ranks_;
  Bytes element_;
  /// The undefined tree, a leaf for each rank, and then the reductions.
  std::vector<Node> nodes_;
  std::unordered_map<std::uint64_t, TreeId> pairs_;
  std::unordered_map<RegionId, RangeMap<Content>> regions_;
};

}  // namespace plait::verify
