#include "backend_sim/simulation_state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backend_sim/job/work_model.hpp"
#include "core/base/progress.hpp"
#include "plait/error.hpp"

namespace plait::sim {

void check_job(const Job& job) {
  const auto ranks = static_cast<std::size_t>(job.team.size());
  if (job.iterations < 1) {
    throw InputError(fmt::format("a job runs at least once, not {} times", job.iterations));
  }
  if (job.calls.ranks() != job.team.size()) {
    throw InputError(fmt::format("a call of {} ranks on a team of {}", job.calls.ranks(), ranks));
  }
  if (!job.buffers.empty() && job.buffers.size() != ranks) {
    throw InputError(
        fmt::format("{} ranks need as many buffers, not {}", ranks, job.buffers.size()));
  }
  for (Rank rank = 0; rank < std::ssize(job.buffers); ++rank) {
    const BufferSizes needed = buffer_sizes(job.calls(rank), rank);
    const auto [input, output] = job.buffers[rank];
    if (input.size() >= needed.input && output.size() >= needed.output) continue;
    throw InputError(
        fmt::format("rank {} needs {} bytes of input and {} of output, but has {} and {}", rank,
                    needed.input, needed.output, input.size(), output.size()));
  }
}

SimulationState::SimulationState(Cluster cluster, MachineOptions options)
    : cluster_(cluster), machine_(std::move(cluster), with_hooks(std::move(options))) {}

SimulationState::~SimulationState() {
  for (const auto& [communicator, runner] : runners_) runner->abandon();
}

MachineOptions SimulationState::with_hooks(MachineOptions options) {
  options.names.task = [this](const verify::TaskContext& step, const DeviceTask& /*task*/) {
    return name_in(runners_, [&](const JobRunner& runner) {
      return runner.name_task(step.queue, step.number);
    });
  };
  options.names.range = [this](Address address, Bytes length) {
    return name_in(runners_,
                   [&](const JobRunner& runner) { return runner.name_range(address, length); });
  };
  options.on_task = [this, others = std::move(options.on_task)](const FinishedTask& finished) {
    if (others) others(finished);
    if (finished.tag == no_tag) return;
    const Watched seen = watched_.at(finished.tag);
    watched_.erase(finished.tag);
    seen.job->on_task({seen.rank, seen.task, finished.times, finished.tag, finished.cause});
  };
  return options;
}

void SimulationState::start(Job job, Prepared simulated, std::function<void()> done) {
  if (runners_.size() == verify::Lowering::most_communicators) {
    throw Unsupported(fmt::format("at most {} jobs can be simulated at once", runners_.size()));
  }
  while (runners_.contains(next_communicator_)) {
    next_communicator_ = (next_communicator_ + 1) % verify::Lowering::most_communicators;
  }
  const int communicator = next_communicator_;
  in_lockstep_ = in_lockstep_ || simulated->is_approximate;
  // The machine remembers bundles by their addresses.
  if (!simulated->programs.front().devices.empty()) with_bundles_.insert(simulated);
  if (job.cancel != nullptr && std::ranges::count(cancel_flags_, job.cancel) == 0) {
    cancel_flags_.push_back(job.cancel);
  }
  Tagger tagger;
  if (job.on_task) {
    tagger = [this, communicator](Rank rank, const Task& task) {
      watched_.try_emplace(next_tag_, Watched{&runners_.at(communicator)->job(), rank, task});
      return next_tag_++;
    };
  }
  auto runner = std::make_unique<JobRunner>(
      machine_, std::move(job), std::move(simulated), communicator, std::move(tagger),
      [this, communicator, done = std::move(done)] { finish(communicator, done); });
  runners_.emplace(communicator, std::move(runner));
  ++running_;
  ++started_;
}

void SimulationState::finish(int communicator, const std::function<void()>& done) {
  --running_;
  last_end_ = machine_.now() + runners_.at(communicator)->time_skipped();
  tasks_ += runners_.at(communicator)->tasks_simulated();
  // The runner is kept if an error message may yet have to name its tasks, or if the period skipper
  // refers to its lanes.
  if (machine_.checker() == nullptr && machine_.failures().empty() && !skipper_) {
    runners_.erase(communicator);
    next_communicator_ = (communicator + 1) % verify::Lowering::most_communicators;
  }
  if (done) done();
}

bool SimulationState::run(const std::function<bool()>& gives_up) {
  const auto cancelled = [this] {
    return std::ranges::any_of(cancel_flags_, [](const auto* flag) { return flag->load(); });
  };
  bool gave_up = false;
  machine_.run([&] {
    if (skipper_) skipper_->look_for_period();
    gave_up = running_ > 0 && gives_up && gives_up();
    return gave_up || cancelled();
  });
  if (cancelled()) throw JobFailure("the job was cancelled");
  if (gave_up) return false;
  if (running_ > 0 || !machine_.failures().empty()) throw_failure(machine_, runners_);
  if (machine_.checker() == nullptr) return true;
  if (const auto leftovers = machine_.checker()->leftovers(); !leftovers.empty()) {
    throw RuleViolation(leftovers.front());
  }
  return true;
}

double SimulationState::fraction_done() const {
  double sum = 0;
  for (const auto& [communicator, runner] : runners_) sum += runner->fraction_done();
  return (sum + static_cast<double>(started_ - runners_.size())) / static_cast<double>(started_);
}

SimulationState::Attempt SimulationState::run_alone(const Job& job, Prepared simulated,
                                                    bool skipping, Seconds limit) {
  start(job, std::move(simulated), {});
  JobRunner& runner = *runners_.begin()->second;
  if (skipping) skipper_.emplace(runner.context(), runner.lanes());
  Seconds expected = 0;
  const auto is_too_long = [&] {
    const double done = runner.fraction_done();
    report_progress(done);
    if (limit == never) return false;
    const Seconds spent = time_spent(runner.tasks_simulated(), machine_.sharing_effort());
    expected = spent / std::max(done, 1e-6);
    // The first part of a job says little about the rest, and a period may yet be found.
    return spent > limit / 8 && expected > limit;
  };
  if (!run(is_too_long)) return {.cost = expected};
  Outcome mean = outcome();
  mean.time /= job.iterations;
  for (WireTime& wire : mean.wire_busy) wire.busy /= job.iterations;
  const Seconds cost = time_spent(mean.tasks, mean.sharing);
  return {std::move(mean), cost};
}

Outcome SimulationState::outcome() const {
  Outcome outcome{
      .time = last_end_,
      .wire_busy = machine_.by_wire(skipper_ ? skipper_->busy_times() : machine_.busy_times()),
      .tasks = tasks_,
      .sharing = machine_.sharing_effort(),
      .in_lockstep = in_lockstep_};
  WireTime busiest{-1, 0};
  for (const WireTime& wire : outcome.wire_busy) {
    // Of wires that are equal but for rounding, the first is named.
    if (wire.busy > busiest.busy * (1 + 1e-9)) busiest = wire;
  }
  if (busiest.wire >= 0) outcome.bottleneck = cluster_.describe(busiest.wire);
  return outcome;
}

}  // namespace plait::sim
