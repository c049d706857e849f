#include "backend_sim/simulation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backend_sim/device/id_map.hpp"
#include "backend_sim/job/diagnosis.hpp"
#include "backend_sim/job/job_runner.hpp"
#include "backend_sim/job/simulated_ranks.hpp"
#include "backend_sim/shortcuts/period_skipper.hpp"
#include "backend_sim/shortcuts/rank_reduction.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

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

}  // namespace

struct Simulation::State {
  /// A task that an observer has yet to see.
  struct Watched {
    const Job* job = nullptr;
    Rank rank = 0;
    Task task;
  };

  State(Cluster on, MachineOptions options)
      : cluster(on), machine(std::move(on), with_hooks(std::move(options))) {}

  MachineOptions with_hooks(MachineOptions options);
  void start(Job job, SimulatedRanks simulated, std::function<void()> done);
  void finish(int communicator, const std::function<void()>& done);
  void run();
  Outcome run_alone(const Job& job, SimulatedRanks simulated, bool skipping);
  Outcome outcome() const;

  Cluster cluster;
  Machine machine;
  JobRunners runners;
  int next_communicator = 0;
  int running = 0;
  std::vector<const std::atomic<bool>*> cancel_flags;
  IdMap<Tag, Watched> watched;
  Tag next_tag = 0;
  Seconds last_end = 0;
  std::uint64_t tasks = 0;
  std::optional<PeriodSkipper> skipper;
};

MachineOptions Simulation::State::with_hooks(MachineOptions options) {
  options.names.task = [this](const verify::TaskContext& step, const DeviceTask& /*task*/) {
    return name_in(runners, [&](const JobRunner& runner) {
      return runner.name_task(step.queue, step.number);
    });
  };
  options.names.range = [this](Address address, Bytes length) {
    return name_in(runners,
                   [&](const JobRunner& runner) { return runner.name_range(address, length); });
  };
  options.on_task = [this, others = std::move(options.on_task)](const FinishedTask& finished) {
    if (others) others(finished);
    if (finished.tag == no_tag) return;
    const Watched seen = watched.at(finished.tag);
    watched.erase(finished.tag);
    seen.job->on_task({seen.rank, seen.task, finished.times, finished.tag, finished.cause});
  };
  return options;
}

void Simulation::State::start(Job job, SimulatedRanks simulated, std::function<void()> done) {
  if (runners.size() == verify::Lowering::most_communicators) {
    throw Unsupported(fmt::format("at most {} jobs can be simulated at once", runners.size()));
  }
  while (runners.contains(next_communicator)) {
    next_communicator = (next_communicator + 1) % verify::Lowering::most_communicators;
  }
  const int communicator = next_communicator;
  if (job.cancel != nullptr && std::ranges::count(cancel_flags, job.cancel) == 0) {
    cancel_flags.push_back(job.cancel);
  }
  Tagger tagger;
  if (job.on_task) {
    tagger = [this, communicator](Rank rank, const Task& task) {
      watched.try_emplace(next_tag, Watched{&runners.at(communicator)->job(), rank, task});
      return next_tag++;
    };
  }
  auto runner = std::make_unique<JobRunner>(
      machine, std::move(job), std::move(simulated), communicator, std::move(tagger),
      [this, communicator, done = std::move(done)] { finish(communicator, done); });
  runners.emplace(communicator, std::move(runner));
  ++running;
}

void Simulation::State::finish(int communicator, const std::function<void()>& done) {
  --running;
  last_end = machine.now() + runners.at(communicator)->time_skipped();
  tasks += runners.at(communicator)->tasks_simulated();
  // The runner is kept if an error message may yet have to name its tasks, or if the period skipper
  // refers to its lanes.
  if (machine.checker() == nullptr && machine.failures().empty() && !skipper) {
    runners.erase(communicator);
    next_communicator = (communicator + 1) % verify::Lowering::most_communicators;
  }
  if (done) done();
}

void Simulation::State::run() {
  const auto cancelled = [this] {
    return std::ranges::any_of(cancel_flags, [](const auto* flag) { return flag->load(); });
  };
  machine.run([&] {
    if (skipper) skipper->look_for_period();
    return cancelled();
  });
  if (cancelled()) throw JobFailure("the job was cancelled");
  if (running > 0 || !machine.failures().empty()) throw_failure(machine, runners);
  if (machine.checker() == nullptr) return;
  if (const auto leftovers = machine.checker()->leftovers(); !leftovers.empty()) {
    throw RuleViolation(leftovers.front());
  }
}

Outcome Simulation::State::run_alone(const Job& job, SimulatedRanks simulated, bool skipping) {
  start(job, std::move(simulated), {});
  if (skipping) {
    JobRunner& runner = *runners.begin()->second;
    skipper.emplace(runner.context(), runner.lanes(), cluster.wires());
  }
  run();
  Outcome mean = outcome();
  mean.time /= job.iterations;
  for (Seconds& busy : mean.wire_busy) busy /= job.iterations;
  return mean;
}

Outcome Simulation::State::outcome() const {
  Outcome outcome{.time = last_end, .tasks = tasks, .sharing = machine.sharing_effort()};
  outcome.wire_busy.resize(cluster.wires());
  Seconds longest = 0;
  WireId busiest = -1;
  for (WireId wire = 0; wire < cluster.wires(); ++wire) {
    outcome.wire_busy[wire] = machine.busy_time(wire) + (skipper ? skipper->busy_time(wire) : 0);
    // Of wires that are equal but for rounding, the first is named.
    if (outcome.wire_busy[wire] <= longest * (1 + 1e-9)) continue;
    longest = outcome.wire_busy[wire];
    busiest = wire;
  }
  if (busiest >= 0) outcome.bottleneck = cluster.describe(busiest);
  return outcome;
}

Simulation::Simulation(Cluster cluster, MachineOptions options)
    : state_(std::make_unique<State>(std::move(cluster), std::move(options))) {}

Simulation::~Simulation() = default;

void Simulation::start(Job job, std::function<void()> done) {
  check_job(job);
  const bool keep_operands =
      !job.buffers.empty() || job.on_task || state_->machine.checker() != nullptr;
  SimulatedRanks simulated = every_rank(job, keep_operands);
  state_->start(std::move(job), std::move(simulated), std::move(done));
}

void Simulation::after(Seconds delay, std::function<void()> call) {
  state_->machine.at(now() + delay, std::move(call));
}

void Simulation::run() { state_->run(); }

Seconds Simulation::now() const { return state_->machine.now(); }

Outcome Simulation::outcome() const { return state_->outcome(); }

Outcome run(const Job& job) {
  check_job(job);
  const Cluster& cluster = job.team.cluster();
  const bool has_data = !job.buffers.empty();
  const bool in_full = has_data || job.on_task;
  if (!in_full && uses_shortcuts(job)) {
    SimulatedRanks simulated = fewest_ranks(job);
    const bool is_reduced = simulated.symmetry != nullptr;
    try {
      return Simulation::State(cluster, {.symmetry = simulated.symmetry})
          .run_alone(job, std::move(simulated), may_skip(job));
    } catch (const JobFailure&) {
      // A deadlock is run again with every rank, so as to say what each waits for.
      if (!is_reduced) throw;
    }
  }
  return Simulation::State(cluster,
                           {.strict = has_data, .exact = job.exact, .simulator = job.simulator})
      .run_alone(job, every_rank(job, in_full), false);
}

}  // namespace plait::sim
