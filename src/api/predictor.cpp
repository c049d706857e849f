#include "api/predictor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "api/confidence.hpp"
#include "api/sizes.hpp"
#include "core/planner/stock.hpp"
#include "core/plugin/plugins.hpp"
#include "core/text/file.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

/// `best` always tries a plan that simulates faster than this. It skips a slower one that the cost
/// model puts `hopeless` times behind the leader, such as a flat ring of 16,384 ranks.
constexpr Seconds cheap_simulation = 2;
constexpr double hopeless = 4;

}  // namespace

Team team_for(const Cluster& cluster, const Settings& settings) {
  const Product& product = cluster.product();
  TeamOptions options;
  options.engine = settings.engine.value_or(settings.algorithm == "stock" ? product.vendor_engine
                                                                          : product.plait_engine);
  if (settings.buffer_size) options.scratch = 2 * *settings.buffer_size;
  options.determinism = settings.determinism;
  return Team(cluster, settings.ranks, options);
}

PlannerOptions planner_options_for(const Settings& settings) {
  PlannerOptions options;
  options.hccl_algo = settings.hccl_algo;
  options.preferred = settings.preferred;
  options.tuning_file = settings.tuning_file;
  if (!settings.tuning_file.empty()) options.tuning_table = text::read_file(settings.tuning_file);
  options.extra = load_plugins(settings.plugins).algorithms;
  return options;
}

Predictor::Predictor(const Cluster& cluster, const Settings& settings,
                     std::vector<std::vector<Rank>> groups)
    : settings_(settings) {
  if (settings.iterations < 1) throw InputError("iterations must be at least 1");
  if (groups.empty()) groups.push_back(settings.ranks);
  PlannerOptions options = planner_options_for(settings);
  Settings group = settings;
  for (const std::vector<Rank>& members : groups) {
    if (members.size() != groups.front().size()) {
      throw InputError(
          fmt::format("groups that run at once must be equally large, not {} and {}; `plait "
                      "replay` runs any mix",
                      groups.front().size(), members.size()));
    }
    group.ranks = members;
    group.algorithm = "auto";
    planners_.emplace_back(team_for(cluster, group), options);
    group.algorithm = "stock";
    stock_planners_.emplace_back(team_for(cluster, group),
                                 PlannerOptions{.hccl_algo = options.hccl_algo});
  }
}

Plan Predictor::plan(const Collective& collective, std::string_view algorithm) const {
  return fastest(plans(collective, algorithm));
}

std::vector<Plan> Predictor::plans(const Collective& collective, std::string_view algorithm) const {
  if (algorithm == "best") return contenders(collective);
  return {plan_with(algorithm == "stock" ? stock_planners_ : planners_, collective, algorithm)};
}

Plan Predictor::plan_with(const std::vector<Planner>& planners, const Collective& collective,
                          std::string_view algorithm) const {
  Plan plan{collective, calls_of(collective, ranks()), {}, settings_.iterations, settings_.exact};
  const Call call = plan.calls(0);
  for (const Planner& planner : planners) {
    const Team team = algorithm == "stock" ? stock_team(planner.team(), call) : planner.team();
    plan.groups.push_back({team, planner.choose(call, algorithm)});
  }
  return plan;
}

std::vector<Candidate> Predictor::candidates(const Collective& collective) const {
  const Call call = calls_of(collective, ranks())(0);
  std::vector<Candidate> candidates = planners_.front().candidates(call);
  for (Candidate& candidate : candidates) {
    for (std::size_t group = 1; group < planners_.size() && !candidate.obstacle; ++group) {
      candidate.obstacle = candidate.algorithm.obstacle(planners_[group].team(), call);
    }
  }
  return candidates;
}

std::vector<Plan> Predictor::contenders(const Collective& collective) const {
  std::vector<Plan> plans{plan_with(planners_, collective, "auto")};
  std::vector<Candidate> able = candidates(collective);
  std::erase_if(able, [](const Candidate& candidate) { return candidate.obstacle.has_value(); });
  std::ranges::stable_sort(able, {}, &Candidate::estimate);
  for (const Candidate& candidate : able) {
    Plan plan = plan_with(planners_, collective, candidate.algorithm.name);
    if (candidate.estimate <= hopeless * able.front().estimate ||
        cost_of(plan).processor < cheap_simulation) {
      plans.push_back(std::move(plan));
    }
  }
  return plans;
}

Plan fastest(const std::vector<Plan>& plans) {
  if (plans.size() == 1) return plans.front();
  const Plan* winner = nullptr;
  Seconds least = never;
  std::exception_ptr failure;
  for (const Plan& plan : plans) {
    try {
      const Seconds time = simulate(plan).time;
      if (time < least) winner = &plan;
      least = std::min(least, time);
    } catch (const JobFailure&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (winner == nullptr) std::rethrow_exception(failure);
  Plan best = *winner;
  best.groups.front().choice.reason = "it is the fastest in simulation";
  return best;
}

Prediction predict(const Topology& topology, const Collective& collective,
                   const Settings& settings) {
  const Plan plan = Predictor(topology.cluster(), settings).plan(collective, settings.algorithm);
  Prediction prediction = simulate(plan);
  prediction.confidence = confidence_of(plan, settings.algorithm, prediction.time);
  return prediction;
}

}  // namespace plait
