#include "replay/step_graph.hpp"

#include <algorithm>
#include <map>
#include <span>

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
    for (const std::vector<Rank>& group : action.groups->members) {
      if (action.collective) {
        workload_.add({operation, group, awaited(action, group)});
        continue;
      }
      for (const Rank& rank : group) ranks_by_edges[awaited(action, {&rank, 1})].push_back(rank);
    }
    for (auto& [after, ranks] : ranks_by_edges) workload_.add({operation, std::move(ranks), after});

    note_as_latest(first, streams_[action.stream]);
    for (const std::string& name : action.names) note_as_latest(first, names_[name] = {});
  }

  Workload finish() && { return std::move(workload_); }

 private:
  /// For each rank, its most recent node on one stream or under one name.
  using LatestNodes = std::map<Rank, NodeId>;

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

  std::vector<NodeId> awaited(const Action& action, std::span<const Rank> ranks) {
    std::vector<NodeId> after;
    const auto wait_on_own_ranks = [&](const LatestNodes& latest) {
      const std::size_t before = after.size();
      for (const Rank rank : ranks) {
        if (const auto found = latest.find(rank); found != latest.end()) {
          after.push_back(found->second);
        }
      }
      return after.size() > before;
    };
    wait_on_own_ranks(streams_[action.stream]);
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
};

}  // namespace

Workload workload_of(const Step& step) {
  StepGraphBuilder builder(step);
  for (const auto& action : step.actions) builder.add(*action);
  return std::move(builder).finish();
}

}  // namespace plait::replay
