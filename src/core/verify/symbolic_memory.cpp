#include "core/verify/symbolic_memory.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace plait::verify {

SymbolicMemory::SymbolicMemory(int ranks, Bytes element)
    : ranks_(ranks), element_(element), nodes_(1) {
  for (Rank rank = 0; rank < ranks; ++rank) add({.lowest = rank});
}

void SymbolicMemory::supply(Address address, Bytes length, Rank rank) {
  if (length == 0) return;
  const Content content{static_cast<TreeId>(rank + 1), Bytes{0} - address.offset};
  regions_[address.region].assign(address.offset, address.offset + length, content);
}

void SymbolicMemory::execute(TaskId id, const DeviceTask& task, bool unordered) {
  if (task.verb == Verb::copy && task.to == task.from) return;
  struct MovedRange {
    Bytes begin;
    Bytes end;
    Content content;
  };
  std::vector<MovedRange> runs;
  const Bytes distance = task.to.offset - task.from.offset;
  regions_[task.from.region].for_each(task.from.offset, task.from.offset + task.length,
                                      [&](Bytes begin, Bytes end, Content moved) {
                                        const bool defined = moved.tree != TreeId::undefined;
                                        if (defined) moved.shift -= distance;
                                        if (defined || moved.task == no_task) moved.task = id;
                                        runs.push_back({begin + distance, end + distance, moved});
                                      });
  RangeMap<Content>& target = regions_[task.to.region];
  for (const MovedRange& run : runs) {
    target.update(run.begin, run.end, [&](Bytes begin, Bytes, Content& old) {
      old = reduces(task.verb) ? combine(old, run.content, begin, id, unordered) : run.content;
    });
  }
}

TreeId SymbolicMemory::add(const TreeNode& node) {
  nodes_.push_back(node);
  return static_cast<TreeId>(nodes_.size() - 1);
}

Content SymbolicMemory::combine(const Content& a, const Content& b, Bytes offset, TaskId id,
                                bool unordered) {
  if (b.tree == TreeId::undefined) return b;
  if (a.tree == TreeId::undefined) return {.task = a.task == no_task ? id : a.task};

  const auto [low, high] = std::minmax(a.tree, b.tree);
  TreeNode pair{low, high, std::min(node(low).lowest, node(high).lowest), id};
  // A reduction's operands are aligned to elements, but an earlier copy may have shifted the data
  // by part of an element.
  if (a.shift != b.shift || a.shift % element_ != 0) {
    pair.mismatch = {offset + a.shift, offset + b.shift};
  }
  if (unordered || pair.mismatch) return {add(pair), a.shift, id};
  const std::uint64_t key =
      static_cast<std::uint64_t>(low) << 32 | static_cast<std::uint64_t>(high);
  TreeId& tree = pairs_[key];
  if (tree == TreeId::undefined) tree = add(pair);
  return {tree, a.shift, id};
}

std::optional<TreeDefect> SymbolicMemory::defect(TreeId tree, Rank rank) {
  if (tree == TreeId::undefined) return TreeDefect{"holds undefined bytes"};
  if (rank != no_peer) {
    if (!is_leaf(tree)) return TreeDefect{"holds the result of a reduction"};
    if (node(tree).lowest == rank) return std::nullopt;
    return TreeDefect{fmt::format("holds the data of rank {}", node(tree).lowest)};
  }
  if (node(tree).known_complete) return std::nullopt;
  std::vector<bool> present(ranks_);
  if (auto defect = collect_ranks(tree, present)) return defect;
  if (const auto missing = std::ranges::count(present, false); missing > 0) {
    const auto first = std::ranges::find(present, false) - present.begin();
    return TreeDefect{missing == 1 ? fmt::format("lacks rank {}", first)
                                   : fmt::format("lacks rank {} and {} more", first, missing - 1)};
  }
  nodes_[static_cast<std::size_t>(tree)].known_complete = true;
  return std::nullopt;
}

std::optional<TreeDefect> SymbolicMemory::collect_ranks(TreeId root,
                                                        std::vector<bool>& present) const {
  // A depth-first walk without recursion, since a tree can be as deep as there are ranks. Each
  // entry is a node on the path from the root, with the number of leaves that were met before it.
  struct PathNode {
    TreeId tree;
    int met_before;
    int children_visited = 0;
  };
  std::vector<PathNode> path{{root, 0}};
  std::vector<int> met_as(ranks_);
  for (int met = 0; !path.empty();) {
    PathNode& current = path.back();
    const TreeNode& here = node(current.tree);
    if (here.mismatch) {
      const auto [a, b] = *here.mismatch;
      return TreeDefect{a == b ? "reduces bytes that are not whole elements"
                               : fmt::format("mixes the elements at input bytes {} and {}", a, b),
                        here.task};
    }
    if (is_leaf(current.tree) && present[here.lowest]) {
      // The lowest node above both of its leaves is the reduction that doubled the rank.
      while (path.back().met_before > met_as[here.lowest]) path.pop_back();
      return TreeDefect{fmt::format("counts rank {} twice", here.lowest),
                        node(path.back().tree).task};
    }
    if (is_leaf(current.tree)) {
      present[here.lowest] = true;
      met_as[here.lowest] = met++;
      path.pop_back();
    } else if (current.children_visited == 2) {
      path.pop_back();
    } else {
      const TreeId child = current.children_visited++ == 0 ? here.left : here.right;
      path.push_back({child, met});
    }
  }
  return std::nullopt;
}

std::string SymbolicMemory::spell(TreeId tree) const {
  const TreeNode& here = node(tree);
  if (is_leaf(tree)) return std::to_string(here.lowest);
  const bool in_order = node(here.left).lowest == here.lowest;
  return fmt::format("({} {})", spell(in_order ? here.left : here.right),
                     spell(in_order ? here.right : here.left));
}

}  // namespace plait::verify
