// Runs a job that has its machine to itself, on as few ranks as its effort calls for.
#include <algorithm>
#include <cmath>
#include <utility>

#include "backend_sim/job/work_model.hpp"
#include "backend_sim/shortcuts/rank_reduction.hpp"
#include "backend_sim/simulation_state.hpp"
#include "core/base/log.hpp"
#include "core/base/progress.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

/// The part of a job's progress that recording its schedules counts for.
constexpr double recording_share = 0.1;
/// An approximation is worth its error only if it simulates this many times fewer ranks.
constexpr int least_saving = 3;

Outcome run_every_rank(const Job& job, bool skipping) {
  const bool has_data = !job.buffers.empty();
  Prepared simulated;
  {
    const ProgressPart recording(0, recording_share);
    simulated = std::make_shared<const SimulatedRanks>(every_rank(job, has_data || job.on_task));
  }
  const ProgressPart running(recording_share, 1);
  SimulationState state(job.team.cluster(),
                        {.strict = has_data, .exact = job.exact, .simulator = job.simulator});
  return state.run_alone(job, std::move(simulated), skipping).outcome.value();
}

RankReduction reduction_of(const Job& job) {
  const ProgressPart recording(0, recording_share);
  return RankReduction(job);
}

/// Nothing if the classes cannot run the job. Ranks in lockstep deadlock if one must wait for
/// another of its own class to get ahead, as along a chain.
std::optional<SimulationState::Attempt> attempt(const Job& job, RankReduction& reduction,
                                                const RankClasses& classes, Seconds limit) {
  std::optional<SimulatedRanks> simulated;
  {
    const ProgressPart preparing(recording_share, recording_share);
    simulated = reduction.alone(classes);
  }
  if (!simulated) return std::nullopt;
  const ProgressPart running(recording_share, 1);
  SimulationState state(job.team.cluster(), {.resource_classes = simulated->resources});
  try {
    return state.run_alone(job, std::make_shared<const SimulatedRanks>(std::move(*simulated)),
                           may_skip(job), limit);
  } catch (const JobFailure& failure) {
    const bool is_deadlock = state.machine().failures().empty() && !(job.cancel && *job.cancel);
    if (!is_deadlock || classes.count == job.team.size()) throw;
    log::debug("these classes cannot run in lockstep: {}", failure.what());
    return std::nullopt;
  }
}

class ClassSearch {
 public:
  ClassSearch(const Job& job, RankReduction& reduction) : job_(job), reduction_(reduction) {}

  Outcome run() && {
    const RankClasses& exact = reduction_.exact();
    if (exact.count < fewest_to_approximate) return run_exactly();
    if (expected_cost(exact) <= job_.effort) {
      if (std::optional<Outcome> outcome = try_classes(exact, job_.effort)) return *outcome;
      if (has_failed_) return run_every_rank(job_, may_skip(job_));
    }
    std::vector<RankClasses> rough = reduction_.approximations();
    if (rough.empty() || rough.front().count * least_saving > exact.count) return run_exactly();

    // The most classes that are affordable. What fails with some classes fails with fewer too.
    std::size_t index = rough.size();
    while (index > 0 && !has_failed_) {
      const Seconds limit = --index == 0 ? never : job_.effort / 2;
      if (expected_cost(rough[index]) > limit) continue;
      if (std::optional<Outcome> outcome = try_classes(rough[index], limit)) return *outcome;
    }
    for (++index; index < rough.size() && rough[index].count * least_saving <= exact.count;
         ++index) {
      if (std::optional<Outcome> outcome = try_classes(rough[index], never)) return *outcome;
    }
    return run_exactly();
  }

 private:
  Outcome run_exactly() {
    if (std::optional<Outcome> outcome = try_classes(reduction_.exact(), never)) return *outcome;
    // A deadlock is run again with every rank, so as to say what each waits for.
    return run_every_rank(job_, may_skip(job_));
  }

  Seconds expected_cost(const RankClasses& classes) const {
    // Repeats may be skipped, but each task of a schedule is simulated at least once.
    const Seconds least =
        reduction_.recording_cost(classes) * (1 + time_to_simulate_task / time_to_record_task);
    return std::max(least, cost_of_a_class_ * classes.count);
  }

  std::optional<Outcome> try_classes(const RankClasses& classes, Seconds limit) {
    log::debug("simulating {} of {} ranks{}", classes.count, job_.team.size(),
               classes.is_exact ? "" : ", with the others in lockstep");
    const Seconds recording = reduction_.recording_cost(classes);
    std::optional<SimulationState::Attempt> tried =
        attempt(job_, reduction_, classes, limit - recording);
    if (tried) tried->cost += recording;
    has_failed_ = !tried;
    if (!tried) return std::nullopt;
    log::debug("that {} {:.2f} s of effort", tried->outcome ? "took" : "would take", tried->cost);
    cost_of_a_class_ = tried->cost / classes.count;
    return std::move(tried->outcome);
  }

  const Job& job_;
  RankReduction& reduction_;
  /// From the latest attempt.
  bool has_failed_ = false;
  Seconds cost_of_a_class_ = 0;
};

}  // namespace

Outcome run(const Job& job) {
  check_job(job);
  if (!job.buffers.empty() || job.on_task || !uses_shortcuts(job))
    return run_every_rank(job, false);
  RankReduction reduction = reduction_of(job);
  return ClassSearch(job, reduction).run();
}

Prepared prepare_in_lockstep(const Job& job, std::span<const Team> copies) {
  constexpr double tolerance = 0.01;
  check_job(job);
  RankReduction reduction = reduction_of(job);
  const Seconds alone = ClassSearch(job, reduction).run().time;
  const auto prepared = [&](const RankClasses& classes) -> Prepared {
    std::optional<SimulatedRanks> simulated = reduction.beside_others(classes, copies);
    return simulated ? std::make_shared<const SimulatedRanks>(std::move(*simulated)) : nullptr;
  };
  for (const RankClasses& classes : reduction.approximations()) {
    const auto tried = attempt(job, reduction, classes, job.effort);
    if (tried && tried->outcome && std::abs(tried->outcome->time - alone) <= tolerance * alone) {
      return prepared(classes);
    }
  }
  return prepared(reduction.exact());
}

}  // namespace plait::sim
