#include "service/plan.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>
#include <tuple>

#include "core/algorithms/support.hpp"
#include "core/base/progress.hpp"
#include "core/planner/scaled_sample.hpp"
#include "core/topology/bound.hpp"
#include "service/placement.hpp"
#include "service/sizes.hpp"

namespace plait {
namespace {

/// Each group's estimate of memory includes up to this much for the process itself, which must be
/// counted only once.
constexpr double idle_process = 40 << 20;

bool takes_no_shortcuts(const Plan& plan) {
  return plan.exact || plan.simulator == Simulator::simgrid;
}

/// The plan's groups, in sets of those that have the same schedules.
std::vector<std::vector<std::size_t>> alike_groups(const Plan& plan) {
  std::map<std::tuple<PlacementKey, std::string, Bytes>, std::vector<std::size_t>> sets;
  for (std::size_t index = 0; index < plan.groups.size(); ++index) {
    const GroupPlan& group = plan.groups[index];
    sets[{placement_of(group.team.cluster(), group.team.members()), group.choice.algorithm.name,
          group.calls.bytes()}]
        .push_back(index);
  }
  std::vector<std::vector<std::size_t>> alike;
  alike.reserve(sets.size());
  for (auto& [kind, groups] : sets) alike.push_back(std::move(groups));
  return alike;
}

/// Runs the groups' jobs in one simulation, so that they contend, and fills in each group's time.
sim::Outcome run_together(const Plan& plan, const std::vector<sim::Job>& jobs,
                          std::vector<Seconds>& times) {
  const Cluster& cluster = jobs.front().team.cluster();
  sim::Simulation simulation(cluster,
                             {.exact = takes_no_shortcuts(plan), .simulator = plan.simulator});
  const auto note_end_of = [&](std::vector<std::size_t> groups) {
    return [&, groups = std::move(groups)] {
      for (const std::size_t group : groups) times[group] = simulation.now() / plan.iterations;
    };
  };
  int ranks = 0;
  for (const sim::Job& job : jobs) ranks += job.team.size();
  std::vector<bool> started(jobs.size());
  const bool times_only = jobs.front().buffers.empty() && !jobs.front().on_task;
  if (times_only && !takes_no_shortcuts(plan) &&
      calls_for_lockstep(cluster, ranks, host_usage_of(plan).tasks, plan.effort)) {
    for (const std::vector<std::size_t>& alike : alike_groups(plan)) {
      std::vector<Team> copies;
      for (const std::size_t group : alike | std::views::drop(1))
        copies.push_back(jobs[group].team);
      const sim::Prepared prepared = sim::prepare_in_lockstep(jobs[alike.front()], copies);
      if (!prepared) continue;
      simulation.start(jobs[alike.front()], prepared, note_end_of(alike));
      for (const std::size_t group : alike) started[group] = true;
    }
  }
  for (std::size_t group = 0; group < jobs.size(); ++group) {
    if (!started[group]) simulation.start(jobs[group], note_end_of({group}));
  }
  simulation.run([&, instants = std::size_t{0}]() mutable {
    if (++instants % jobs.size() == 0) report_progress(simulation.fraction_done());
  });
  sim::Outcome outcome = simulation.outcome();
  outcome.time /= plan.iterations;
  for (sim::WireTime& wire : outcome.wire_busy) wire.busy /= plan.iterations;
  return outcome;
}

/// Records the group's call in one chunk, on just enough data for every rank to have a block. It is
/// empty for a plugin's algorithm, which might then have other peers.
std::function<Schedule(Rank)> outline_of(const GroupPlan& group) {
  const Team& team = group.team;
  const Op op = group.collective.op;
  const Bytes block = 4 * std::max(team.limits().alignment, size_of(group.collective.type));
  const Count parts = std::bit_floor(group.calls.bytes() / (block * team.size()));
  const Algorithm& whole = group.choice.algorithm;
  if (takes_counts(op) || is_point_to_point(op) || !(whole.uniform || whole.in_chunks)) return {};
  const Algorithm algorithm = whole.in_chunks ? whole.in_chunks(1) : whole;
  const Calls calls(part_of(group.collective, std::max<Count>(parts, 1)), team.size());
  if (algorithm.obstacle(team, calls(0))) return {};
  return [=](Rank rank) { return record(algorithm, team, rank, calls(rank)); };
}

Prediction prediction_of(const GroupPlan& group, const sim::Outcome& outcome) {
  const Team& team = group.team;
  const Bytes bytes = group.calls.bytes();
  const BytesPerSecond rate = outcome.time > 0 ? static_cast<double>(bytes) / outcome.time : 0;
  return {.algorithm = group.choice.algorithm.name,
          .engine = team.engine(),
          .ranks = team.size(),
          .bytes = bytes,
          .time = outcome.time,
          .bound = lower_bound(team.cluster(), team.members(), group.collective),
          .algorithm_bandwidth = rate,
          .bus_bandwidth = rate * bus_factor(group.collective.op, team.size()),
          .bottleneck = outcome.bottleneck.empty() ? "none" : outcome.bottleneck,
          .approximate = outcome.is_approximate(),
          .library = group.library};
}

}  // namespace

Seconds host_time(const Plan& plan, const GroupPlan& group) {
  if (!plan.synchronised) return 0;
  return group.team.cluster().product().host.synchronising(group.team.size());
}

sim::Job job_of(const Plan& plan, const GroupPlan& group) {
  const auto schedule = [&group](Rank rank) {
    return record(group.choice.algorithm, group.team, rank, group.calls(rank));
  };
  return {.team = group.team,
          .calls = group.calls,
          .schedule = schedule,
          .iterations = plan.iterations,
          .exact = takes_no_shortcuts(plan),
          .simulator = plan.simulator,
          .uniform = group.choice.algorithm.uniform,
          .outline = outline_of(group),
          .cancel = plan.cancel,
          .effort = plan.effort};
}

PlanResult simulate(const Plan& plan, const RunOptions& options) {
  std::vector<sim::Job> jobs;
  for (std::size_t group = 0; group < plan.groups.size(); ++group) {
    sim::Job& job = jobs.emplace_back(job_of(plan, plan.groups[group]));
    if (!options.buffers.empty()) job.buffers = options.buffers[group];
    if (!options.on_task) continue;
    job.on_task = [&options, group](const sim::TaskEvent& event) { options.on_task(group, event); };
  }
  std::vector<Seconds> times(jobs.size());
  const bool alone = jobs.size() == 1;
  sim::Outcome outcome = alone ? sim::run(jobs.front()) : run_together(plan, jobs, times);
  if (alone) times.front() = outcome.time;
  if (options.wire_busy != nullptr) *options.wire_busy = outcome.wire_busy;
  for (std::size_t group = 0; group < times.size(); ++group) {
    times[group] += host_time(plan, plan.groups[group]);
  }
  if (plan.synchronised) outcome.time = std::ranges::max(times);
  const std::size_t last = std::ranges::max_element(times) - times.begin();
  return {prediction_of(plan.groups[last], outcome), last, std::move(times), outcome.in_lockstep};
}

HostUsage host_usage_of(const Plan& plan, const GroupPlan& group, sim::Extent extent) {
  const auto [collective, scale] = scaled_sample_of(group.collective, group.team);
  const GroupPlan sample{group.team, collective, Calls(collective, group.team.size()),
                         group.choice};
  return sim::host_usage_of(job_of(plan, sample), extent, scale);
}

HostUsage host_usage_of(const Plan& plan, sim::Extent extent) {
  if (plan.groups.size() > 1) extent = std::max(extent, sim::Extent::every_task);
  // Groups of the same size and algorithm cost about the same, so only the first is estimated.
  std::map<std::pair<int, std::string>, HostUsage> estimates;
  HostUsage cost;
  double shared = 0;
  for (const GroupPlan& group : plan.groups) {
    const auto [entry, is_new] =
        estimates.try_emplace({group.team.size(), group.choice.algorithm.name});
    HostUsage& estimate = entry->second;
    if (is_new) estimate = host_usage_of(plan, group, extent);
    const double process = std::min(estimate.memory, idle_process);
    shared = std::max(shared, process);
    cost.processor += estimate.processor;
    cost.tasks += estimate.tasks;
    cost.memory += estimate.memory - process;
  }
  cost.memory += shared;
  return cost;
}

HostUsage host_usage_of(std::span<const Plan> plans) {
  HostUsage total;
  for (const Plan& plan : plans) total.then(host_usage_of(plan));
  return total;
}

}  // namespace plait
