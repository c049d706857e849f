// Memory that holds, in place of each byte's value, where that value came from. This is a *tree*: a
// leaf is one rank's input, and an inner node is the reduction of its two children.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/fabric/device_task.hpp"
#include "core/verify/range_map.hpp"

namespace plait::verify {

/// Equal trees have equal ids. `undefined` is the tree of memory that nobody has written.
enum class TreeId : std::uint32_t { undefined };

/// A task, numbered as the caller likes.
using TaskId = std::uint64_t;
inline constexpr TaskId no_task = ~TaskId{0};

/// What a range of bytes holds: the reduction, by `tree`, of the bytes at one offset of its ranks'
/// inputs.
struct Content {
  TreeId tree = TreeId::undefined;
  /// A byte's offset in the inputs minus its offset in this region, modulo 2^64. Unlike the offset
  /// itself, this is equal for all bytes of a range.
  Bytes shift = 0;
  /// The task that last wrote the range. If the tree is undefined, the first task that read the
  /// undefined bytes.
  TaskId task = no_task;

  bool operator==(const Content&) const = default;
};

/// Why a tree is not the one wanted, and the task that made it so, if one did.
struct TreeDefect {
  std::string problem;
  TaskId task = no_task;
};

class SymbolicMemory {
 public:
  SymbolicMemory(int ranks, Bytes element);

  /// Declares that a range holds the data of `rank`, from its offset 0 on.
  void supply(Address address, Bytes length, Rank rank);
  /// Copies or reduces. The task's operands must not overlap. An `unordered` reduction races with
  /// another, so a different interleaving would give a different tree. Its result therefore gets a
  /// new id, equal to no other.
  void execute(TaskId id, const DeviceTask& task, bool unordered);
  const RangeMap<Content>& region(RegionId region) { return regions_[region]; }

  /// Checks that the tree is the input of `rank` alone or, if `rank` is no_peer, that it has every
  /// rank exactly once.
  std::optional<TreeDefect> defect(TreeId tree, Rank rank);
  /// As "((0 1) 2)", with the lower rank first in each pair.
  std::string spell(TreeId tree) const;

 private:
  struct TreeNode {
    TreeId left{};
    TreeId right{};
    /// The lowest rank among its leaves.
    Rank lowest = 0;
    /// The reduction that first made the node.
    TaskId task = no_task;
    /// If that reduction combined different elements, or parts of elements, their two input
    /// offsets.
    std::optional<std::pair<Bytes, Bytes>> mismatch{};
    /// It has been found to hold every rank exactly once, and need not be walked again.
    bool known_complete = false;
  };

  const TreeNode& node(TreeId tree) const { return nodes_[static_cast<std::size_t>(tree)]; }
  bool is_leaf(TreeId tree) const { return static_cast<int>(tree) <= ranks_; }
  TreeId add(const TreeNode& node);
  Content combine(const Content& a, const Content& b, Bytes offset, TaskId id, bool unordered);
  std::optional<TreeDefect> collect_ranks(TreeId root, std::vector<bool>& present) const;

  int ranks_;
  Bytes element_;
  /// The undefined tree, a leaf for each rank, and then the reductions.
  std::vector<TreeNode> nodes_;
  /// The node for each pair of children, which is how equal trees get equal ids.
  std::unordered_map<std::uint64_t, TreeId> pairs_;
  std::unordered_map<RegionId, RangeMap<Content>> regions_;
};

}  // namespace plait::verify
