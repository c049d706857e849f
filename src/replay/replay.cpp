#include "replay/replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include "backend_sim/job/work_model.hpp"
#include "core/base/log.hpp"
#include "core/base/progress.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/topology/network/surviving_routes.hpp"
#include "plait/error.hpp"
#include "replay/late_ranks.hpp"
#include "replay/pass.hpp"
#include "service/confidence.hpp"
#include "service/placement.hpp"

namespace plait::replay {
namespace {

/// A flow in lockstep still visits the resources of all that it stands for. That takes about this
/// part of the time that simulating them would.
constexpr double least_cost_in_lockstep = 0.02;
/// Such costs are too rough to compare, so the number of passes in lockstep is limited instead.
constexpr int most_lockstep_passes = 5;
/// A pass in lockstep is approximate anyway, and is not repeated for this part of new overlaps.
constexpr double negligible_growth = 0.05;

/// Whether a collective's time, or its failure, depends on when it is called.
bool changes_with_time(const Cluster& cluster) {
  const auto changes = [](const Fault& fault) { return fault.interrupts() || fault.late_by > 0; };
  return std::ranges::any_of(cluster.faults(), changes) ||
         SurvivingRoutes(cluster).find_partition();
}

/// Whether the plan takes as long, when alone, as the same one on any group that sits alike.
bool has_time_of_its_kind(const Plan& plan) {
  const Team& team = plan.groups.front().team;
  // Faulty uplinks also change the wires that a route crosses.
  return std::ranges::none_of(team.cluster().faults(), &Fault::is_rerouted) &&
         !is_hashed(team.cluster(), team.members());
}

/// From which rank of the group to which other its transfers go.
std::set<std::pair<Rank, Rank>> transfers_of(const Plan& plan) {
  const sim::Job job = job_of(plan, plan.groups.front());
  std::set<std::pair<Rank, Rank>> transfers;
  for (Rank rank = 0; rank < job.team.size(); ++rank) {
    job.schedule(rank).for_each_task([&](const Task& task) {
      if (writes_remote(task.verb)) transfers.emplace(rank, task.peer);
      if (reads_remote(task.verb)) transfers.emplace(task.peer, rank);
    });
  }
  return transfers;
}

Cluster without_compute_faults(const Cluster& cluster) {
  std::vector<Fault> faults(cluster.faults().begin(), cluster.faults().end());
  const auto only_slows_compute = [](const Fault& fault) {
    return fault.compute_factor < 1 && fault.late_by == 0 && fault.down_at == never;
  };
  return std::erase_if(faults, only_slows_compute) > 0 ? cluster.with_faults(faults) : cluster;
}

std::shared_ptr<const Workload> fitted_to_faults(std::shared_ptr<const Workload> workload,
                                                 const Cluster& cluster) {
  std::set<Rank> late;
  for (const Fault& fault : cluster.faults()) {
    if (fault.late_by > 0 || fault.compute_factor < 1) late.insert(fault.rank);
  }
  if (late.empty()) return workload;
  return std::make_shared<const Workload>(with_late_ranks_apart(*workload, late));
}

}  // namespace

Replay::Replay(std::shared_ptr<const Workload> workload, const Cluster& cluster,
               const Settings& settings)
    : workload_(fitted_to_faults(std::move(workload), cluster)),
      nodes_(workload_->nodes()),
      cluster_(cluster),
      network_(without_compute_faults(cluster)),
      exact_(settings.exact || settings.simulator == Simulator::simgrid),
      simulator_(settings.simulator),
      effort_(settings.effort),
      followers_(nodes_),
      folded_(cluster),
      call_of_(nodes_.size(), no_call),
      simulated_(nodes_.size(), exact_ || changes_with_time(cluster)) {
  workload_->require_fits(cluster.ranks());
  plan_calls(settings);
}

void Replay::plan_calls(const Settings& settings) {
  using Request = std::tuple<const Collective*, std::string_view, std::optional<Engine>>;
  std::map<std::vector<Rank>, std::map<Request, int>> calls_of_groups;
  std::map<std::pair<PlacementKey, Request>, int> first_of_kinds;
  const auto blame = [this](const Operation& operation, const auto& plan) {
    try {
      plan();
    } catch (const InputError& error) {
      text::fail_at(workload_->file(), operation.line, error.what());
    }
  };
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    const std::shared_ptr<const Operation>& operation = nodes_[id].operation;
    const std::vector<Rank>& ranks = nodes_[id].ranks;
    if (!operation->collective) continue;
    if (operation->folded) {
      blame(*operation, [&] { folded_.plan(*operation, settings); });
      continue;
    }
    const Request request{operation->collective.get(),
                          operation->algorithm.empty() ? settings.algorithm : operation->algorithm,
                          operation->engine};
    const auto [call, is_new] = calls_of_groups[ranks].try_emplace(request, calls_.size());
    call_of_[id] = call->second;
    if (!is_new) continue;

    const int kind =
        first_of_kinds.try_emplace({placement_of(network_, ranks), request}, calls_.size())
            .first->second;
    if (kind != call->second && is_planned_by_placement(network_, ranks)) {
      calls_.push_back({.plans = calls_[kind].plans, .kind = kind});
      for (Plan& plan : calls_.back().plans) {
        plan.groups.front().team = plan.groups.front().team.with_members(ranks);
      }
      continue;
    }
    blame(*operation, [&] {
      calls_.push_back({.plans = plans_for(*operation, {ranks}, network_, settings), .kind = kind});
    });
  }
}

