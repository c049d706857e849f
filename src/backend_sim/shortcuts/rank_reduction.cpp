#include "backend_sim/shortcuts/rank_reduction.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "backend_sim/shortcuts/rank_signature.hpp"
#include "backend_sim/shortcuts/signature_inference.hpp"
#include "backend_sim/shortcuts/symmetry.hpp"

namespace plait::sim {
namespace {

/// Up to this many tasks over all ranks, it is cheap to record and check every rank.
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

class RankReducer {
 public:
  explicit RankReducer(const Job& job) : team_(job.team), schedules_(job, false) {}

  /// From a few ranks' schedules. Nothing if those do not reveal the others.
  std::optional<SimulatedRanks> by_inference() {
    const auto signatures = infer_signatures(team_.cluster(), team_.members(),
                                             [this](Rank rank) { return signature(rank); });
    if (!signatures) return std::nullopt;
    return reduce(*signatures);
  }

  /// From every rank's schedule.
  SimulatedRanks by_comparison() {
    std::vector<RankSignature> signatures;
    signatures.reserve(team_.size());
    for (Rank rank = 0; rank < team_.size(); ++rank) signatures.push_back(signature(rank));
    return reduce(signatures);
  }

  /// Whether recording every rank would take long enough to be worth avoiding.
  bool is_long_to_record() {
    signature(0);
    double instructions = 0;
    for (const auto& section : schedules_.find(0)->sections) instructions += section.size;
    return instructions * team_.size() > few_tasks;
  }

 private:
  RankSignature signature(Rank rank) {
    if (const auto* known = schedules_.find(rank)) return signature_of(*known, team_.size());
    const Schedule schedule = schedules_.record(rank);
    // The compiler indexes by peer, so a peer that does not exist must be refused first.
    if (!has_peers_below(schedule, team_.size())) schedules_.check(rank, schedule);
    const CompiledSchedule& compiled = schedules_.compile(rank, schedule);
    RankSignature result = signature_of(compiled, team_.size());
    // A rank unlike all before it will be simulated, so check it while its schedule is at hand.
    if (seen_.insert(result.tasks).second ||
        static_cast<double>(compiled.tasks) * team_.size() <= few_tasks) {
      schedules_.check(rank, schedule);
    }
    return result;
  }

  SimulatedRanks reduce(const std::vector<RankSignature>& signatures) {
    const std::vector<Rank>& members = team_.members();
    std::optional<SymmetryClasses> symmetry = find_symmetry(team_.cluster(), members, signatures);
    if (!symmetry) return schedules_.take_all();
    std::vector<Rank> rank_on(team_.cluster().ranks());
    for (Rank rank = 0; rank < team_.size(); ++rank) rank_on[members[rank]] = rank;
    const auto representative = [&](Rank rank) {
      return rank_on[symmetry->devices[members[rank]].representative];
    };

    SimulatedRanks simulated;
    for (Rank rank = 0; rank < team_.size(); ++rank) {
      if (representative(rank) != rank) continue;
      RankProgram& program = simulated.programs.emplace_back(schedules_.take(rank));
      // An inferred signature may be wrong, which shows now that the rank has been recorded.
      if (signature_of(program.schedule, team_.size()) != signatures[rank]) {
        return schedules_.take_all();
      }
      signatures[rank].ports.for_each([&](int /*port*/, Rank peer) {
        const int far_port = signatures[peer].ports.find(rank);
        const Rank receiver = representative(peer);
        program.equivalent_channels[peer] = {signatures[receiver].ports.at(far_port), receiver};
      });
    }
    simulated.symmetry = std::make_shared<const SymmetryClasses>(std::move(*symmetry));
    return simulated;
  }

  const Team& team_;
  ScheduleCache schedules_;
  /// The hashes of tasks met so far.
  std::unordered_set<std::uint64_t> seen_;
};

}  // namespace

bool may_infer_signatures(const Job& job) {
  const Op op = job.calls(0).op;
  return job.uniform && !has_root(op) && !takes_counts(op) && !is_point_to_point(op);
}

SimulatedRanks fewest_ranks(const Job& job) {
  // The classes of wires come from the usual routes, and would leave a detour's out.
  if (!job.team.cluster().faults().empty() || job.team.detour() != Detour::none)
    return every_rank(job, false);
  RankReducer reducer(job);
  if (may_infer_signatures(job) && reducer.is_long_to_record()) {
    if (auto inferred = reducer.by_inference()) return std::move(*inferred);
  }
  return reducer.by_comparison();
}

}  // namespace plait::sim
