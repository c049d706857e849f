#include "replay/step_graph.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>

namespace plait::replay {
namespace {

class StepGraphBuilder {
 public:
  explicit StepGraphBuilder(const Step& step) : workload_(step.ranks, step.file) {}

  void add(const Action& action) {
    const auto first = static_cast<NodeId>(workload_.nodes().size());
    const std::shared_ptr<const Operation>& operation = operation_of(action);
    // Ranks that wait for the same nodes compute at the same time, so one node serves them all.
    std::map<std::vector<NodeId>, std::vector<Rank>> ranks_by_edges;
    auto latest = ranks_by_edges.end();
    LatestNodes& stream = streams_[action.stream];
    for (const std::vector<Rank>& group : action.groups->members) {
      if (action.collective) {
        workload_.add({operation, group, awaited(action, stream, group)});
        continue;
      }
      for (const Rank& rank : group) {
        const std::vector<NodeId>& after = awaited(action, stream, {&rank, 1});
        // The ranks of a group mostly have the same edges, which spares the search.
        if (latest == ranks_by_edges.end() || latest->first != after) {
          latest = ranks_by_edges.try_emplace(after).first;
        }
        latest->second.push_back(rank);
      }
    }
    for (auto& [after, ranks] : ranks_by_edges) workload_.add({operation, std::move(ranks), after});

    note_as_latest(first, stream);
    for (const std::string& name : action.names) note_as_latest(first, names_[name] = {});
  }

  Workload finish() && { return std::move(workload_); }

 private:
  /// For each rank, its most recent node on one stream or under one name.
  using LatestNodes = std::unordered_map<Rank, NodeId>;

  const std::shared_ptr<const Operation>& operation_of(const Action& action) {
    std::shared_ptr<const Operation>& known = operations_[&action];
    if (!known) {
      known = std::make_shared<const Operation>(
          Operation{.collective = action.collective,
                    .compute = action.compute,
                    .algorithm = action.algorithm,
                    .group = action.groups->name,
                    .groups = static_cast<int>(action.groups->members.size()),
                    .stream = action.stream,
                    .label = action.names.empty() ? "" : action.names.back(),
                    .line = action.line});
    }
    return known;
  }

  /// The result is valid until the next call.
  const std::vector<NodeId>& awaited(const Action& action, const LatestNodes& stream,
                                     std::span<const Rank> ranks) {
    std::vector<NodeId>& after = awaited_;
    after.clear();
    const auto wait_on_own_ranks = [&](const LatestNodes& latest) {
      const std::size_t before = after.size();
      for (const Rank rank : ranks) {
        if (const auto found = latest.find(rank); found != latest.end()) {
          after.push_back(found->second);
        }
      }
      return after.size() > before;
    };
    wait_on_own_ranks(stream);
    for (const std::string& name : action.after) {
      if (wait_on_own_ranks(names_.at(name))) continue;
      for (const auto& [rank, node] : names_.at(name)) after.push_back(node);
    }
    std::ranges::sort(after);
    after.erase(std::unique(after.begin(), after.end()), after.end());
    return after;
  }

  void note_as_latest(NodeId first, LatestNodes& latest) const {
    for (NodeId id = first; id < workload_.nodes().size(); ++id) {
      for (const Rank rank : workload_.nodes()[id].ranks) latest[rank] = id;
    }
  }

  Workload workload_;
  std::map<const Action*, std::shared_ptr<const Operation>> operations_;
  std::map<std::string, LatestNodes> streams_;
  std::map<std::string, LatestNodes> names_;
  std::vector<NodeId> awaited_;
};

}  // namespace

Workload workload_of(const Step& step) {
  StepGraphBuilder builder(step);
  for (const auto& action : step.actions) builder.add(*action);
  return std::move(builder).finish();
}

}  // namespace plait::replay
