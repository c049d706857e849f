#include "service/predictor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <map>
#include <set>

#include "core/base/progress.hpp"
#include "core/forest/forest.hpp"
#include "core/planner/deployment.hpp"
#include "core/planner/fault_weights.hpp"
#include "core/planner/tuning_table.hpp"
#include "core/plugin/plugins.hpp"
#include "core/stock/stock.hpp"
#include "core/stock/variable_effects.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"
#include "service/placement.hpp"
#include "service/sizes.hpp"

namespace plait {
namespace {

/// `best` tries every plan that costs less CPU time than `cheap_simulation`. It skips a costlier
/// one, such as a flat ring of 16,384 ranks, if the cost model expects it to take over
/// `too_far_behind` times as long as the most promising one.
constexpr Seconds cheap_simulation = 2;
constexpr double too_far_behind = 4;
/// On more ranks, synthesis takes seconds, so it is tried unasked only if there are faults.
constexpr int most_healthy_ranks_to_synthesise = 128;

const std::string& name_of_candidate(const Candidate& candidate) {
  return candidate.algorithm.name;
}

// The engine that libhccl.so would use. It has no vector kernels, so it never uses aiv. The mode
// HOST_TS stops the host from batching tasks, for Plait as for the vendor.
Engine deployed_engine(const Product& product, const Settings& settings) {
  const bool is_named = settings.engine && traits_of(*settings.engine).is_in_libhccl;
  const Engine engine = is_named ? *settings.engine : product.plait_engine;
  const auto mode = expansion_mode_named(settings.expansion_mode, product.chip);
  return traits_of(engine).launches_graphs && mode == ExpansionMode::host_ts ? Engine::host_ts
                                                                             : engine;
}

Plan empty_plan(const Settings& settings) {
  return {.iterations = settings.iterations,
          .synchronised = settings.synchronised,
          .exact = settings.exact,
          .simulator = settings.simulator,
          .effort = settings.effort};
}

GroupPlan plan_group(const Planner& planner, const Collective& collective,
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
  options.symmetric = settings.symmetric;
  return Team(cluster, settings.ranks, options);
}

PlannerOptions planner_options_for(const Settings& settings) {
  PlannerOptions options;
  options.hccl_algo = settings.hccl_algo;
  options.preferred = settings.preferred;
  options.tuning_file = settings.tuning_file;
  if (!settings.tuning_file.empty())
    options.tuning_table = text::read_file(settings.tuning_file, TuningTable::largest_file);
  options.extra = load_plugins(settings.plugins).algorithms;
  return options;
}

Predictor::Predictor(const Cluster& cluster, const Settings& settings,
                     std::vector<std::vector<Rank>> groups)
    : settings_(settings) {
  if (settings.iterations < 1) throw InputError("iterations must be at least 1");
  if (!(settings.effort >= 0)) throw InputError("the effort must not be negative");
  if (settings.synchronised && settings.iterations > 1) {
    throw InputError("a synchronised call is timed alone, so it cannot have several iterations");
  }
  if (groups.empty()) groups.push_back(settings.ranks);
  PlannerOptions options = planner_options_for(settings);
  const Cluster for_stock = with_unmodelled_variable(cluster, {"HCCL_ALGO=" + settings.hccl_algo});
  if (!options.tuning_file.empty()) {
    TuningTable::parse(options.tuning_table, options.tuning_file).require_made_for(cluster);
  }
  const bool has_forest =
      std::ranges::count(options.extra, forest::algorithm_name, &Algorithm::name) == 0;
  Settings group = settings;
  std::map<PlacementKey, std::size_t> firsts;
  for (const std::vector<Rank>& members : groups) {
    group.ranks = members;
    group.algorithm = "auto";
    planners_.emplace_back(team_for(cluster, group), options);
    if (has_forest) synthesisers_.emplace_back(planners_.back().team());
    Settings deployed = group;
    deployed.engine = deployed_engine(cluster.product(), settings);
    deployed_planners_.push_back(deployed.engine == planners_.back().team().engine()
                                     ? planners_.back()
                                     : Planner(team_for(cluster, deployed), options));
    group.algorithm = "stock";
    stock_planners_.emplace_back(team_for(for_stock, group),
                                 PlannerOptions{.hccl_algo = options.hccl_algo});
    const std::size_t index = first_alike_.size();
    const bool may_be_alike = groups.size() > 1 && is_planned_by_placement(cluster, members);
    first_alike_.push_back(
        may_be_alike ? firsts.try_emplace(placement_of(cluster, members), index).first->second
                     : index);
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
  return plan_each_group(collectives, [&](std::size_t group, const Collective& collective) {
    if (algorithm == "stock") return stock_group_plan(group, collective, *settings_.engine);
    if (algorithm == "deployed") return deployed_group_plan(group, collective);
    if (!synthesisers_.empty() && text::same_name(algorithm, forest::algorithm_name))
      return forest_group_plan(group, collective);
    return plan_group(planners_[group], collective, algorithm);
  });
}

Plan Predictor::stock_plan(const Collectives& collectives, ExpansionMode mode) const {
  return plan_each_group(collectives, [&](std::size_t group, const Collective& collective) {
    return stock_group_plan(group, collective, mode);
  });
}

Plan Predictor::plan_each_group(
    const Collectives& collectives,
    const std::function<GroupPlan(std::size_t, const Collective&)>& plan_one) const {
  Plan plan = empty_plan(settings_);
  for (std::size_t group = 0; group < planners_.size(); ++group) {
    const Collective& collective = collectives.at(group);
    const std::size_t first = first_alike_[group];
    if (first == group || collective.count != collectives[first].count ||
        !collective.counts.empty() || !collective.messages.empty()) {
      plan.groups.push_back(plan_one(group, collective));
      continue;
    }
    GroupPlan copy = plan.groups[first];
    copy.team = copy.team.with_members(planners_[group].team().members());
    plan.groups.push_back(std::move(copy));
  }
  return plan;
}

GroupPlan Predictor::stock_group_plan(std::size_t group, const Collective& collective,
                                      Engine engine) const {
  Planner planner = stock_planners_[group];
  if (const Team& team = planner.team(); team.engine() != engine) {
    // A new team is built, because Team::on would keep a level of determinism that only the old
    // engine imposes.
    Settings moved = settings_;
    moved.ranks = team.members();
    moved.engine = engine;
    planner = Planner(team_for(team.cluster(), moved), {.hccl_algo = settings_.hccl_algo});
  }
  GroupPlan planned = plan_group(planner, collective, "stock");
  planned.team = stock_team(planned.team, planned.calls(0));
  planned.library = Library::vendor;
  return planned;
}

GroupPlan Predictor::stock_group_plan(std::size_t group, const Collective& collective,
                                      ExpansionMode mode) const {
  const Product& product = planners_[group].team().cluster().product();
  GroupPlan planned =
      stock_group_plan(group, collective, vendor_engine_for(product, mode, collective.op));
  planned.beyond_stock = is_beyond_stock(planned.team, planned.calls(0), mode);
  return planned;
}

GroupPlan Predictor::deployed_group_plan(std::size_t group, const Collective& collective) const {
  const Planner& planner = deployed_planners_[group];
  const ExpansionMode mode = settings_.engine == Engine::aiv ? ExpansionMode::aiv : vendor_mode();
  std::optional<std::string> reason;
  try {
    GroupPlan ours = plan_group(planner, collective, "auto");
    reason = reason_to_forward(planner, ours.calls(0), ours.choice, mode, settings_.hccl_algo);
    if (enables_retry(settings_.retry_enable, cluster().product().chip))
      reason = only_vendor_retries;
    if (!reason)
      reason = reason_to_leave_to_vendor(cluster(), {"HCCL_ALGO=" + settings_.hccl_algo});
    if (!reason) return ours;
  } catch (const Unsupported& obstacle) {
    reason = obstacle.what();
  }
  GroupPlan theirs = stock_group_plan(group, collective, mode);
  theirs.choice.reason =
      fmt::format("the call goes to the vendor, since {}; {}", *reason, theirs.choice.reason);
  return theirs;
}

GroupPlan Predictor::forest_group_plan(std::size_t group, const Collective& collective) const {
  const Team& team = planners_[group].team();
  const Calls calls = calls_of(collective, team.size());
  const synthesis::Synthesiser& synthesiser = synthesisers_[group];
  const auto obstacle = [&](const Team&, const Call& call) { return synthesiser.obstacle(call); };
  require_served({.name = std::string(forest::algorithm_name), .obstacle = obstacle}, team,
                 calls(0));
  const Algorithm& algorithm = synthesiser.synthesise(calls(0)).algorithm;
  require_served(algorithm, team, calls(0));
  return {team, collective, calls, {algorithm, "asked for by name"}};
}

Candidate Predictor::forest_candidate(const Collectives& collectives, Estimates estimates) const {
  Candidate candidate{
      {std::string(forest::algorithm_name), std::string(forest::algorithm_summary)}};
  for (std::size_t group = 0; group < planners_.size() && !candidate.obstacle; ++group) {
    if (first_alike_[group] != group) continue;
    const Team& team = planners_[group].team();
    const Call call = calls_of(collectives.at(group), team.size())(0);
    if (team.size() > most_healthy_ranks_to_synthesise && cluster().faults().empty()) {
      candidate.obstacle = "on so many healthy ranks it runs only if it is named";
    } else {
      candidate.obstacle = synthesisers_[group].obstacle(call);
    }
    if (candidate.obstacle) break;
    try {
      const synthesis::Synthesised& made = synthesisers_[group].synthesise(call);
      candidate.obstacle = made.algorithm.obstacle(team, call);
      if (estimates == Estimates::wanted)
        candidate.estimate = std::max(candidate.estimate, made.estimate);
    } catch (const Unsupported& refusal) {
      candidate.obstacle = refusal.what();
    }
  }
  return candidate;
}

std::vector<Candidate> Predictor::candidates(const Collectives& collectives,
                                             Estimates estimates) const {
  std::vector<Candidate> candidates;
  std::set<int> sizes;
  for (std::size_t group = 0; group < planners_.size(); ++group) {
    const Team& team = planners_[group].team();
    const Call call = calls_of(collectives.at(group), team.size())(0);
    // Estimates are costly, so groups of the same size share those of the first.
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
  if (!synthesisers_.empty()) candidates.push_back(forest_candidate(collectives, estimates));
  return candidates;
}

std::vector<Plan> Predictor::contenders(const Collectives& collectives) const {
  std::vector<Plan> plans{plan_with(collectives, "auto")};
  if (Plan mixed = plans.front(); planners_.size() > 1 && use_weighted_algorithms(mixed)) {
    plans.push_back(std::move(mixed));
  }
  std::vector<Candidate> able = candidates(collectives);
  std::erase_if(able, [](const Candidate& candidate) { return candidate.obstacle.has_value(); });
  std::ranges::stable_sort(able, {}, &Candidate::estimate);
  for (const Candidate& candidate : able) {
    Plan plan = plan_with(collectives, candidate.algorithm.name);
    // Only forest's estimate allows for faults, so it cannot be compared with the others.
    if (candidate.algorithm.name == forest::algorithm_name ||
        candidate.estimate <= too_far_behind * able.front().estimate ||
        host_usage_of(plan).processor < cheap_simulation) {
      plans.push_back(std::move(plan));
    }
  }
  return plans;
}

/// Gives each group that has a slow link or NIC the algorithm that sends less through it. Returns
/// false if no group changed.
bool Predictor::use_weighted_algorithms(Plan& plan) const {
  bool shifted = false;
  for (std::size_t index = 0; index < planners_.size(); ++index) {
    GroupPlan& group = plan.groups[index];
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
  const auto count = static_cast<double>(plans.size());
  for (double index = 0; const Plan& plan : plans) {
    const ProgressPart part(index / count, (index + 1) / count);
    ++index;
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
  for (GroupPlan& group : best.groups) group.choice.reason = "it is the fastest in simulation";
  return best;
}

}  // namespace plait
