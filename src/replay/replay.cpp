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
#include "replay/late_ranks.hpp"
#include "service/confidence.hpp"

namespace plait::replay {
namespace {

constexpr int no_call = -1;

/// After such a fault, a collective's time depends on when it is called.
bool changes_with_time(const Fault& fault) { return fault.down_at != never || fault.late_by > 0; }

/// The faults of the node's own NPUs.
auto faults_of(const Node& node, const Cluster& cluster) {
  return cluster.faults() | std::views::filter([&node](const Fault& fault) {
           return fault.part == Fault::Part::npu && std::ranges::count(node.ranks, fault.rank) > 0;
         });
}

Seconds earliest_start(const Node& node, const Cluster& cluster) {
  Seconds start = 0;
  for (const Fault& fault : faults_of(node, cluster)) start = std::max(start, fault.late_by);
  return start;
}

/// The time of the step if each collective took as long as `duration_of` says.
Seconds longest_path(const std::vector<Node>& nodes, const Cluster& cluster,
                     const std::function<Seconds(NodeId)>& duration_of) {
  std::vector<Seconds> ends;
  ends.reserve(nodes.size());
  for (const Node& node : nodes) {
    Seconds start = earliest_start(node, cluster);
    for (const NodeId before : node.after) start = std::max(start, ends[before]);
    const Operation& operation = *node.operation;
    ends.push_back(start + (operation.collective ? duration_of(ends.size()) : operation.compute));
  }
  return ends.empty() ? 0 : std::ranges::max(ends);
}

std::shared_ptr<const Workload> fitted_to_faults(std::shared_ptr<const Workload> workload,
                                                 const Cluster& cluster) {
  std::set<Rank> late;
  for (const Fault& fault : cluster.faults()) {
    if (fault.late_by > 0) late.insert(fault.rank);
  }
  if (late.empty()) return workload;
  return std::make_shared<const Workload>(with_late_ranks_apart(*workload, late));
}

std::string title_of(const Operation& operation) {
  if (!operation.collective) return "compute";
  return fmt::format("{} on {}", name(operation.collective->op), operation.group);
}

}  // namespace

Replay::Replay(std::shared_ptr<const Workload> workload, const Cluster& cluster,
               const Settings& settings)
    : workload_(fitted_to_faults(std::move(workload), cluster)),
      nodes_(workload_->nodes()),
      cluster_(cluster),
      exact_(settings.exact || settings.simulator == Simulator::simgrid),
      simulator_(settings.simulator),
      call_of_(nodes_.size(), no_call),
      simulated_(nodes_.size(),
                 exact_ || std::ranges::any_of(cluster.faults(), changes_with_time)) {
  if (workload_->ranks() > cluster.ranks()) {
    throw InputError(fmt::format("the step needs {} ranks, and the topology has {}",
                                 workload_->ranks(), cluster.ranks()));
  }
  std::map<std::vector<Rank>, Predictor> predictors;
  std::map<std::tuple<const Predictor*, const Collective*, std::string>, int> known;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    const auto& [operation, ranks, after] = nodes_[id];
    if (!operation->collective) continue;
    auto group = predictors.find(ranks);
    if (group == predictors.end()) {
      group = predictors.emplace(ranks, Predictor(cluster, settings, {ranks})).first;
    }
    const Predictor& predictor = group->second;
    const std::string& wanted =
        operation->algorithm.empty() ? settings.algorithm : operation->algorithm;
    const auto [call, is_new] =
        known.try_emplace({&predictor, operation->collective.get(), wanted}, calls_.size());
    try {
      if (is_new) calls_.push_back({predictor.plans({*operation->collective}, wanted)});
    } catch (const InputError& error) {
      text::fail_at(workload_->file(), operation->line, error.what());
    }
    call_of_[id] = call->second;
  }
}

HostUsage Replay::cost() const {
  HostUsage total = cost_of_simulating(simulated_, sim::Extent::every_task);
  for (const PlannedCall& call : calls_) total.then(host_usage_of(call.plans));
  return total;
}

HostUsage Replay::cost_of_simulating(const std::vector<bool>& chosen, sim::Extent extent) const {
  std::vector<std::optional<HostUsage>> costs(calls_.size());
  HostUsage total;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (!chosen[id] || call_of_[id] == no_call) continue;
    std::optional<HostUsage>& cost = costs[call_of_[id]];
    if (!cost) cost = host_usage_of(calls_[call_of_[id]].plans.front(), extent);
    total.then(*cost);
  }
  return total;
}

