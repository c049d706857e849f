#include "backend_sim/job/simulated_ranks.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "backend_sim/shortcuts/rank_signature.hpp"
#include "backend_sim/shortcuts/signature_inference.hpp"
#include "core/verify/rules.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

/// Up to this many tasks over all ranks, even ranks that are folded away have their rules checked.
constexpr double few_tasks = 2e5;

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

class Casting {
 public:
  Casting(const Job& job, bool keep_operands)
      : job_(job),
        team_(job.team),
        hardware_(hardware_of(team_)),
        compile_(team_.size(), keep_operands),
        programs_(team_.size()),
        checked_(team_.size()) {}

  Cast every_rank() {
    Cast cast;
    cast.roles.reserve(team_.size());
    for (Rank rank = 0; rank < team_.size(); ++rank) cast.roles.push_back(take_role(rank));
    return cast;
  }

  /// From a few ranks' schedules.
  std::optional<Cast> by_extrapolation() {
    const auto portraits =
        extrapolate(team_.cluster(), team_.members(), [this](Rank rank) { return portrait(rank); });
    if (!portraits) return std::nullopt;
    // Recording them all would give the same portraits, and so would not fold either.
    std::optional<Cast> cast = folded(*portraits);
    return cast ? std::move(*cast) : every_rank();
  }

  std::optional<Cast> by_comparison() {
    std::vector<Portrait> portraits;
    portraits.reserve(team_.size());
    for (Rank rank = 0; rank < team_.size(); ++rank) portraits.push_back(portrait(rank));
    return folded(portraits);
  }

  /// Whether it is worth sparing the ranks' recording.
  bool is_long_to_record() {
    portrait(0);
    double steps = 0;
    for (const Program::Section& section : programs_[0]->sections) steps += section.size;
    return steps * team_.size() > few_tasks;
  }

 private:
  Schedule record(Rank rank) const {
    check_cancel(job_);
    return job_.schedule(rank);
  }

  void check(Rank rank, const Schedule& schedule) {
    if (!checked_[rank]) verify::check_rules(hardware_, rank, job_.calls(rank), schedule);
    checked_[rank] = true;
  }

  Portrait portrait(Rank rank) {
    if (programs_[rank]) return portray(*programs_[rank], team_.size());
    const Schedule schedule = record(rank);
    if (!has_peers_below(schedule, team_.size())) check(rank, schedule);
    const Program& program = programs_[rank].emplace(compile_(schedule));
    Portrait portrait = portray(program, team_.size());
    // A rank unlike all before it will be simulated, so check it while its schedule is at hand.
    if (seen_.insert(portrait.tasks).second ||
        static_cast<double>(program.tasks) * team_.size() <= few_tasks) {
      check(rank, schedule);
    }
    return portrait;
  }

  Role take_role(Rank rank) {
    if (!checked_[rank] || !programs_[rank]) {
      const Schedule schedule = record(rank);
      check(rank, schedule);
      if (!programs_[rank]) return {rank, compile_(schedule)};
    }
    return {rank, *std::exchange(programs_[rank], std::nullopt)};
  }

  std::optional<Cast> folded(const std::vector<Portrait>& portraits) {
    const std::vector<Rank>& members = team_.members();
    std::optional<Folding> folding = fold(team_.cluster(), members, portraits);
    if (!folding) return std::nullopt;
    std::vector<Rank> rank_on(team_.cluster().ranks());
    for (Rank rank = 0; rank < team_.size(); ++rank) rank_on[members[rank]] = rank;
    const auto leader = [&](Rank rank) { return rank_on[folding->devices[members[rank]].leader]; };

    Cast cast;
    for (Rank rank = 0; rank < team_.size(); ++rank) {
      if (leader(rank) != rank) continue;
      Role& role = cast.roles.emplace_back(take_role(rank));
      if (portray(role.program, team_.size()) != portraits[rank]) return std::nullopt;
      portraits[rank].ports.for_each([&](int /*port*/, Rank peer) {
        const int far_port = portraits[peer].ports.find(rank);
        role.mirrors[peer] = {portraits[leader(peer)].ports.at(far_port), leader(peer)};
      });
    }
    cast.folding = std::make_shared<const Folding>(std::move(*folding));
    return cast;
  }

  const Job& job_;
  const Team& team_;
  Hardware hardware_;
  Compiler compile_;
  std::vector<std::optional<Program>> programs_;
  std::vector<bool> checked_;
  std::unordered_set<std::uint64_t> seen_;
};

}  // namespace

Cast cast_every_rank(const Job& job, bool keep_operands) {
  return Casting(job, keep_operands).every_rank();
}

bool may_extrapolate(const Job& job) {
  const Op op = job.calls(0).op;
  return job.uniform && !has_root(op) && !takes_counts(op) && !is_point_to_point(op);
}

bool may_skip(const Job& job) {
  return std::ranges::all_of(job.team.cluster().faults(),
                             [](const Fault& fault) { return fault.down_at == never; });
}

Cast cast_fewest_ranks(const Job& job) {
  Casting casting(job, false);
  if (!job.team.cluster().faults().empty()) return casting.every_rank();
  std::optional<Cast> cast;
  if (may_extrapolate(job) && casting.is_long_to_record()) cast = casting.by_extrapolation();
  if (!cast) cast = casting.by_comparison();
  return cast ? std::move(*cast) : casting.every_rank();
}

void check_cancel(const Job& job) {
  if (job.cancel != nullptr && *job.cancel) throw JobFailure("the job was cancelled");
}

}  // namespace plait::sim
