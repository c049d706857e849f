#include "api/predictor.hpp"

#include <algorithm>
#include <exception>
#include <set>

#include "api/confidence.hpp"
#include "api/sizes.hpp"
#include "core/planner/fault_weights.hpp"
#include "core/planner/stock.hpp"
#include "core/plugin/plugins.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

/// `best` always tries a plan that simulates faster than this. It skips a slower one that the cost
/// model puts `hopeless` times behind the leader, such as a flat ring of 16,384 ranks.
constexpr Seconds cheap_simulation = 2;
constexpr double hopeless = 4;

const std::string& name_of_candidate(const Candidate& candidate) {
  return candidate.algorithm.name;
}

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
  if (!settings.tuning_file.empty())
    options.tuning_table = text::read_file(settings.tuning_file, text::largest_yaml);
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
    group.ranks = members;
    group.algorithm = "auto";
    planners_.emplace_back(team_for(cluster, group), options);
    group.algorithm = "stock";
    stock_planners_.emplace_back(team_for(cluster, group),
                                 PlannerOptions{.hccl_algo = options.hccl_algo});
  }
}

std::vector<int> Predictor::ranks() const {
  std::vector<int> sizes;
  sizes.reserve(planners_.size());
  for (const Planner& planner : planners_) sizes.push_back(planner.team().size());
  return sizes;
}

Plan Predictor::plan(const Collectives& collectives, std::string_view algorithm) const {
  return fastest(plans(collectives, algorithm));
}

std::vector<Plan> Predictor::plans(const Collectives& collectives,
                                   std::string_view algorithm) const {
  if (algorithm == "best") return contenders(collectives);
  return {plan_with(collectives, algorithm)};
}

Plan Predictor::plan_with(const Collectives& collectives, std::string_view algorithm) const {
  const bool stock = algorithm == "stock";
  Plan plan{.iterations = settings_.iterations, .exact = settings_.exact};
  for (std::size_t group = 0; group < planners_.size(); ++group) {
    const Planner& planner = (stock ? stock_planners_ : planners_)[group];
    const Calls calls = calls_of(collectives.at(group), planner.team().size());
    const Call call = calls(0);
    plan.groups.push_back({stock ? stock_team(planner.team(), call) : planner.team(),
                           collectives[group], calls, planner.choose(call, algorithm)});
  }
  return plan;
}

std::vector<Candidate> Predictor::candidates(const Collectives& collectives,
                                             Estimates estimates) const {
  std::vector<Candidate> candidates;
  std::set<int> sizes;
  for (std::size_t group = 0; group < planners_.size(); ++group) {
    const Team& team = planners_[group].team();
    const Call call = calls_of(collectives.at(group), team.size())(0);
    // Estimates are costly, so the first group of a size speaks for the others.
    std::vector<Candidate> own;
    if (sizes.insert(team.size()).second) own = planners_[group].candidates(call, estimates);
    if (group == 0) candidates = own;
    for (Candidate& candidate : candidates) {
      if (candidate.obstacle) continue;
      const auto same = std::ranges::find(own, candidate.algorithm.name, name_of_candidate);
      if (same == own.end()) {
        candidate.obstacle = candidate.algorithm.obstacle(team, call);
      } else {
        candidate.obstacle = same->obstacle;
        candidate.estimate = std::max(candidate.estimate, same->estimate);
      }
    }
  }
  return candidates;
}

std::vector<Plan> Predictor::contenders(const Collectives& collectives) const {
  std::vector<Plan> plans{plan_with(collectives, "auto")};
  if (Plan mixed = plans.front(); planners_.size() > 1 && shift_load_from_faults(mixed)) {
    plans.push_back(std::move(mixed));
  }
  std::vector<Candidate> able = candidates(collectives);
  std::erase_if(able, [](const Candidate& candidate) { return candidate.obstacle.has_value(); });
  std::ranges::stable_sort(able, {}, &Candidate::estimate);
  for (const Candidate& candidate : able) {
    Plan plan = plan_with(collectives, candidate.algorithm.name);
    if (candidate.estimate <= hopeless * able.front().estimate ||
        cost_of(plan).processor < cheap_simulation) {
      plans.push_back(std::move(plan));
    }
  }
  return plans;
}

/// Gives each group with a slow part the algorithm that works round it. False if none has one.
bool Predictor::shift_load_from_faults(Plan& plan) const {
  bool shifted = false;
  for (std::size_t index = 0; index < planners_.size(); ++index) {
    Plan::Group& group = plan.groups[index];
    const std::optional<Algorithm> weighted = weighted_for_faults(group.team);
    if (!weighted) continue;
    const std::vector<Candidate> own =
        planners_[index].candidates(group.calls(0), Estimates::unwanted);
    const auto offered = std::ranges::find(own, weighted->name, name_of_candidate);
    if (offered == own.end() || offered->obstacle) continue;
    group.choice = planners_[index].choose(group.calls(0), weighted->name);
    shifted = true;
  }
  return shifted;
}

Plan fastest(const std::vector<Plan>& plans) {
  if (plans.size() == 1) return plans.front();
  const Plan* winner = nullptr;
  Seconds least = never;
  std::exception_ptr failure;
  for (const Plan& plan : plans) {
    try {
      const Seconds time = simulate(plan).last.time;
      if (time < least) winner = &plan;
      least = std::min(least, time);
    } catch (const JobFailure&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (winner == nullptr) std::rethrow_exception(failure);
  Plan best = *winner;
  for (Plan::Group& group : best.groups) group.choice.reason = "it is the fastest in simulation";
  return best;
}

Prediction predict(const Topology& topology, const Collective& collective,
                   const Settings& settings) {
  const Plan plan = Predictor(topology.cluster(), settings).plan({collective}, settings.algorithm);
  Prediction prediction = simulate(plan).last;
  prediction.confidence =
      confidence_of(plan, plan.groups.front(), settings.algorithm, prediction.time);
  return prediction;
}

}  // namespace plait
