#include "service/predictor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <set>

#include "core/planner/deployment.hpp"
#include "core/planner/fault_weights.hpp"
#include "core/plugin/plugins.hpp"
#include "core/stock/stock.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"
#include "service/confidence.hpp"
#include "service/sizes.hpp"

namespace plait {
namespace {

/// `best` always tries a plan that simulates faster than this. It skips a slower one that the cost
/// model puts `hopeless` times behind the leader, such as a flat ring of 16,384 ranks.
constexpr Seconds cheap_simulation = 2;
constexpr double hopeless = 4;

const std::string& name_of_candidate(const Candidate& candidate) {
  return candidate.algorithm.name;
}

// libhccl.so has no vector kernels, and HOST_TS turns the host's batches off for both libraries.
Engine deployed_engine(const Product& product, const Settings& settings) {
  const bool is_named = settings.engine && traits_of(*settings.engine).is_in_libhccl;
  const Engine engine = is_named ? *settings.engine : product.plait_engine;
  const auto mode = expansion_mode_named(settings.expansion_mode, product.chip);
  return traits_of(engine).launches_graphs && mode == ExpansionMode::host_ts ? Engine::host_ts
                                                                             : engine;
}

Plan::Group own_part(const Planner& planner, const Collective& collective,
                     std::string_view algorithm) {
  const Calls calls = calls_of(collective, planner.team().size());
  return {planner.team(), collective, calls, planner.choose(calls(0), algorithm)};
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
    Settings deployed = group;
    deployed.engine = deployed_engine(cluster.product(), settings);
    deployed_planners_.push_back(deployed.engine == planners_.back().team().engine()
                                     ? planners_.back()
                                     : Planner(team_for(cluster, deployed), options));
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

ExpansionMode Predictor::vendor_mode() const {
  const Product& product = cluster().product();
  if (const auto mode = expansion_mode_named(settings_.expansion_mode, product.chip)) return *mode;
  throw InputError(fmt::format("HCCL_OP_EXPANSION_MODE is {}, but on {} it must be {}",
                               text::quote(settings_.expansion_mode), product.name,
                               expansion_mode_names(product.chip)));
}

Plan Predictor::plan_with(const Collectives& collectives, std::string_view algorithm) const {
  if (algorithm == "stock" && !settings_.engine) return stock_plan(collectives, vendor_mode());
  Plan plan{.iterations = settings_.iterations,
            .exact = settings_.exact,
            .simulator = settings_.simulator};
  for (std::size_t group = 0; group < planners_.size(); ++group) {
    const Collective& collective = collectives.at(group);
    if (algorithm == "stock") {
      plan.groups.push_back(stock_part(group, collective, *settings_.engine));
    } else if (algorithm == "deployed") {
      plan.groups.push_back(deployed_part(group, collective));
    } else {
      plan.groups.push_back(own_part(planners_[group], collective, algorithm));
    }
  }
  return plan;
}

Plan Predictor::stock_plan(const Collectives& collectives, ExpansionMode mode) const {
  Plan plan{.iterations = settings_.iterations,
            .exact = settings_.exact,
            .simulator = settings_.simulator};
  for (std::size_t group = 0; group < planners_.size(); ++group) {
    plan.groups.push_back(stock_part(group, collectives.at(group), mode));
  }
  return plan;
}

Plan::Group Predictor::stock_part(std::size_t group, const Collective& collective,
                                  Engine engine) const {
  Planner planner = stock_planners_[group];
  if (const Team& team = planner.team(); team.engine() != engine) {
    // Team::on would keep the determinism that the other engine imposes.
    Settings moved = settings_;
    moved.ranks = team.members();
    moved.engine = engine;
    planner = Planner(team_for(team.cluster(), moved), {.hccl_algo = settings_.hccl_algo});
  }
  Plan::Group part = own_part(planner, collective, "stock");
  part.team = stock_team(part.team, part.calls(0));
  part.library = Library::vendor;
  return part;
}

Plan::Group Predictor::stock_part(std::size_t group, const Collective& collective,
                                  ExpansionMode mode) const {
  const Product& product = planners_[group].team().cluster().product();
  Plan::Group part = stock_part(group, collective, vendor_engine_for(product, mode, collective.op));
  part.beyond_stock = is_beyond_stock(part.team, part.calls(0), mode);
  return part;
}

Plan::Group Predictor::deployed_part(std::size_t group, const Collective& collective) const {
  const Planner& planner = deployed_planners_[group];
  const ExpansionMode mode = settings_.engine == Engine::aiv ? ExpansionMode::aiv : vendor_mode();
  std::optional<std::string> reason;
  try {
    Plan::Group ours = own_part(planner, collective, "auto");
    reason = reason_to_forward(planner, ours.calls(0), ours.choice, mode, settings_.hccl_algo);
    if (enables_retry(settings_.retry_enable, cluster().product().chip))
      reason = only_vendor_retries;
    if (!reason) return ours;
  } catch (const Unsupported& obstacle) {
    reason = obstacle.what();
  }
  Plan::Group theirs = stock_part(group, collective, mode);
  theirs.choice.reason =
      fmt::format("the call goes to the vendor, since {}; {}", *reason, theirs.choice.reason);
  return theirs;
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
        host_usage_of(plan).processor < cheap_simulation) {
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
  prediction.confidence = confidence_of(plan, plan.groups.front(), prediction.time);
  return prediction;
}

}  // namespace plait
