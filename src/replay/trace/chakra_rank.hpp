// One rank's nodes of a Chakra trace, which a file may hold in any order, as events of a
// TraceGraph.
#pragma once

#include <cstdint>
#include <deque>
#include <span>

#include "replay/trace/chakra_file.hpp"
#include "replay/trace/trace_graph.hpp"

namespace plait::replay {

class ChakraRank {
 public:
  /// What a node does. `call` is passed on as it is.
  struct Work {
    Seconds time = 0;
    std::uint32_t stream = 0;
    std::uint32_t call = no_index;
    bool idle = false;
    /// Whether it waits for the node before it on its stream.
    bool is_in_order = true;
  };

  void add(const ChakraNode& node, const Work& work);

  /// Of the nodes that have nothing left to wait for, the one with the lowest id comes first on its
  /// stream, as in ASTRA-sim. Nodes that only follow each other become one event. Returns how many
  /// dependencies name no node, and fails the file for a cycle or an id that stands twice.
  std::size_t append_to(TraceGraph& graph, Rank rank, const ChakraFile& file) &&;

 private:
  struct Entry {
    std::uint64_t id = 0;
    Work work;
    /// Its dependencies in `after_`.
    std::uint32_t first = 0;
    std::uint32_t count = 0;
  };

  std::size_t resolve_ids(const ChakraFile& file);
  std::vector<std::uint32_t> issue_order(const ChakraFile& file) const;

  /// Deques, since growing a vector would need its memory three times over.
  std::deque<Entry> nodes_;
  /// Ids, until `resolve_ids` makes them positions in `nodes_`.
  std::deque<std::uint64_t> after_;
};

}  // namespace plait::replay
