#include "core/planner/planner.hpp"

#include <fmt/core.h>

#include "plait/error.hpp"

namespace plait {

struct Planner::State {
  std::vector<Algorithm> algorithms;
};

Planner::Planner(Team team, PlannerOptions options) : team_(std::move(team)) {
  State state{{builtin_algorithms().begin(), builtin_algorithms().end()}};
  for (Algorithm& extra : options.extra) state.algorithms.push_back(std::move(extra));
  state_ = std::make_shared<const State>(std::move(state));
}

Choice Planner::choose(const Call& call, std::string_view wanted) const {
  if (wanted == "auto" || wanted == "stock") {
    for (const std::string_view name : {"hierarchical", "rhd", "pairwise"}) {
      for (const Algorithm& algorithm : state_->algorithms) {
        if (algorithm.name == name && !algorithm.obstacle(team_, call)) {
          return {algorithm, "the first that can run"};
        }
      }
    }
  }
  for (const Algorithm& algorithm : state_->algorithms) {
    if (algorithm.name != wanted) continue;
    require_served(algorithm, team_, call);
    return {algorithm, "asked for by name"};
  }
  throw InputError(fmt::format("no algorithm is named '{}'", wanted));
}

std::vector<Candidate> Planner::candidates(const Call& call) const {
  std::vector<Candidate> all;
  for (const Algorithm& algorithm : state_->algorithms) {
    all.push_back({algorithm, algorithm.obstacle(team_, call)});
  }
  return all;
}

}  // namespace plait
