#include "service/plan.hpp"

#include <algorithm>
#include <map>

#include "core/planner/scaled_sample.hpp"
#include "core/topology/bound.hpp"
#include "service/sizes.hpp"

namespace plait {
namespace {

/// Each group's estimate of memory includes up to this much for the process itself, which must be
/// counted only once.
constexpr double idle_process = 40 << 20;

bool takes_no_shortcuts(const Plan& plan) {
  return plan.exact || plan.simulator == Simulator::simgrid;
}

/// Runs the groups' jobs in one simulation, so that they contend, and fills in each group's time.
sim::Outcome run_together(const Plan& plan, std::vector<sim::Job> jobs,
                          std::vector<Seconds>& times) {
  sim::Simulation simulation(jobs.front().team.cluster(),
                             {.exact = takes_no_shortcuts(plan), .simulator = plan.simulator});
  for (std::size_t group = 0; group < jobs.size(); ++group) {
    simulation.start(std::move(jobs[group]),
                     [&, group] { times[group] = simulation.now() / plan.iterations; });
  }
  simulation.run();
  sim::Outcome outcome = simulation.outcome();
  outcome.time /= plan.iterations;
  for (Seconds& busy : outcome.wire_busy) busy /= plan.iterations;
  return outcome;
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
          .approximate = outcome.sharing.is_approximate(),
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
          .cancel = plan.cancel};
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
  sim::Outcome outcome =
      alone ? sim::run(jobs.front()) : run_together(plan, std::move(jobs), times);
  if (alone) times.front() = outcome.time;
  if (options.wire_busy != nullptr) *options.wire_busy = outcome.wire_busy;
  for (std::size_t group = 0; group < times.size(); ++group) {
    times[group] += host_time(plan, plan.groups[group]);
  }
  if (plan.synchronised) outcome.time = std::ranges::max(times);
  const std::size_t last = std::ranges::max_element(times) - times.begin();
  return {prediction_of(plan.groups[last], outcome), last, std::move(times)};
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
