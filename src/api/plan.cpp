#include "api/plan.hpp"

#include "api/sizes.hpp"
#include "core/topology/bound.hpp"

namespace plait {
namespace {

/// What an estimate of memory holds for the simulator itself, which groups share.
constexpr Bytes idle_process = Bytes{40} << 20;

/// Also gives the group that finishes last.
std::pair<std::size_t, sim::Outcome> run_together(const Plan& plan, std::vector<sim::Job> jobs) {
  sim::Simulation simulation(jobs.front().team.cluster(), {.exact = plan.exact});
  std::size_t last = 0;
  for (std::size_t group = 0; group < jobs.size(); ++group) {
    simulation.start(std::move(jobs[group]), [&last, group] { last = group; });
  }
  simulation.run();
  sim::Outcome outcome = simulation.outcome();
  outcome.time /= plan.iterations;
  for (Seconds& busy : outcome.wire_busy) busy /= plan.iterations;
  return {last, outcome};
}

Prediction prediction_of(const Plan& plan, const Plan::Group& group, const sim::Outcome& outcome) {
  const Team& team = group.team;
  const Bytes bytes = plan.calls.bytes();
  const BytesPerSecond rate = outcome.time > 0 ? static_cast<double>(bytes) / outcome.time : 0;
  return {.algorithm = group.choice.algorithm.name,
          .engine = team.engine(),
          .ranks = team.size(),
          .bytes = bytes,
          .time = outcome.time,
          .bound = lower_bound(team.cluster(), team.members(), plan.collective),
          .algorithm_bandwidth = rate,
          .bus_bandwidth = rate * bus_factor(plan.collective.op, team.size()),
          .bottleneck = outcome.bottleneck.empty() ? "none" : outcome.bottleneck};
}

}  // namespace

sim::Job job_of(const Plan& plan, const Plan::Group& group) {
  const auto schedule = [&plan, &group](Rank rank) {
    return record(group.choice.algorithm, group.team, rank, plan.calls(rank));
  };
  return {.team = group.team,
          .calls = plan.calls,
          .schedule = schedule,
          .iterations = plan.iterations,
          .exact = plan.exact,
          .uniform = group.choice.algorithm.uniform,
          .cancel = plan.cancel};
}

Prediction simulate(const Plan& plan, const RunOptions& options) {
  std::vector<sim::Job> jobs;
  for (std::size_t group = 0; group < plan.groups.size(); ++group) {
    sim::Job& job = jobs.emplace_back(job_of(plan, plan.groups[group]));
    if (!options.buffers.empty()) job.buffers = options.buffers[group];
    if (!options.on_task) continue;
    job.on_task = [&options, group](const sim::TaskEvent& event) { options.on_task(group, event); };
  }
  const auto [last, outcome] = jobs.size() == 1 ? std::pair(std::size_t{0}, sim::run(jobs.front()))
                                                : run_together(plan, std::move(jobs));
  if (options.wire_busy != nullptr) *options.wire_busy = outcome.wire_busy;
  return prediction_of(plan, plan.groups[last], outcome);
}

Cost cost_of(const Plan& plan, bool with_data) {
  // Groups do equal work, so one stands for all. The shortcuts of a
  // lone job do not apply among several.
  const auto groups = static_cast<double>(plan.groups.size());
  sim::Job job = job_of(plan, plan.groups.front());
  job.exact |= groups > 1;
  const sim::Estimate one = sim::estimate(job, with_data);
  const auto process = static_cast<double>(std::min(one.memory, idle_process));
  return {groups * one.cpu_time, process + groups * (static_cast<double>(one.memory) - process)};
}

Cost cost_of(std::span<const Plan> plans) {
  Cost total;
  for (const Plan& plan : plans) total.then(cost_of(plan));
  return total;
}

}  // namespace plait
