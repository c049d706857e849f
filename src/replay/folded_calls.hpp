// Times the nodes that stand for many calls of many groups: see Folded.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "replay/step_times.hpp"
#include "service/predictor.hpp"

namespace plait::replay {

/// The plans of an operation's collective for groups that call it at once. Where the product or the
/// algorithm lacks the operation's engine, they use that of the settings.
std::vector<Plan> plans_for(const Operation& operation,
                            const std::vector<std::vector<Rank>>& groups, const Cluster& cluster,
                            const Settings& settings);

class FoldedCalls {
 public:
  /// One call stands for all, whenever they are made. So it sees no late or dead NPU, and a part of
  /// the network that ever goes down is down for it from the start.
  explicit FoldedCalls(const Cluster& cluster);

  /// Chooses the algorithm, unless an equal call has one.
  void plan(const Operation& operation, const Settings& settings);
  bool empty() const { return calls_.empty(); }
  HostUsage cost() const;
  /// Simulates each distinct call once.
  Approximations simulate();

  /// Of all the node's calls.
  Seconds time_of(const Node& node) const;
  const Plan& plan_of(const Operation& operation) const {
    return calls_.at(key_of(operation)).parts.front().plans.front();
  }

 private:
  using Key = std::tuple<const Groups*, const Collective*, std::string, std::optional<Engine>>;
  /// Groups that are simulated together.
  struct Part {
    std::vector<Plan> plans;
    /// For each of those groups, the ranks that take as long as it does.
    std::vector<std::vector<Rank>> stands_for;
  };
  struct Call {
    std::vector<Part> parts;
    /// For each rank of the cluster, when its group finishes. Empty until it has been simulated.
    std::vector<Seconds> times{};
  };

  static Key key_of(const Operation& operation) {
    return {operation.folded->at_once.get(), operation.collective.get(), operation.algorithm,
            operation.engine};
  }

  Cluster cluster_;
  std::map<Key, Call> calls_;
};

}  // namespace plait::replay