StepTimes Replay::run(Tracer* tracer, const Admit& admit) {
  for (PlannedCall& call : calls_) call.plans = {fastest(call.plans)};
  if (tracer != nullptr) choose_traced(*tracer);
  std::vector<Span> spans;
  if (std::ranges::count(simulated_, false) > 0) spans = run_until_overlaps_are_known(admit);
  if (spans.empty() || tracer != nullptr) spans = run_pass(tracer);
  require_live_npus(spans);
  return summarise(spans);
}

std::vector<Replay::Span> Replay::run_until_overlaps_are_known(const Admit& admit) {
  for (PlannedCall& call : calls_) time_alone(call);
  const std::vector<bool> all(nodes_.size(), true);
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
    log::debug("replay: simulating {} of {} nodes", std::ranges::count(simulated_, true),
               simulated_.size());
    if (admit) admit(spent);
    std::vector<Span> spans = run_pass(nullptr);
    if (!mark_overlaps(spans)) return spans;
  }
}

/// The simulator stops the collectives of a dead NPU, but knows nothing of compute.
void Replay::require_live_npus(const std::vector<Span>& spans) const {
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (nodes_[id].operation->collective) continue;
    for (const Fault& fault : faults_of(nodes_[id], cluster_)) {
      if (fault.down_at >= spans[id].end) continue;
      throw JobFailure(fmt::format("{} went down at {}, which stopped its compute", describe(fault),
                                   text::format_duration(fault.down_at)));
    }
  }
}

void Replay::time_alone(PlannedCall& call) {
  const Plan& plan = call.plans.front();
  const Plan::Group& group = plan.groups.front();
  const sim::Outcome outcome = sim::run(job_of(plan, group));
  call.alone = outcome.time;
  approximate_ |= outcome.sharing.is_approximate();
  call.resources = group.team.members();
  for (WireId wire = 0; wire < std::ssize(outcome.wire_busy); ++wire) {
    if (outcome.wire_busy[wire] > 0) call.resources.push_back(cluster_.ranks() + wire);
  }
}

/// A trace shows the tasks of its ranks' collectives if all of them fit.
void Replay::choose_traced(const Tracer& tracer) {
  std::vector<double> tasks_of_a_rank;
  for (const PlannedCall& call : calls_) {
    const Plan& plan = call.plans.front();
    tasks_of_a_rank.push_back(host_usage_of(plan, plan.groups[0]).tasks /
                              plan.groups[0].team.size());
  }
  std::vector<bool> wanted = simulated_;
  double spans = 0;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    for (const Rank rank : nodes_[id].ranks) {
      if (!tracer.shows(rank)) continue;
      spans += 1 + (call_of_[id] == no_call ? 0 : tasks_of_a_rank[call_of_[id]]);
      wanted[id] = true;
    }
  }
  traces_tasks_ = spans < Trace::most_spans;
  if (traces_tasks_) simulated_ = std::move(wanted);
}

std::vector<Replay::Span> Replay::run_pass(Tracer* tracer) {
  std::vector<std::vector<NodeId>> followers(nodes_.size());
  std::vector<std::size_t> awaited(nodes_.size());
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    awaited[id] = nodes_[id].after.size();
    for (const NodeId before : nodes_[id].after) followers[before].push_back(id);
  }

  sim::Simulation simulation(cluster_, {.exact = exact_, .simulator = simulator_});
  std::vector<Span> spans(nodes_.size());
  std::function<void(NodeId)> start;
  const auto finish = [&](NodeId id) {
    spans[id].end = simulation.now();
    if (tracer != nullptr) {
      const Operation& operation = *nodes_[id].operation;
      tracer->add(nodes_[id].ranks, operation.stream,
                  {title_of(operation), spans[id].start, spans[id].end, operation.label});
    }
    for (const NodeId next : followers[id]) {
      if (--awaited[next] == 0) start(next);
    }
  };
  start = [&](NodeId id) {
    spans[id].start = simulation.now();
    const Operation& operation = *nodes_[id].operation;
    const auto done = [&finish, id] { finish(id); };
    if (!operation.collective) {
      spans[id].start = std::max(simulation.now(), earliest_start(nodes_[id], cluster_));
      return simulation.after(spans[id].start - simulation.now() + operation.compute, done);
    }
    const PlannedCall& call = calls_[call_of_[id]];
    if (!simulated_[id]) return simulation.after(call.alone, done);
    const Plan& plan = call.plans.front();
    sim::Job job = job_of(plan, plan.groups.front());
    if (tracer != nullptr && traces_tasks_) {
      job.on_task = [tracer, &operation, &plan](const sim::TaskEvent& event) {
        tracer->add(plan.groups.front().team, operation.stream + " ", event);
      };
    }
    simulation.start(std::move(job), done);
  };
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (nodes_[id].after.empty()) start(id);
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

