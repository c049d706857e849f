#include "backend_sim/shortcuts/rank_reduction.hpp"

#include <algorithm>
#include <utility>

#include "backend_sim/job/work_model.hpp"
#include "backend_sim/shortcuts/lockstep.hpp"
#include "backend_sim/shortcuts/signature_inference.hpp"
#include "core/base/progress.hpp"

namespace plait::sim {
namespace {

/// Up to this many tasks over all ranks, it is cheap to record and check every rank.
constexpr double few_tasks = 2e5;
/// Most symmetric jobs are stable after so many rounds, which they get whatever they cost.
constexpr int free_rounds = 4;

bool has_peers_below(const Schedule& schedule, int ranks) {
  const auto exists = [&](Rank peer) { return peer >= 0 && peer < ranks; };
  for (const Passage& passage : schedule.passages) {
    for (const Task& task : passage.body) {
      if (task.peer != no_peer && !exists(task.peer)) return false;
    }
    for (const auto& [peer, to, from] : passage.motions) {
      if (!peer.moves()) continue;
      const int last = peer.ranks.size() - 1;
      for (int i = 0; i <= last; i += peer.ranks.evenly_spaced() ? std::max(last, 1) : 1) {
        if (!exists(peer.ranks.at(i))) return false;
      }
    }
  }
  return true;
}

}  // namespace

bool may_infer_signatures(const Job& job) {
  const Op op = job.calls(0).op;
  return job.uniform && !has_root(op) && !takes_counts(op) && !is_point_to_point(op);
}

RankReduction::RankReduction(const Job& job)
    : job_(job),
      schedules_(job, false),
      channels_(job.team, find_signatures()),
      exact_(each_rank_alone(job.team.size())) {
  refine();
}

RankSignature RankReduction::signature(Rank rank, bool checks) {
  const int ranks = job_.team.size();
  if (const auto* known = schedules_.find(rank)) return signature_of(*known, ranks);
  const Schedule schedule = schedules_.record(rank);
  // The compiler indexes by peer, so a peer that does not exist must be refused first.
  if (!has_peers_below(schedule, ranks)) schedules_.check(rank, schedule);
  const CompiledSchedule& compiled = schedules_.compile(rank, schedule);
  RankSignature result = signature_of(compiled, ranks);
  // A rank unlike all before it will be simulated, so check it while its schedule is at hand.
  if (seen_.insert(result.tasks).second || checks) schedules_.check(rank, schedule);
  return result;
}

std::vector<RankSignature> RankReduction::find_signatures() {
  const Team& team = job_.team;
  const auto in_full = [this](Rank rank) { return signature(rank); };
  // One of these two may be a root, which has far more to do than the others.
  const double instructions =
      static_cast<double>(
          std::min(signature(0).instructions, signature(team.size() / 2).instructions)) *
      team.size();
  // Ranks whose tasks differ may still have symmetry, which shows only if all are recorded.
  const bool is_too_long = instructions * time_to_record_task > job_.effort / 2;
  std::optional<InferredSignatures> inferred;
  if (may_infer_signatures(job_) && instructions > few_tasks) {
    inferred = infer_signatures(team.cluster(), team.members(), in_full);
  }
  if (!inferred && is_too_long && job_.outline) {
    ScheduleCompiler compile(team.size(), false);
    const auto in_outline = [&](Rank rank) {
      return signature_of(compile(job_.outline(rank)), team.size());
    };
    inferred = infer_from_outlines(team.size(), in_outline, in_full);
  }
  if (inferred && (inferred->have_exact_tasks || is_too_long)) {
    knows_tasks_ = inferred->have_exact_tasks;
    return std::move(inferred->signatures);
  }
  // Ranks that turn out to be simulated are recorded again for their check, unless it is done now.
  const Cluster& cluster = team.cluster();
  const bool expects_no_symmetry = !cluster.faults().empty() ||
                                   cluster.switch_fabric().is_hashed() ||
                                   has_root(job_.calls(0).op);
  const bool checks_all = static_cast<double>(signature(0).issued) * team.size() <= few_tasks ||
                          (expects_no_symmetry && !is_too_long);
  std::vector<RankSignature> signatures;
  signatures.reserve(team.size());
  for (Rank rank = 0; rank < team.size(); ++rank) {
    signatures.push_back(signature(rank, checks_all));
    report_progress(static_cast<double>(rank) / team.size());
  }
  return signatures;
}

void RankReduction::refine() {
  const Cluster& cluster = job_.team.cluster();
  double tasks = 0;
  for (const RankSignature& signature : channels_.signatures()) {
    tasks += static_cast<double>(signature.issued) * job_.iterations;
  }
  const Seconds in_full = tasks * time_to_simulate_task;
  const Seconds one_round =
      channels_.count() * time_to_compare_channel + cluster.wires() * time_to_compare_wire;
  // A small team of a large cluster is simulated sooner than the cluster's wires are compared.
  if (tasks < cluster.wires() && tasks <= few_tasks) return;

  const bool routes_stay = !SurvivingRoutes(cluster).changes_with_time();
  Refinement refinement(channels_);
  for (int round = 0; !refinement.is_stable(); ++round) {
    const RankClasses& classes = refinement.classes();
    // Ranks that talk to each other end in classes of similar size. Once one rank is like no other,
    // most will be, so further rounds get only a part of what they might save.
    const bool is_spent = classes.has_single
                              ? tasks <= few_tasks || 2 * classes.count > job_.team.size() ||
                                    round * one_round > std::min(in_full, job_.effort) / 4
                              : round >= free_rounds && round * one_round > job_.effort;
    if (is_spent) return;
    if (!refinement.refine()) return;
    if (rounds_.empty() || classes.count >= 2 * rounds_.back().count) rounds_.push_back(classes);
  }
  if (!knows_tasks_ || !routes_stay) return;
  exact_ = refinement.classes();
  exact_.is_exact = true;
  exact_resources_ = std::make_shared<const ResourceClasses>(refinement.resource_classes());
}

std::vector<RankClasses> RankReduction::approximations() const {
  std::vector<RankClasses> all;
  const auto offer = [&](const std::optional<RankClasses>& classes) {
    if (classes && classes->count < exact_.count &&
        (all.empty() || classes->count > all.back().count)) {
      all.push_back(*classes);
    }
  };
  // With a count for each rank, one rank's lengths say nothing of another's.
  if (!takes_counts(job_.calls(0).op)) offer(coarsest_classes(channels_, Likeness::skeleton));
  if (knows_tasks_) offer(coarsest_classes(channels_, Likeness::tasks));
  std::ranges::for_each(rounds_, offer);
  return all;
}

Seconds RankReduction::recording_cost(const RankClasses& classes) const {
  Seconds cost = 0;
  for (Rank rank = 0; rank < job_.team.size(); ++rank) {
    if (classes.representatives[rank] != rank) continue;
    cost += static_cast<double>(channels_.signatures()[rank].instructions) * time_to_record_task;
  }
  return cost;
}

std::optional<std::vector<RankProgram>> RankReduction::programs_of(const RankClasses& classes) {
  std::vector<RankProgram> programs;
  programs.reserve(classes.count);
  for (Rank rank = 0; rank < job_.team.size(); ++rank) {
    if (classes.representatives[rank] != rank) continue;
    programs.push_back(schedules_.program(rank));
    // An inferred signature may be wrong, which shows now that the rank has been recorded.
    const RankSignature real = signature_of(programs.back().schedule, job_.team.size());
    const RankSignature& assumed = channels_.signatures()[rank];
    if (real.skeleton != assumed.skeleton || real.ports != assumed.ports ||
        (classes.is_exact && real.tasks != assumed.tasks)) {
      return std::nullopt;
    }
  }
  return programs;
}

std::optional<SimulatedRanks> RankReduction::alone(const RankClasses& classes) {
  if (classes.count == job_.team.size()) return schedules_.all_programs();
  std::optional<std::vector<RankProgram>> programs = programs_of(classes);
  if (!programs) return std::nullopt;
  std::shared_ptr<const ResourceClasses> resources;
  if (classes.is_exact) {
    resources = exact_resources_;
  } else if (!SurvivingRoutes(job_.team.cluster()).changes_with_time()) {
    resources = std::make_shared<const ResourceClasses>(resource_classes_under(channels_, classes));
  }
  return in_lockstep(channels_, classes, std::move(*programs), std::move(resources));
}

std::optional<SimulatedRanks> RankReduction::beside_others(const RankClasses& classes,
                                                           std::span<const Team> copies) {
  std::optional<std::vector<RankProgram>> programs = programs_of(classes);
  if (!programs || !channels_.for_each([](const Channel&) {})) return std::nullopt;
  SimulatedRanks simulated = in_lockstep(channels_, classes, std::move(*programs), nullptr, copies);
  // Other jobs hinder the ranks of a class unequally, even if these are alike when alone.
  simulated.is_approximate = classes.count < job_.team.size() || !copies.empty();
  return simulated;
}

}  // namespace plait::sim
