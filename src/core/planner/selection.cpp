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
// Chunks can at best hide two stages behind a third.
constexpr double most_overlap = 3;
// The cost model cannot tell times this close apart, so the earlier and simpler algorithm stays.
constexpr double worthwhile = 0.998;

// Efforts. A task takes about half a microsecond. A rival is checked only while the choice has
// taken less than its figure, and one that seems slower even at best is rarely faster.
constexpr Effort effort_for_likely = 400'000;
constexpr Effort effort_for_unlikely = 30'000;
// An algorithm that is about to be chosen gets this much whatever the others took.
constexpr Effort effort_for_leader = 240'000;
constexpr int most_leaders = 3;
// A part of a call that is shorter than this is ruled by other costs than the whole.
constexpr Bytes shortest_part = 8 * MiB;
// Estimates err mostly by missing a wait, so one that cannot be checked must win by this factor.
constexpr double doubt = 1.1;

// The model of all ranks, for one call.
class Checker {
 public:
  Checker(const Team& team, const Call& call, Engine engine)
      : team_(team),
        engine_(engine),
        whole_(common_collective(call, team.size())),
        bytes_(Calls(whole_, team.size()).bytes()) {
    // Counts for each rank may change with every call, and each call is then planned anew.
    const bool often = takes_counts(call.op) && call.op != Op::alltoallv;
    if (often || is_symmetric(team, call)) divisor_ = 6;
  }

  bool is_possible() const { return is_affordable(team_, effort_for_leader / divisor_); }

  Timed as_leader(const Timed& rough) { return check(rough, effort_for_leader / divisor_); }

  Timed as_rival(const Timed& rough, bool is_likely) {
    // Enough for a few chunks on each rank, and little enough to leave some for the others.
    const Effort for_one =
        std::clamp(Effort{600} * team_.size(), effort_for_unlikely, effort_for_leader / 2);
    const Effort most = is_likely ? effort_for_likely / divisor_ : effort_for_unlikely;
    return check(rough, std::min(for_one, most - spent_));
  }

 private:
  Timed check(Timed timed, Effort allowed) {
    if (const std::optional<Seconds> time = time_of(timed.algorithm, whole_, allowed)) {
      timed.time = *time;
      timed.checked = Checked::in_full;
      return timed;
    }
    // A long call repeats its chunks or rounds, so the quick model errs alike on a part of them.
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
  Effort divisor_ = 1;
  Effort spent_ = 0;
};

// The choice among the built-in algorithms for one call.
class Selection {
 public:
  Selection(const Team& team, const Call& call)
      : team_(team),
        estimator_(team, call),
        checker_(team, call, team.engine()),
        doubt_(is_symmetric(team, call) ? 1 : doubt) {
    Seconds least = no_limit;
    // The last are those for large teams, whose times cut the others' long schedules short.
    for (const Algorithm& algorithm : builtin_algorithms() | std::views::reverse) {
      if (algorithm.obstacle(team, call)) continue;
      const Timed rough = in_best_chunks(algorithm, estimator_, team.engine(), least / worthwhile);
      contenders_.push_back({&algorithm, rough, rough});
      least = std::min(least, rough.time);
    }
    std::ranges::reverse(contenders_);
  }

  std::optional<Timed> fastest() && {
    if (contenders_.empty()) return {};
    if (!checker_.is_possible()) return leader().timed;
    check_as_leader(leader());
    check_rivals();
    for (int led = 1; led < most_leaders && !is_settled(leader()); ++led) check_as_leader(leader());
    return leader().timed;
  }

 private:
  struct Contender {
    const Algorithm* algorithm;
    // By the model of typical ranks, and by the best that is known.
    Timed rough;
    Timed timed;
    // The rough time if no other rank used the uplinks.
    Seconds at_best = no_limit;
    bool has_led = false;
  };

  static bool is_settled(const Contender& contender) {
    return contender.has_led || contender.timed.checked == Checked::in_full;
  }

  Seconds expected(const Contender& contender) const {
    return contender.timed.time * (contender.timed.checked == Checked::no ? doubt_ : 1);
  }

  // Of those that are as good as equal, the first.
  Contender& leader() {
    Contender* first = &contenders_.front();
    for (Contender& contender : contenders_) {
      if (expected(contender) < expected(*first) * worthwhile) first = &contender;
    }
    return *first;
  }

  void check_as_leader(Contender& contender) {
    contender.timed = checker_.as_leader(contender.rough);
    contender.has_led = true;
  }

  void check_rivals() {
    Seconds least = expected(*std::ranges::find_if(contenders_, &Contender::has_led));
    std::vector<Contender*> rivals;
    for (Contender& contender : contenders_) {
      if (contender.has_led) continue;
      complete_estimates(contender, least);
      rivals.push_back(&contender);
    }
    // By the geometric mean of the two estimates.
    std::ranges::stable_sort(
        rivals, {}, [](const Contender* rival) { return rival->rough.time * rival->at_best; });
    for (Contender* rival : rivals) {
      if (rival->at_best >= most_overestimate * least) continue;
      rival->timed = checker_.as_rival(rival->rough, rival->at_best < least * worthwhile);
      if (rival->timed.checked != Checked::no) least = std::min(least, rival->timed.time);
    }
  }

  // An estimate may have been given up for a leader that has since turned out slower.
  void complete_estimates(Contender& contender, Seconds least) const {
    const Algorithm& algorithm = *contender.algorithm;
    const Engine engine = team_.engine();
    const Estimator uncrowded = estimator_.uncrowded();
    if (contender.rough.time == no_limit) {
      const Seconds reach = (algorithm.in_chunks ? most_overlap : most_overestimate) * least;
      if (uncrowded.time(algorithm, engine, reach) == no_limit) return;
      contender.timed = contender.rough = in_best_chunks(algorithm, estimator_, engine);
    }
    contender.at_best = team_.cluster().uplinks() > 0
                            ? uncrowded.time(contender.rough.algorithm, engine)
                            : contender.rough.time;
  }

  const Team& team_;
  Estimator estimator_;
  Checker checker_;
  double doubt_;
  std::vector<Contender> contenders_;
};

}  // namespace

bool is_symmetric(const Team& team, const Call& call) {
  return !has_root(call.op) && (!takes_counts(call.op) || call.op == Op::alltoallv) &&
         team.shape().islands.is_even() && team.shape().pods.is_even() &&
         team.cluster().uplinks() == 0;
}

// More chunks fill a pipeline sooner and cost more handshakes, so the time has one minimum.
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
    // A buffer may force more chunks than these, in which case nothing has changed yet.
    if (time > best.time) ++misses;
    if (time < best.time * worthwhile) {
      best = {std::move(variant), time, chunks};
      misses = 0;
    }
  }
  return best;
}

Timed checked_time(const Timed& rough, const Team& team, const Call& call, Engine engine) {
  return rough.time == no_limit ? rough : Checker(team, call, engine).as_leader(rough);
}

std::optional<Timed> fastest_builtin(const Team& team, const Call& call) {
  return Selection(team, call).fastest();
}

}  // namespace plait