std::vector<NodeId> Replay::by_start(const std::vector<Span>& spans) {
  std::vector<NodeId> ids(spans.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::sort(ids, {}, [&](NodeId id) { return spans[id].start; });
  return ids;
}

/// True if two collectives that shared a resource were not both simulated.
bool Replay::mark_overlaps(const std::vector<Span>& spans) {
  // For each resource, the user so far that ends last.
  std::vector<std::optional<NodeId>> holders(cluster_.ranks() + cluster_.wires());
  bool marked = false;
  for (const NodeId id : by_start(spans)) {
    if (call_of_[id] == no_call) continue;
    for (const int resource : calls_[call_of_[id]].resources) {
      std::optional<NodeId>& holder = holders[resource];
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
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (spans[id].end != never) continue;
    ranks.insert(nodes_[id].ranks.begin(), nodes_[id].ranks.end());
  }
  return {ranks.begin(), ranks.end()};
}

Seconds Replay::longest_compute(const std::vector<Span>& spans) const {
  std::vector<Seconds> busy(cluster_.ranks());
  std::vector<Seconds> busy_until(cluster_.ranks());
  for (const NodeId id : by_start(spans)) {
    const Seconds compute = nodes_[id].operation->compute;
    if (compute == 0) continue;
    for (const Rank rank : nodes_[id].ranks) {
      busy[rank] += compute - std::clamp(busy_until[rank] - spans[id].start, 0.0, compute);
      busy_until[rank] = std::max(busy_until[rank], spans[id].end);
    }
  }
  return std::ranges::max(busy);
}

/// Compute and lateness are the user's own numbers, so only the collectives vary. Each keeps the
/// contention that it met in the simulation.
Confidence Replay::confidence(const std::vector<Span>& spans, Seconds step) const {
  Confidence confidence;
  // Groups that make the same call with the same algorithm share the range of the first.
  std::map<std::tuple<const Collective*, int, std::string>, RelativeRange> ranges;
  std::vector<const RelativeRange*> range_of(nodes_.size());
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (call_of_[id] == no_call) continue;
    const Plan& plan = calls_[call_of_[id]].plans.front();
    const GroupPlan& group = plan.groups.front();
    const auto [entry, is_new] = ranges.try_emplace(
        {nodes_[id].operation->collective.get(), group.team.size(), group.choice.algorithm.name});
    if (is_new) entry->second = relative_range_of(plan, group);
    range_of[id] = &entry->second;
    if (confidence.extrapolates.empty()) confidence.extrapolates = entry->second.extrapolates;
  }
  const auto with = [&](double RelativeRange::* factor) {
    return longest_path(nodes_, cluster_, [&](NodeId id) {
      const Seconds start = std::max(spans[id].start, earliest_start(nodes_[id], cluster_));
      return std::max(0.0, spans[id].end - start) * range_of[id]->*factor;
    });
  };
  confidence.low = std::min(step, with(&RelativeRange::low));
  confidence.high = std::max(step, with(&RelativeRange::high));
  return confidence;
}

StepTimes Replay::summarise(const std::vector<Span>& spans) const {
  StepTimes times{.compute = longest_compute(spans), .approximate = approximate_};
  std::map<std::tuple<std::string, Op, Library>, Traffic> traffic;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    const Operation& operation = *nodes_[id].operation;
    times.step = std::max(times.step, spans[id].end);
    if (!operation.collective) continue;
    const Traffic kind{.group = operation.group,
                       .op = operation.collective->op,
                       .library = calls_[call_of_[id]].plans.front().groups.front().library};
    Traffic& sum = traffic.try_emplace({kind.group, kind.op, kind.library}, kind).first->second;
    const auto groups = static_cast<double>(operation.groups);
    sum.calls += 1 / groups;
    sum.time += (spans[id].end - spans[id].start) / groups;
  }
  times.exposed =
      std::max(0.0, times.step - longest_path(nodes_, cluster_, [](NodeId) { return 0.0; }));
  times.confidence = confidence(spans, times.step);
  for (auto& [kind, sum] : traffic) times.traffic.push_back(std::move(sum));
  return times;
}

}  // namespace plait::replay