HostUsage Replay::cost() const {
  HostUsage total = cost_of_simulating(simulated_, sim::Extent::every_task);
  total.then(folded_.cost());
  std::map<int, HostUsage> by_kind;
  for (const PlannedCall& call : calls_) {
    const auto [known, is_new] = by_kind.try_emplace(call.kind);
    if (is_new) known->second = host_usage_of(call.plans);
    if (is_new || !has_time_of_its_kind(call.plans.front())) total.then(known->second);
  }
  return total;
}

HostUsage Replay::cost_of_simulating(const std::vector<bool>& chosen, sim::Extent extent) const {
  std::vector<std::optional<HostUsage>> costs(calls_.size());
  HostUsage total;
  Seconds in_lockstep = 0;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (!chosen[id] || call_of_[id] == no_call) continue;
    const int kind = calls_[call_of_[id]].kind;
    std::optional<HostUsage>& cost = costs[kind];
    if (!cost) cost = host_usage_of(calls_[kind].plans.front(), extent);
    total.then(*cost);
    const auto ranks = static_cast<double>(nodes_[id].ranks.size());
    const double part = std::min(1.0, sim::fewest_classes / ranks) / nodes_[id].operation->groups;
    in_lockstep += cost->processor * std::max(part, least_cost_in_lockstep);
  }
  if (needs_lockstep(total)) total.processor = in_lockstep;
  return total;
}

StepTimes Replay::run(Tracer* tracer, const Admit& admit) {
  const std::vector<Span> spans = time_nodes(tracer, admit);
  return summarise(spans, approximations_);
}

std::vector<Span> Replay::time_nodes(Tracer* tracer, const Admit& admit) {
  for (PlannedCall& call : calls_) call.plans = {fastest(call.plans)};
  const double folded_part = folded_.empty() ? 0 : 0.5;
  {
    const ProgressPart part(0, folded_part);
    approximations_.add(folded_.simulate());
  }
  const ProgressPart rest(folded_part, 1);
  if (tracer != nullptr) choose_traced(*tracer);
  std::vector<Span> spans;
  if (std::ranges::count(simulated_, false) > 0) spans = run_until_overlaps_are_known(admit);
  if (spans.empty() || tracer != nullptr) {
    const ProgressPart part(spans.empty() ? 0 : 0.5, 1);
    in_lockstep_ =
        !traces_tasks_ && needs_lockstep(cost_of_simulating(simulated_, sim::Extent::every_task));
    spans = Pass(*this, tracer).run();
  }
  require_live_npus(spans);
  return spans;
}

std::vector<Span> Replay::run_until_overlaps_are_known(const Admit& admit) {
  double done = 0.1;
  {
    const ProgressPart part(0, done);
    time_calls_alone();
  }
  const std::vector<bool> all(nodes_.size(), true);
  const HostUsage whole = cost_of_simulating(all, sim::Extent::out_of_step);
  HostUsage spent;
  // The first pass simulates nothing. How many follow is not known, so each counts for most of the
  // progress that is left.
  for (int passes = 0;; ++passes) {
    const double next = passes == 0 ? done : done + (1 - done) * 0.7;
    const ProgressPart part(std::exchange(done, next), next);
    HostUsage pass = cost_of_simulating(simulated_, sim::Extent::out_of_step);
    // Each pass may find only a few more, so in the end it is cheaper to simulate them all.
    if (needs_lockstep(pass)
            ? passes == most_lockstep_passes
            : spent.processor + pass.processor > whole.processor && !needs_lockstep(whole)) {
      simulated_ = all;
      pass = whole;
    }
    in_lockstep_ = !traces_tasks_ && needs_lockstep(pass);
    spent.then(pass);
    log::debug("replay: simulating {} of {} nodes", std::ranges::count(simulated_, true),
               simulated_.size());
    if (admit) admit(spent);
    std::vector<Span> spans = Pass(*this, nullptr).run();
    const auto before = static_cast<double>(std::ranges::count(simulated_, true));
    mark_overlaps(spans);
    const double growth = static_cast<double>(std::ranges::count(simulated_, true)) - before;
    if (growth <= (in_lockstep_ ? negligible_growth * before : 0)) return spans;
  }
}

