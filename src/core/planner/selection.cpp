#include "core/planner/selection.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/planner/graph_time.hpp"
#include "core/planner/scaled_sample.hpp"

namespace plait {
namespace {

constexpr int most_chunks = 256;
// The most that cutting a call into chunks can speed it up. An algorithm has up to three stages,
// and chunks at best let them all run at once.
constexpr double most_overlap = 3;
// A time counts as better only if it is below this fraction of another. The models cannot tell
// closer times apart, so the earlier and simpler algorithm is kept.
constexpr double clearly_faster = 0.998;

// Budgets of effort, in tasks, each of which takes about half a microsecond to check. The *leader*
// is the algorithm with the best time so far, and the others are its *rivals*. A rival is checked
// only while the whole search has spent less than one of these budgets: the larger if its most
// hopeful estimate beats the leader, and otherwise the smaller, since it will rarely win.
constexpr Effort effort_for_likely = 400'000;
constexpr Effort effort_for_unlikely = 30'000;
// A leader gets this budget whatever has been spent, because it is about to be chosen.
constexpr Effort effort_for_leader = 240'000;
// A check may show a leader to be slower than another algorithm, which is then checked in turn.
constexpr int most_leaders = 3;
// A call that is too long to check is checked on a part of its data, but never less than this. A
// shorter part is dominated by fixed costs, and says little about the whole.
constexpr Bytes shortest_part = 8 * MiB;
// A rough time is multiplied by this until it is checked, because the typical-rank model errs
// mostly by missing a wait.
constexpr double unchecked_penalty = 1.1;

// Times algorithms for one call with the all-ranks model, and keeps count of the effort spent.
class AllRanksCheck {
 public:
  AllRanksCheck(const Team& team, const Call& call, Engine engine)
      : team_(team),
        engine_(engine),
        whole_(common_collective(call, team.size())),
        bytes_(Calls(whole_, team.size()).bytes()) {
    // The budgets shrink where checking is dear or gains little. A call with a count for each rank
    // is planned anew every time, and a symmetric call has good rough times already.
    const bool planned_every_time = takes_counts(call.op) && call.op != Op::alltoallv;
    if (planned_every_time || is_symmetric(team, call)) budget_divisor_ = 6;
  }

  bool is_possible() const { return is_affordable(team_, effort_for_leader / budget_divisor_); }

  Timed as_leader(const Timed& rough) { return check(rough, effort_for_leader / budget_divisor_); }

  Timed as_rival(const Timed& rough, bool is_likely) {
    // One rival gets enough for a few chunks on each rank, but must leave some budget for the
    // others.
    const Effort for_one =
        std::clamp(Effort{600} * team_.size(), effort_for_unlikely, effort_for_leader / 2);
    const Effort most = is_likely ? effort_for_likely / budget_divisor_ : effort_for_unlikely;
    return check(rough, std::min(for_one, most - spent_));
  }

 private:
  Timed check(Timed timed, Effort allowed) {
    if (const std::optional<Seconds> time = time_of(timed.algorithm, whole_, allowed)) {
      timed.time = *time;
      timed.checked = Checked::in_full;
      return timed;
    }
    // The whole call is too long to check, so check a part. The call repeats its chunks or rounds,
    // so the rough time of the whole is off by about the same factor as that of the part.
    for (Count parts = 4; parts <= 64 && bytes_ / parts >= shortest_part; parts *= 4) {
      const Collective part = part_of(whole_, parts);
      const int chunks = static_cast<int>(divide_up(timed.chunks, parts));
      const Algorithm shorter =
          timed.algorithm.in_chunks ? timed.algorithm.in_chunks(chunks) : timed.algorithm;
      if (const std::optional<Seconds> time = time_of(shorter, part, allowed)) {
        timed.time *= *time / Estimator(team_, Calls(part, team_.size())(0)).time(shorter, engine_);
        timed.checked = Checked::in_part;
        break;
      }
    }
    return timed;
  }

  std::optional<Seconds> time_of(const Algorithm& algorithm, const Collective& collective,
                                 Effort allowed) {
    if (!is_affordable(team_, allowed)) return {};
    const Calls calls(collective, team_.size());
    if (algorithm.obstacle(team_, calls(0))) return {};
    GraphAttempt attempt = task_graph_of(algorithm, team_, calls, engine_, allowed);
    spent_ += attempt.effort;
    if (!attempt.graph) return {};
    return time_of_graph(*std::move(attempt.graph), team_.cluster().product().device.costs(engine_),
                         team_.cores());
  }

  const Team& team_;
  Engine engine_;
  Collective whole_;
  Bytes bytes_;
  Effort budget_divisor_ = 1;
  Effort spent_ = 0;
};

// Finds the fastest built-in algorithm for one call.
class AlgorithmSearch {
 public:
  AlgorithmSearch(const Team& team, const Call& call)
      : team_(team),
        estimator_(team, call),
        all_ranks_(team, call, team.engine()),
        unchecked_penalty_(is_symmetric(team, call) ? 1 : unchecked_penalty) {
    Seconds least = no_limit;
    // An estimate stops as soon as it exceeds the best so far. The algorithms for large teams are
    // last in the list, so starting with them avoids timing the others' long schedules in full.
    for (const Algorithm& algorithm : builtin_algorithms() | std::views::reverse) {
      if (algorithm.obstacle(team, call)) continue;
      const Timed rough =
          in_best_chunks(algorithm, estimator_, team.engine(), least / clearly_faster);
      contenders_.push_back({&algorithm, rough, rough});
      least = std::min(least, rough.time);
    }
    std::ranges::reverse(contenders_);
  }

