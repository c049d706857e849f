#include "replay/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/progress.hpp"
#include "core/text/units.hpp"
#include "plait/error.hpp"

namespace plait::replay {
namespace {

/// Over all repetitions beyond each job's first.
constexpr double most_repeated_nodes = 4'000'000;
/// Contention lengthens the longest job too. Repeating the others a little longer than they seem to
/// need mostly spares a second simulation.
constexpr double margin = 1.25;

/// Appends the job's nodes, and then one that waits for them all. `previous` is such a node.
NodeId append_step(Workload& mix, const Workload& job, std::optional<NodeId> previous) {
  const auto offset = static_cast<NodeId>(mix.nodes().size());
  std::vector<bool> is_awaited(job.nodes().size());
  for (Node node : job.nodes()) {
    for (NodeId& before : node.after) {
      is_awaited[before] = true;
      before += offset;
    }
    if (node.after.empty() && previous) node.after = {*previous};
    mix.add(std::move(node));
  }
  // On one rank, since a node of several would be split if one of them were late or slow.
  Node end{std::make_shared<const Operation>(Operation{.idle = true, .stream = "steps"}),
           {job.nodes().front().ranks.front()}};
  for (NodeId id = 0; id < is_awaited.size(); ++id) {
    if (!is_awaited[id]) end.after.push_back(offset + id);
  }
  return mix.add(std::move(end));
}

/// One job's part of the spans of a mix.
struct Repetitions {
  std::span<const Span> spans;
  /// In one step, without the node that ends it.
  std::size_t nodes = 0;

  int count() const { return static_cast<int>(spans.size() / (nodes + 1)); }
  Seconds end_of(int step) const { return step < 0 ? 0 : spans[step * (nodes + 1) + nodes].end; }

  /// Counted from the step's own start.
  std::vector<Span> of(int step) const {
    std::vector<Span> own;
    own.reserve(nodes);
    const Seconds start = end_of(step - 1);
    for (const Span& span : spans.subspan(step * (nodes + 1), nodes)) {
      own.push_back({span.start - start, span.end - start});
    }
    return own;
  }
};

/// Turns the mean of `count` - 1 steps into that of `count`.
void add_to_mean(StepTimes& mean, const StepTimes& next, int count) {
  const auto add = [count](Seconds& value, Seconds more) { value += (more - value) / count; };
  add(mean.step, next.step);
  add(mean.compute, next.compute);
  add(mean.exposed, next.exposed);
  add(mean.confidence.low, next.confidence.low);
  add(mean.confidence.high, next.confidence.high);
  for (std::size_t kind = 0; kind < mean.exposed_by.size(); ++kind) {
    add(mean.exposed_by.at(kind), next.exposed_by.at(kind));
  }
  for (std::size_t kind = 0; kind < mean.traffic.size(); ++kind) {
    add(mean.traffic[kind].time, next.traffic[kind].time);
  }
}

}  // namespace

JobMix::JobMix(std::span<const std::shared_ptr<const Workload>> workloads, const Cluster& cluster,
               const Settings& settings)
    : cluster_(cluster), settings_(settings) {
  for (const auto& workload : workloads) jobs_.emplace_back(workload, cluster, settings);
}

HostUsage JobMix::cost() const {
  HostUsage total;
  for (const Replay& job : jobs_) total.then(job.cost());
  return total;
}

Workload JobMix::merged(std::span<const int> repeats) const {
  Workload mix(cluster_.ranks());
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    std::optional<NodeId> end;
    for (int step = 0; step < repeats[job]; ++step)
      end = append_step(mix, jobs_[job].workload(), end);
  }
  return mix;
}

std::vector<JobTimes> JobMix::run(Tracer* tracer, const Replay::Admit& admit) {
  if (jobs_.size() == 1) {
    const StepTimes times = jobs_.front().run(tracer, admit);
    return {{times, times}};
  }
  const auto count = static_cast<double>(jobs_.size());
  std::vector<JobTimes> results;
  Seconds horizon = 0;
  for (Replay& job : jobs_) {
    const auto done = static_cast<double>(results.size());
    const ProgressPart part(0.3 * done / count, 0.3 * (done + 1) / count);
    results.push_back({.alone = job.run(nullptr, admit)});
    horizon = std::max(horizon, results.back().alone.step);
  }

  const ProgressPart part(0.3, 1);
  std::vector<int> repeats(jobs_.size(), 1);
  // Makes a job whose steps have ended at `end` last until the horizon.
  const auto lengthen = [&](std::size_t job, Seconds end) {
    if (end == 0 || end >= horizon * (1 - 1e-9)) return false;
    const Workload& workload = jobs_[job].workload();
    const double needed = std::ceil(repeats[job] * margin * horizon / end);
    if ((needed - 1) * static_cast<double>(workload.nodes().size() + 1) > most_repeated_nodes) {
      throw InputError(fmt::format(
          "{} would be repeated {:.0f} times beside a step of {}, which is too much to simulate",
          workload.file(), needed, text::format_duration(horizon)));
    }
    repeats[job] = static_cast<int>(needed);
    return true;
  };
  for (std::size_t job = 0; job < jobs_.size(); ++job) lengthen(job, results[job].alone.step);

  for (;;) {
    Replay mix(std::make_shared<const Workload>(merged(repeats)), cluster_, settings_);
    const std::vector<Span> spans = mix.time_nodes(nullptr, admit);
    std::vector<Repetitions> steps;
    horizon = 0;
    for (std::size_t job = 0, first = 0; job < jobs_.size(); ++job) {
      const std::size_t nodes = jobs_[job].workload().nodes().size();
      steps.push_back({std::span(spans).subspan(first, repeats[job] * (nodes + 1)), nodes});
      first += steps.back().spans.size();
      horizon = std::max(horizon, steps.back().end_of(0));
    }
    bool ended_early = false;
    for (std::size_t job = 0; job < jobs_.size(); ++job) {
      ended_early |= lengthen(job, steps[job].end_of(steps[job].count() - 1));
    }
    if (ended_early) continue;

    if (tracer != nullptr) mix.time_nodes(tracer, admit);
    for (std::size_t job = 0; job < jobs_.size(); ++job) {
      auto& [alone, together, counted] = results[job];
      together = jobs_[job].summarise(steps[job].of(0), mix.approximations());
      while (counted < steps[job].count() && steps[job].end_of(counted) <= horizon) {
        const StepTimes next = jobs_[job].summarise(steps[job].of(counted), mix.approximations());
        add_to_mean(together, next, ++counted);
      }
    }
    return results;
  }
}

}  // namespace plait::replay
