#include "replay/step_graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <span>
#include <unordered_map>

#include "core/text/file.hpp"

namespace plait::replay {
namespace {

constexpr NodeId no_node = std::numeric_limits<NodeId>::max();
/// Each stream has a slot for each rank.
constexpr std::size_t most_stream_slots = std::size_t{1} << 26;

/// The node of each rank of one action.
class NodesOfAction {
 public:
  NodesOfAction() = default;
  NodesOfAction(const std::vector<Node>& nodes, NodeId first) : first_(first), end_(nodes.size()) {
    for (NodeId id = first; id < end_; ++id) {
      for (const Rank rank : nodes[id].ranks) by_rank_.emplace_back(rank, id);
    }
    if (!std::ranges::is_sorted(by_rank_)) std::ranges::sort(by_rank_);
  }

  NodeId of(Rank rank) const {
    // Most actions are on consecutive ranks, which spares the search.
    const auto guess = static_cast<std::size_t>(rank - by_rank_.front().first);
    if (guess < by_rank_.size() && by_rank_[guess].first == rank) return by_rank_[guess].second;
    const auto found = std::ranges::lower_bound(by_rank_, std::pair(rank, NodeId{0}));
    return found != by_rank_.end() && found->first == rank ? found->second : no_node;
  }

  void append_all(std::vector<NodeId>& ids) const {
    for (NodeId id = first_; id < end_; ++id) ids.push_back(id);
  }

 private:
  NodeId first_ = 0;
  NodeId end_ = 0;
  std::vector<std::pair<Rank, NodeId>> by_rank_;
};

class StepGraphBuilder {
 public:
  explicit StepGraphBuilder(const Step& step) : workload_(step.ranks, step.file) {}

  void add(const Action& action) {
    const auto first = static_cast<NodeId>(workload_.nodes().size());
    stream_ = &stream_of(action);
    named_.clear();
    for (const std::string& name : action.after) {
      const auto found = names_.find(name);
      if (found == names_.end()) fail(action, fmt::format("no earlier step is named '{}'", name));
      named_.push_back(&found->second);
    }
    if (action.folded) {
      std::vector<Rank> ranks;
      for (const std::vector<Rank>& group : action.groups->members) {
        ranks.insert(ranks.end(), group.begin(), group.end());
      }
      workload_.add({operation_of(action, 0), ranks, awaited(ranks)});
    } else if (action.collective) {
      const std::shared_ptr<const Operation>& operation = operation_of(action, 0);
      for (const std::vector<Rank>& group : action.groups->members) {
        workload_.add({operation, group, awaited(group)});
      }
    } else {
      add_compute(action);
    }
    for (NodeId id = first; id < workload_.nodes().size(); ++id) {
      for (const Rank rank : workload_.nodes()[id].ranks) (*stream_)[rank] = id;
    }
    for (const std::string& name : action.names) names_[name] = {workload_.nodes(), first};
  }

  Workload finish() && { return std::move(workload_); }

 private:
  [[noreturn]] void fail(const Action& action, std::string_view cause) const {
    text::fail_at(workload_.file(), action.line, cause);
  }

  std::vector<NodeId>& stream_of(const Action& action) {
    std::vector<NodeId>& latest = streams_[action.stream];
    if (streams_.size() * workload_.ranks() > most_stream_slots) {
      fail(action, fmt::format("a step on {} ranks can have at most {} streams", workload_.ranks(),
                               streams_.size() - 1));
    }
    latest.resize(workload_.ranks(), no_node);
    return latest;
  }

  /// Ranks that wait for the same nodes and then compute equally long share one node.
  void add_compute(const Action& action) {
    std::map<std::pair<std::vector<NodeId>, Seconds>, std::vector<Rank>> alike;
    auto latest = alike.end();
    std::size_t member = 0;
    for (const std::vector<Rank>& group : action.groups->members) {
      for (const Rank& rank : group) {
        const std::vector<NodeId>& after = awaited({&rank, 1});
        const Seconds time =
            action.compute_by_rank.empty() ? action.compute : action.compute_by_rank.at(member++);
        // The ranks of a group are mostly alike, which spares the search.
        if (latest == alike.end() || latest->first.first != after || latest->first.second != time) {
          latest = alike.try_emplace({after, time}).first;
        }
        latest->second.push_back(rank);
      }
    }
    for (auto& [key, ranks] : alike) {
      workload_.add({operation_of(action, key.second), std::move(ranks), key.first});
    }
  }

  static std::string_view label_of(const Action& action) {
    return action.names.empty() ? std::string_view() : action.names.back();
  }

  /// Equal compute is one operation, whatever its action, since a long trace has millions.
  const std::shared_ptr<const Operation>& operation_of(const Action& action, Seconds compute) {
    std::shared_ptr<const Operation>& known =
        action.collective ? calls_[&action]
                          : computes_[{compute, action.idle, stream_, label_of(action)}];
    if (!known) {
      const auto made = std::make_shared<Operation>(
          Operation{.collective = action.collective,
                    .compute = compute,
                    .idle = action.idle,
                    .algorithm = action.algorithm,
                    .engine = action.engine,
                    .head_start = action.head_start,
                    .folded = action.folded,
                    .group = action.groups->name,
                    .parallelism = action.groups->parallelism(),
                    .groups = action.folded ? 1 : static_cast<int>(action.groups->members.size()),
                    .stream = action.stream,
                    .label = std::string(label_of(action)),
                    .line = action.line});
      if (made->folded && !made->folded->at_once) made->folded->at_once = action.groups;
      known = made;
    }
    return known;
  }

  /// The result is valid until the next call.
  const std::vector<NodeId>& awaited(std::span<const Rank> ranks) {
    std::vector<NodeId>& after = awaited_;
    after.clear();
    const auto wait_for = [&](NodeId node) {
      if (node != no_node && (after.empty() || after.back() != node)) after.push_back(node);
      return node != no_node;
    };
    for (const Rank rank : ranks) wait_for(stream_->at(rank));
    for (const NodesOfAction* earlier : named_) {
      bool shares_a_rank = false;
      for (const Rank rank : ranks) shares_a_rank |= wait_for(earlier->of(rank));
      if (!shares_a_rank) earlier->append_all(after);
    }
    std::ranges::sort(after);
    after.erase(std::unique(after.begin(), after.end()), after.end());
    return after;
  }

  Workload workload_;
  std::unordered_map<const Action*, std::shared_ptr<const Operation>> calls_;
  std::map<std::tuple<Seconds, bool, const std::vector<NodeId>*, std::string_view>,
           std::shared_ptr<const Operation>>
      computes_;
  /// For each stream and rank, the most recent node.
  std::unordered_map<std::string, std::vector<NodeId>> streams_;
  std::unordered_map<std::string, NodesOfAction> names_;

  /// The stream of the action that is being added, and the actions that it names in `after`.
  std::vector<NodeId>* stream_ = nullptr;
  std::vector<const NodesOfAction*> named_;
  std::vector<NodeId> awaited_;
};

}  // namespace

Workload workload_of(const Step& step) {
  StepGraphBuilder builder(step);
  for (const auto& action : step.actions) builder.add(*action);
  return std::move(builder).finish();
}

}  // namespace plait::replay