  std::optional<Timed> fastest() && {
    if (contenders_.empty()) return {};
    if (!all_ranks_.is_possible()) return leader().timed;
    check_as_leader(leader());
    check_rivals();
    for (int leaders = 1; leaders < most_leaders && !is_settled(leader()); ++leaders)
      check_as_leader(leader());
    return leader().timed;
  }

 private:
  struct Contender {
    const Algorithm* algorithm;
    // The time by the typical-rank model, and the best-known time: the checked one if there is one.
    Timed rough;
    Timed timed;
    // The rough time if no other rank used the uplinks.
    Seconds at_best = no_limit;
    bool checked_as_leader = false;
  };

  static bool is_settled(const Contender& contender) {
    return contender.checked_as_leader || contender.timed.checked == Checked::in_full;
  }

  Seconds expected(const Contender& contender) const {
    return contender.timed.time * (contender.timed.checked == Checked::no ? unchecked_penalty_ : 1);
  }

  // The contender with the least expected time. Of those that are as good as equal, the first.
  Contender& leader() {
    Contender* first = &contenders_.front();
    for (Contender& contender : contenders_) {
      if (expected(contender) < expected(*first) * clearly_faster) first = &contender;
    }
    return *first;
  }

  void check_as_leader(Contender& contender) {
    contender.timed = all_ranks_.as_leader(contender.rough);
    contender.checked_as_leader = true;
  }

  void check_rivals() {
    Seconds least = expected(*std::ranges::find_if(contenders_, &Contender::checked_as_leader));
    std::vector<Contender*> rivals;
    for (Contender& contender : contenders_) {
      if (contender.checked_as_leader) continue;
      complete_estimates(contender, least);
      rivals.push_back(&contender);
    }
    // The budget may run out, so the most promising go first. The truth lies between a rival's two
    // estimates, and their product sorts as their geometric mean does.
    std::ranges::stable_sort(
        rivals, {}, [](const Contender* rival) { return rival->rough.time * rival->at_best; });
    for (Contender* rival : rivals) {
      if (rival->at_best >= most_overestimate * least) continue;
      rival->timed = all_ranks_.as_rival(rival->rough, rival->at_best < least * clearly_faster);
      if (rival->timed.checked != Checked::no) least = std::min(least, rival->timed.time);
    }
  }

  // Sets `at_best`. If the rough estimate was stopped early for exceeding a time that a check has
  // since shown to be too low, this also runs it again.
  void complete_estimates(Contender& contender, Seconds least) const {
    const Algorithm& algorithm = *contender.algorithm;
    const Engine engine = team_.engine();
    const Estimator uncrowded = estimator_.uncrowded();
    if (contender.rough.time == no_limit) {
      const Seconds reach = (algorithm.in_chunks ? most_overlap : most_overestimate) * least;
      if (uncrowded.time(algorithm, engine, reach) == no_limit) return;
      contender.timed = contender.rough = in_best_chunks(algorithm, estimator_, engine);
    }
    contender.at_best = team_.cluster().has_narrow_uplinks()
                            ? uncrowded.time(contender.rough.algorithm, engine)
                            : contender.rough.time;
  }

  const Team& team_;
  Estimator estimator_;
  AllRanksCheck all_ranks_;
  double unchecked_penalty_;
  std::vector<Contender> contenders_;
};

}  // namespace

bool is_symmetric(const Team& team, const Call& call) {
  return !has_root(call.op) && (!takes_counts(call.op) || call.op == Op::alltoallv) &&
         team.shape().islands.is_even() && team.shape().pods.is_even() &&
         !team.cluster().has_narrow_uplinks() &&
         team.cluster().product().network.other_nics.empty();
}

// More chunks fill a pipeline sooner but cost more handshakes, so the time has one minimum. The
// search tries 2, 3, 4, 6, 8, 12 and so on, and stops after four counts that are slower than the
// best.
Timed in_best_chunks(const Algorithm& algorithm, const Estimator& estimator, Engine engine,
                     Seconds limit) {
  if (!algorithm.in_chunks || !estimator.can_be_cut_into_chunks())
    return {algorithm, estimator.time(algorithm, engine, limit)};
  Timed best{algorithm, estimator.time(algorithm, engine, most_overlap * limit)};
  if (best.time == no_limit) return best;
  for (int chunks = 2, misses = 0; chunks <= most_chunks && misses < 4;
       chunks += static_cast<int>(std::bit_floor(static_cast<unsigned>(chunks))) / 2) {
    Algorithm variant = algorithm.in_chunks(chunks);
    const Seconds time = estimator.time(variant, engine, best.time);
    // An equal time is no miss: scratch may already force more chunks than were asked for, so that
    // only a higher count changes the schedule.
    if (time > best.time) ++misses;
    if (time < best.time * clearly_faster) {
      best = {std::move(variant), time, chunks};
      misses = 0;
    }
  }
  return best;
}

Timed checked_time(const Timed& rough, const Team& team, const Call& call, Engine engine) {
  return rough.time == no_limit ? rough : AllRanksCheck(team, call, engine).as_leader(rough);
}

std::optional<Timed> fastest_builtin(const Team& team, const Call& call) {
  return AlgorithmSearch(team, call).fastest();
}

}  // namespace plait
