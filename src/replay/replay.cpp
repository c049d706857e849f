#include "replay/replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <tuple>

#include "core/base/log.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "plait/error.hpp"

namespace plait::replay {
namespace {

constexpr int no_routine = -1;

/// After such a fault, a collective's time depends on when it is called.
bool changes_with_time(const Fault& fault) { return fault.down_at != never || fault.late_by > 0; }

/// Of those on an NPU that takes part.
auto faults_of(const Activity& activity, const Cluster& cluster) {
  return cluster.faults() | std::views::filter([&activity](const Fault& fault) {
           return fault.part == Fault::Part::npu &&
                  std::ranges::count(activity.ranks, fault.rank) > 0;
         });
}

Seconds earliest_start(const Activity& activity, const Cluster& cluster) {
  Seconds start = 0;
  for (const Fault& fault : faults_of(activity, cluster)) start = std::max(start, fault.late_by);
  return start;
}

Seconds time_with_free_collectives(const std::vector<Activity>& activities,
                                   const Cluster& cluster) {
  std::vector<Seconds> ends;
  ends.reserve(activities.size());
  for (const Activity& activity : activities) {
    Seconds start = earliest_start(activity, cluster);
    for (const ActivityId before : activity.after) start = std::max(start, ends[before]);
    ends.push_back(start + activity.action->compute);
  }
  return std::ranges::max(ends);
}

std::string title_of(const Action& action) {
  if (!action.collective) return "compute";
  return fmt::format("{} on {}", name(action.collective->op), action.groups->name);
}

}  // namespace

Replay::Replay(const Step& step, const std::vector<Activity>& activities, const Cluster& cluster,
               const Settings& settings)
    : activities_(activities),
      cluster_(cluster),
      exact_(settings.exact),
      routine_of_(activities.size(), no_routine),
      simulated_(activities.size(),
                 settings.exact || std::ranges::any_of(cluster.faults(), changes_with_time)) {
  if (step.ranks > cluster.ranks()) {
    throw InputError(fmt::format("the step needs {} ranks, and the topology has {}", step.ranks,
                                 cluster.ranks()));
  }
  std::map<std::vector<Rank>, Predictor> predictors;
  std::map<std::tuple<const Predictor*, const Collective*, std::string>, int> known;
  for (ActivityId id = 0; id < activities.size(); ++id) {
    const auto& [action, ranks, after] = activities[id];
    if (!action->collective) continue;
    auto group = predictors.find(ranks);
    if (group == predictors.end()) {
      group = predictors.emplace(ranks, Predictor(cluster, settings, {ranks})).first;
    }
    const Predictor& predictor = group->second;
    const std::string& wanted = action->algorithm.empty() ? settings.algorithm : action->algorithm;
    const auto [routine, is_new] =
        known.try_emplace({&predictor, action->collective.get(), wanted}, routines_.size());
    try {
      if (is_new) routines_.push_back({predictor.plans({*action->collective}, wanted)});
    } catch (const InputError& error) {
      text::fail_at(step.file, action->line, error.what());
    }
    routine_of_[id] = routine->second;
  }
}

HostUsage Replay::cost() const {
  HostUsage total = cost_of_simulating(simulated_, sim::Extent::every_task);
  for (const Routine& routine : routines_) total.then(host_usage_of(routine.plans));
  return total;
}

HostUsage Replay::cost_of_simulating(const std::vector<bool>& chosen, sim::Extent extent) const {
  std::vector<std::optional<HostUsage>> costs(routines_.size());
  HostUsage total;
  for (ActivityId id = 0; id < activities_.size(); ++id) {
    if (!chosen[id] || routine_of_[id] == no_routine) continue;
    std::optional<HostUsage>& cost = costs[routine_of_[id]];
    if (!cost) cost = host_usage_of(routines_[routine_of_[id]].plans.front(), extent);
    total.then(*cost);
  }
  return total;
}

StepTimes Replay::run(Tracer* tracer, const Admit& admit) {
  for (Routine& routine : routines_) routine.plans = {fastest(routine.plans)};
  if (tracer != nullptr) choose_traced(*tracer);
  std::vector<Span> spans;
  if (std::ranges::count(simulated_, false) > 0) spans = play_until_overlaps_are_known(admit);
  if (spans.empty() || tracer != nullptr) spans = play(tracer);
  require_live_npus(spans);
  return summarise(spans);
}

std::vector<Replay::Span> Replay::play_until_overlaps_are_known(const Admit& admit) {
  for (Routine& routine : routines_) time_alone(routine);
  const std::vector<bool> all(activities_.size(), true);
  const HostUsage whole = cost_of_simulating(all, sim::Extent::out_of_step);
  HostUsage spent;
  while (true) {
    HostUsage pass = cost_of_simulating(simulated_, sim::Extent::out_of_step);
    // Each pass may find only a few more, so in the end it is cheaper to simulate them all.
    if (spent.processor + pass.processor > whole.processor) {
      simulated_ = all;
      pass = whole;
    }
    spent.then(pass);
    log::debug("replay: simulating {} of {} activities", std::ranges::count(simulated_, true),
               simulated_.size());
    if (admit) admit(spent);
    std::vector<Span> spans = play(nullptr);
    if (!mark_overlaps(spans)) return spans;
  }
}

/// The simulator stops the collectives of a dead NPU, but knows nothing of compute.
void Replay::require_live_npus(const std::vector<Span>& spans) const {
  for (ActivityId id = 0; id < activities_.size(); ++id) {
    if (activities_[id].action->collective) continue;
    for (const Fault& fault : faults_of(activities_[id], cluster_)) {
      if (fault.down_at >= spans[id].end) continue;
      throw JobFailure(fmt::format("{} went down at {}, which stopped its compute", describe(fault),
                                   text::format_duration(fault.down_at)));
    }
  }
}

void Replay::time_alone(Routine& routine) {
  const Plan& plan = routine.plans.front();
  const Plan::Group& group = plan.groups.front();
  const sim::Outcome outcome = sim::run(job_of(plan, group));
  routine.alone = outcome.time;
  approximate_ |= outcome.sharing.is_approximate();
  routine.resources = group.team.members();
  for (WireId wire = 0; wire < std::ssize(outcome.wire_busy); ++wire) {
    if (outcome.wire_busy[wire] > 0) routine.resources.push_back(cluster_.ranks() + wire);
  }
}

/// A trace shows the tasks of its ranks' collectives if all of them fit.
void Replay::choose_traced(const Tracer& tracer) {
  std::vector<double> tasks_of_a_rank;
  for (const Routine& routine : routines_) {
    const Plan& plan = routine.plans.front();
    tasks_of_a_rank.push_back(estimate_of(plan, plan.groups[0]).tasks / plan.groups[0].team.size());
  }
  std::vector<bool> wanted = simulated_;
  double spans = 0;
  for (ActivityId id = 0; id < activities_.size(); ++id) {
    for (const Rank rank : activities_[id].ranks) {
      if (!tracer.shows(rank)) continue;
      spans += 1 + (routine_of_[id] == no_routine ? 0 : tasks_of_a_rank[routine_of_[id]]);
      wanted[id] = true;
    }
  }
  traces_tasks_ = spans < Trace::most_spans;
  if (traces_tasks_) simulated_ = std::move(wanted);
}

std::vector<Replay::Span> Replay::play(Tracer* tracer) {
  std::vector<std::vector<ActivityId>> followers(activities_.size());
  std::vector<std::size_t> awaited(activities_.size());
  for (ActivityId id = 0; id < activities_.size(); ++id) {
    awaited[id] = activities_[id].after.size();
    for (const ActivityId before : activities_[id].after) followers[before].push_back(id);
  }

  sim::Simulation simulation(cluster_, {.exact = exact_});
  std::vector<Span> spans(activities_.size());
  std::function<void(ActivityId)> start;
  const auto finish = [&](ActivityId id) {
    spans[id].end = simulation.now();
    if (tracer != nullptr) {
      const Action& action = *activities_[id].action;
      tracer->add(activities_[id].ranks, action.stream,
                  {title_of(action), spans[id].start, spans[id].end,
                   action.names.empty() ? "" : action.names.back()});
    }
    for (const ActivityId next : followers[id]) {
      if (--awaited[next] == 0) start(next);
    }
  };
  start = [&](ActivityId id) {
    spans[id].start = simulation.now();
    const Action& action = *activities_[id].action;
    const auto done = [&finish, id] { finish(id); };
    if (!action.collective) {
      spans[id].start = std::max(simulation.now(), earliest_start(activities_[id], cluster_));
      return simulation.after(spans[id].start - simulation.now() + action.compute, done);
    }
    const Routine& routine = routines_[routine_of_[id]];
    if (!simulated_[id]) return simulation.after(routine.alone, done);
    const Plan& plan = routine.plans.front();
    sim::Job job = job_of(plan, plan.groups.front());
    if (tracer != nullptr && traces_tasks_) {
      job.on_task = [tracer, &action, &plan](const sim::TaskEvent& event) {
        tracer->add(plan.groups.front().team, action.stream + " ", event);
      };
    }
    simulation.start(std::move(job), done);
  };
  for (ActivityId id = 0; id < activities_.size(); ++id) {
    if (activities_[id].after.empty()) start(id);
  }
  try {
    simulation.run();
  } catch (const JobFailure& failure) {
    throw JobFailure(fmt::format("{}; ranks that cannot finish the step: {}", failure.what(),
                                 text::format_ranks(unfinished_ranks(spans))));
  }
  approximate_ |= simulation.outcome().sharing.is_approximate();
  return spans;
}

std::vector<ActivityId> Replay::by_start(const std::vector<Span>& spans) {
  std::vector<ActivityId> ids(spans.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::sort(ids, {}, [&](ActivityId id) { return spans[id].start; });
  return ids;
}

/// True if two collectives that shared a resource were not both simulated.
bool Replay::mark_overlaps(const std::vector<Span>& spans) {
  // For each resource, the user so far that ends last.
  std::vector<std::optional<ActivityId>> holders(cluster_.ranks() + cluster_.wires());
  bool marked = false;
  for (const ActivityId id : by_start(spans)) {
    if (routine_of_[id] == no_routine) continue;
    for (const int resource : routines_[routine_of_[id]].resources) {
      std::optional<ActivityId>& holder = holders[resource];
      if (holder && spans[*holder].end > spans[id].start) {
        marked |= !simulated_[id] || !simulated_[*holder];
        simulated_[id] = simulated_[*holder] = true;
      }
      if (!holder || spans[*holder].end < spans[id].end) holder = id;
    }
  }
  return marked;
}

std::vector<Rank> Replay::unfinished_ranks(const std::vector<Span>& spans) const {
  std::set<Rank> ranks;
  for (ActivityId id = 0; id < activities_.size(); ++id) {
    if (spans[id].end != never) continue;
    ranks.insert(activities_[id].ranks.begin(), activities_[id].ranks.end());
  }
  return {ranks.begin(), ranks.end()};
}

Seconds Replay::longest_compute(const std::vector<Span>& spans) const {
  std::vector<Seconds> busy(cluster_.ranks());
  std::vector<Seconds> busy_until(cluster_.ranks());
  for (const ActivityId id : by_start(spans)) {
    const Seconds compute = activities_[id].action->compute;
    if (compute == 0) continue;
    for (const Rank rank : activities_[id].ranks) {
      busy[rank] += compute - std::clamp(busy_until[rank] - spans[id].start, 0.0, compute);
      busy_until[rank] = std::max(busy_until[rank], spans[id].end);
    }
  }
  return std::ranges::max(busy);
}

StepTimes Replay::summarise(const std::vector<Span>& spans) const {
  StepTimes times{.compute = longest_compute(spans), .approximate = approximate_};
  std::map<std::tuple<std::string, Op, Library>, Traffic> traffic;
  for (ActivityId id = 0; id < activities_.size(); ++id) {
    const Action& action = *activities_[id].action;
    times.step = std::max(times.step, spans[id].end);
    if (!action.collective) continue;
    const Traffic kind{.group = action.groups->name,
                       .op = action.collective->op,
                       .library = routines_[routine_of_[id]].plans.front().groups.front().library};
    Traffic& sum = traffic.try_emplace({kind.group, kind.op, kind.library}, kind).first->second;
    const auto groups = static_cast<double>(action.groups->members.size());
    sum.calls += 1 / groups;
    sum.time += (spans[id].end - spans[id].start) / groups;
  }
  times.exposed = std::max(0.0, times.step - time_with_free_collectives(activities_, cluster_));
  for (auto& [kind, sum] : traffic) times.traffic.push_back(std::move(sum));
  return times;
}

}  // namespace plait::replay