bool Replay::needs_lockstep(const HostUsage& pass) const {
  return !exact_ && calls_for_lockstep(network_, workload_->ranks(), pass.tasks, effort_);
}

/// The simulator stops the collectives of a dead NPU, but knows nothing of compute.
void Replay::require_live_npus(const std::vector<Span>& spans) const {
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (call_of_[id] != no_call) continue;
    for (const Fault& fault : faults_of(nodes_[id], cluster_)) {
      if (fault.down_at >= spans[id].end) continue;
      throw JobFailure(fmt::format("{} went down at {}, which stopped its compute", describe(fault),
                                   text::format_duration(fault.down_at)));
    }
  }
}

void Replay::time_calls_alone() {
  std::map<int, std::set<std::pair<Rank, Rank>>> transfers_of_kinds;
  Route route;
  for (int index = 0; index < std::ssize(calls_); ++index) {
    const ProgressPart part(index / static_cast<double>(calls_.size()),
                            (index + 1) / static_cast<double>(calls_.size()));
    PlannedCall& call = calls_[index];
    const Plan& plan = call.plans.front();
    const Team& team = plan.groups.front().team;
    std::set<WireId> wires;
    if (call.kind == index || !has_time_of_its_kind(plan)) {
      const sim::Outcome outcome = sim::run(job_of(plan, plan.groups.front()));
      call.alone = outcome.time;
      note_approximations(outcome);
      for (const sim::WireTime& used : outcome.wire_busy) wires.insert(used.wire);
    } else {
      call.alone = calls_[call.kind].alone;
      const auto [transfers, is_new] = transfers_of_kinds.try_emplace(call.kind);
      if (is_new) transfers->second = transfers_of(plan);
      for (const auto& [from, to] : transfers->second) {
        cluster_.route(team.members()[from], team.members()[to], route, team.detour());
        wires.insert(route.begin(), route.end());
      }
    }
    call.resources = team.members();
    for (const WireId wire : wires) call.resources.push_back(cluster_.ranks() + wire);
  }
}

void Replay::note_approximations(const sim::Outcome& outcome) {
  approximations_.add({outcome.is_approximate(), outcome.in_lockstep});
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

/// Collectives that shared a resource are simulated from now on.
void Replay::mark_overlaps(const std::vector<Span>& spans) {
  std::vector<NodeId> by_start;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (call_of_[id] != no_call) by_start.push_back(id);
  }
  std::ranges::sort(by_start, {}, [&](NodeId id) { return spans[id].start; });
  // For each resource, the user so far that ends last.
  std::vector<std::optional<NodeId>> holders(cluster_.ranks() + cluster_.wires());
  for (const NodeId id : by_start) {
    for (const int resource : calls_[call_of_[id]].resources) {
      std::optional<NodeId>& holder = holders[resource];
      if (holder && spans[*holder].end > spans[id].start) {
        simulated_[id] = simulated_[*holder] = true;
      }
      if (!holder || spans[*holder].end < spans[id].end) holder = id;
    }
  }
}

std::vector<Rank> Replay::unfinished_ranks(const std::vector<Span>& spans) const {
  std::set<Rank> ranks;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (spans[id].end != never) continue;
    ranks.insert(nodes_[id].ranks.begin(), nodes_[id].ranks.end());
  }
  return {ranks.begin(), ranks.end()};
}

StepTimes Replay::summarise(std::span<const Span> spans, Approximations approximations) const {
  // Groups that make the same call with the same algorithm share the range of the first.
  std::map<std::tuple<const Collective*, int, std::string, Engine, Library>, CallFacts> known;
  std::vector<const CallFacts*> facts(nodes_.size());
  const auto facts_of = [&](NodeId id) -> const CallFacts& {
    const CallFacts*& own = facts[id];
    if (own != nullptr) return *own;
    const Plan& plan = call_of_[id] == no_call ? folded_.plan_of(*nodes_[id].operation)
                                               : calls_[call_of_[id]].plans.front();
    const GroupPlan& group = plan.groups.front();
    const auto [entry, is_new] =
        known.try_emplace({nodes_[id].operation->collective.get(), group.team.size(),
                           group.choice.algorithm.name, group.team.engine(), group.library});
    if (is_new) {
      const RelativeRange range = relative_range_of(plan, group);
      entry->second = {group.library,
                       approximations.lockstep ? widened_for_lockstep(range, network_) : range};
    }
    return *(own = &entry->second);
  };
  StepTimes times = replay::summarise(*workload_, cluster_, spans, facts_of);
  times.approximate = approximations.any;
  return times;
}

}  // namespace plait::replay
