#include "replay/pass.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "core/base/progress.hpp"
#include "core/text/units.hpp"
#include "plait/error.hpp"
#include "replay/late_ranks.hpp"

namespace plait::replay {
namespace {

std::string title_of(const Operation& operation) {
  if (!operation.collective) return operation.idle ? "idle" : "compute";
  return fmt::format("{} on {}", name(operation.collective->op), operation.group);
}

}  // namespace

Replay::Pass::Pass(Replay& replay, Tracer* tracer)
    : replay_(replay),
      nodes_(replay.nodes_),
      tracer_(tracer),
      simulation_(replay.network_, {.exact = replay.exact_, .simulator = replay.simulator_}),
      spans_(nodes_.size()),
      awaited_(nodes_.size()),
      nodes_to_count_(static_cast<double>(std::ranges::count(replay.simulated_, true))),
      counts_all_(nodes_to_count_ == 0) {
  if (counts_all_) nodes_to_count_ = static_cast<double>(nodes_.size());
  for (NodeId id = 0; id < nodes_.size(); ++id) awaited_[id] = nodes_[id].after.size();
}

std::vector<Span> Replay::Pass::run() && {
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (nodes_[id].after.empty()) start(id);
  }
  try {
    simulation_.run();
  } catch (const JobFailure& failure) {
    throw JobFailure(fmt::format("{}; ranks that cannot finish the step: {}", failure.what(),
                                 text::format_ranks(replay_.unfinished_ranks(spans_))));
  }
  replay_.note_approximations(simulation_.outcome());
  return std::move(spans_);
}

void Replay::Pass::start(NodeId id) {
  const Seconds now = spans_[id].start = simulation_.now();
  const Operation& operation = *nodes_[id].operation;
  const auto done = [this, id] { finish(id); };
  if (replay_.call_of_[id] == no_call) {
    const Seconds time = operation.folded ? replay_.folded_.time_of(nodes_[id])
                                          : compute_time(nodes_[id], replay_.cluster_);
    spans_[id].start = std::max(now, earliest_start(nodes_[id], replay_.cluster_));
    return simulation_.after(spans_[id].start - now + time, done);
  }
  const PlannedCall& call = call_of(id);
  if (!replay_.simulated_[id])
    return simulation_.after(std::max(0.0, call.alone - operation.head_start), done);
  if (!replay_.in_lockstep_) return simulate(id);
  // Those that begin at this instant are collected first.
  if (beginning_.empty()) simulation_.after(0, [this] { simulate_in_lockstep(); });
  beginning_[{call.kind, call.plans.front().groups.front().choice.algorithm.name}].push_back(id);
}

void Replay::Pass::finish(NodeId id) {
  spans_[id].end = simulation_.now();
  if (counts_all_ || replay_.simulated_[id]) report_progress(++nodes_counted_ / nodes_to_count_);
  if (tracer_ != nullptr) {
    const Operation& operation = *nodes_[id].operation;
    tracer_->add(nodes_[id].ranks, operation.stream,
                 {title_of(operation), spans_[id].start, spans_[id].end, operation.label});
  }
  for (const NodeId next : replay_.followers_.of(id)) {
    if (--awaited_[next] == 0) start(next);
  }
}

void Replay::Pass::simulate(NodeId id) {
  const Plan& plan = call_of(id).plans.front();
  sim::Job job = job_of(plan, plan.groups.front());
  job.head_start = nodes_[id].operation->head_start;
  const auto done = [this, id] { finish(id); };
  if (tracer_ != nullptr && replay_.traces_tasks_) {
    job.on_task = [this, id, &plan](const sim::TaskEvent& event) {
      tracer_->add(plan.groups.front().team, nodes_[id].operation->stream + " ", event);
    };
    return simulation_.start(std::move(job), done);
  }
  sim::Prepared& prepared = replay_.calls_[replay_.call_of_[id]].prepared;
  if (!prepared) {
    const ProgressPart unseen(nodes_counted_ / nodes_to_count_, nodes_counted_ / nodes_to_count_);
    prepared = sim::prepare(job);
  }
  simulation_.start(std::move(job), prepared, done);
}

void Replay::Pass::simulate_in_lockstep() {
  const ProgressPart unseen(nodes_counted_ / nodes_to_count_, nodes_counted_ / nodes_to_count_);
  for (auto& [kind, ids] : std::exchange(beginning_, {})) {
    const auto call_index = [this](NodeId id) { return replay_.call_of_[id]; };
    std::ranges::sort(ids, {}, call_index);
    std::vector<int> calls(ids.size());
    std::ranges::transform(ids, calls.begin(), call_index);

    const Plan& plan = call_of(ids.front()).plans.front();
    sim::Job job = job_of(plan, plan.groups.front());
    job.head_start = nodes_[ids.front()].operation->head_start;
    const auto [prepared, is_new] = replay_.prepared_in_lockstep_.try_emplace(std::move(calls));
    if (is_new) {
      std::vector<Team> copies;
      for (const NodeId id : ids | std::views::drop(1)) {
        copies.push_back(call_of(id).plans.front().groups.front().team);
      }
      prepared->second = sim::prepare_in_lockstep(job, copies);
    }
    if (!prepared->second) {
      for (const NodeId id : ids) simulate(id);
      continue;
    }
    simulation_.start(std::move(job), prepared->second, [this, all = std::move(ids)] {
      for (const NodeId id : all) finish(id);
    });
  }
}

}  // namespace plait::replay
