#include "core/planner/planner.hpp"

#include <fmt/core.h>

#include <bit>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "core/algorithms/realign.hpp"
#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/enums.hpp"
#include "core/fabric/call.hpp"
#include "core/forest/forest.hpp"
#include "core/planner/estimate.hpp"
#include "core/planner/fault_weights.hpp"
#include "core/planner/selection.hpp"
#include "core/planner/tuning_table.hpp"
#include "core/stock/stock.hpp"
#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

// If either time is unchecked, a call goes to the vendor's library unless that is expected to take
// at least this many times as long as ours.
constexpr double unchecked_margin = 1.05;

// Shorter calls are planned as if they had this many elements. The typical-rank model skips the
// steps of a ring in which a rank's block is empty, although the rank must wait while others take
// them. With very few elements a ring would therefore seem faster than a tree.
constexpr Count fewest_elements(Op op) {
  return op == Op::allreduce || op == Op::reduce || op == Op::broadcast ? 64 : 0;
}

// Only floating-point results depend on the order of reduction, and two ranks have only one order.
bool needs_fixed_order(const Team& team, const Call& call) {
  return team.determinism() == Determinism::strict && reduces(call.op) && is_rounded(call.type) &&
         team.size() > 2;
}

// The mesh algorithms reduce the ranks' data in the same order for every element. Strict
// determinism also needs the same order for every size, so only the team's shape may pick the
// algorithm.
std::string_view fixed_order_algorithm(const Team& team, const Call& call) {
  return has_shares(call.op) && !team.shape().islands.is_even() ? "mesh" : "mesh+mesh";
}

Choice pin(Choice choice) {
  choice.pinned = true;
  return choice;
}

std::string reason_for_fastest(const Call& call) {
  std::string reason = "the cost model's fastest";
  if (call.op != Op::alltoallv) return reason;
  return fmt::format("{} for an even {} MiB, as no rank knows the others' counts", reason,
                     typical_alltoallv / MiB);
}

// Keeps a count's four leading bits: 1,000 and 1,023 both become 960. Calls are planned for the
// rounded count, so a program whose sizes keep changing plans at most eight times per doubling.
Count rounded_count(Count count) {
  const int dropped = std::max(0, static_cast<int>(std::bit_width(count)) - 4);
  return count >> dropped << dropped;
}

}  // namespace

class Planner::State {
 public:
  State(Team team, PlannerOptions options)
      : team_(std::move(team)),
        hccl_algo_(options.hccl_algo, team_.cluster().product().chip),
        extra_(std::move(options.extra)) {
    if (!options.preferred.empty() && !text::same_name(options.preferred, "auto")) {
      preferred_ = named(options.preferred);
    }
    if (options.tuning_table.empty() && options.tuning_file.empty()) return;
    const TuningTable table = TuningTable::parse(options.tuning_table, options.tuning_file);
    if (const auto* section = table.find(team_)) tuned_ = *section;
    // Schedules that go round the faults of other NPUs would only be slow here.
    if (!tuned_.schedules.empty() && tuned_.npus != npus_of(team_)) {
      std::erase_if(tuned_.rows, [](const auto& row) { return row.schedule.has_value(); });
      tuned_.schedules.clear();
    }
    for (forest::TransferTable& schedule : std::exchange(tuned_.schedules, {})) {
      forests_.push_back(forest::algorithm_of(std::move(schedule)));
    }
    for (const TuningTable::Row& row : tuned_.rows) {
      try {
        algorithm_of(row);
      } catch (const InputError& error) {
        text::fail_at(options.tuning_file, row.line, error.what());
      }
    }
  }

  Choice automatic(const Call& call) const {
    if (is_point_to_point(call.op)) {
      Choice choice = by_name(call, "pairwise", "point to point");
      choice.prefer_vendor = true;
      return choice;
    }
    if (needs_fixed_order(team_, call)) {
      return pin(by_name(call, fixed_order_algorithm(team_, call), "HCCL_DETERMINISTIC is strict"));
    }
    if (preferred_ && !preferred_->obstacle(team_, call)) {
      return pin(by_name(call, preferred_->name, "PLAIT_ALGO names it"));
    }
    if (auto wished = from_hccl_algo(call)) {
      // The vendor's library obeys HCCL_ALGO too, so the call may still go to it if it is faster.
      const Call model = rounded(call);
      wished->prefer_vendor = stock_beats(timed(wished->algorithm, team_, model, team_.engine()),
                                          stock_for(call), model);
      return *std::move(wished);
    }
    if (const auto* row = row_for(tuned_, call); row && !algorithm_of(*row).obstacle(team_, call)) {
      // The cost model knows no faults, so it must not overrule a schedule that goes round them.
      return {.algorithm = tuned(algorithm_of(*row), call),
              .reason = fmt::format("line {} of the tuning table", row->line),
              .prefer_vendor = row->vendor,
              .pinned = row->schedule.has_value() && !row->vendor};
    }
    if (!takes_counts(call.op)) return cached_fastest(call);
    const Timed ours = fastest(call);
    return {ours.algorithm, reason_for_fastest(call), stock_beats(ours, stock_for(call), call)};
  }

  bool goes_round_dead_parts() const {
    return tuned_.has_dead_parts && std::ranges::any_of(tuned_.rows, [](const auto& row) {
             return row.op == Op::allgather && row.schedule;
           });
  }

  Choice stock(const Call& call) const {
    const StockChoice choice = stock_choice(team_, call, hccl_algo_.wish(call.op));
    return {tuned(choice.algorithm, call), "HCCL's rule: " + choice.rule};
  }

  Choice by_name(const Call& call, std::string_view wanted, std::string reason) const {
    const Algorithm algorithm = named(wanted);
    require_served(algorithm, team_, call);
    return {tuned(algorithm, call), std::move(reason)};
  }

  std::vector<Candidate> candidates(const Call& call, Estimates estimates) const {
    std::vector<Algorithm> all(builtin_algorithms().begin(), builtin_algorithms().end());
    all.insert(all.end(), extra_.begin(), extra_.end());
    if (auto weighted = weighted_for_faults(team_)) all.push_back(*std::move(weighted));

    const Estimator estimator(team_, lengthened(call));
    std::vector<Candidate> found;
    for (const Algorithm& algorithm : all) {
      auto obstacle = algorithm.obstacle(team_, call);
      if (!obstacle && needs_fixed_order(team_, call) &&
          algorithm.name != fixed_order_algorithm(team_, call)) {
        obstacle = "HCCL_DETERMINISTIC=strict needs one order of reduction for all sizes";
      }
      Timed timed{algorithm, 0};
      try {
        if (!obstacle && estimates == Estimates::wanted) {
          timed = in_best_chunks(algorithm, estimator, team_.engine());
        }
      } catch (const RuleViolation&) {
        timed.time = no_limit;  // A plugin's bug, which running or proving it will name.
      }
      found.push_back({timed.algorithm, std::move(obstacle), timed.time});
    }
    return found;
  }

 private:
  /// How HCCL would run a call.
  struct Rival {
    Algorithm algorithm;
    Detour detour = Detour::none;
  };
  using RivalKey = std::pair<std::string, Detour>;

  Algorithm named(std::string_view wanted) const {
    for (const Algorithm& algorithm : extra_) {
      if (text::same_name(algorithm.name, wanted)) return algorithm;
    }
    if (text::same_name(wanted, forest::algorithm_name)) {
      throw InputError(
          "'forest' needs a schedule here, which 'plait tune' stores in a tuning table");
    }
    return any_algorithm_named(wanted);
  }

  Algorithm algorithm_of(const TuningTable::Row& row) const {
    return row.schedule ? forests_.at(*row.schedule) : named(row.algorithm);
  }

  // The algorithm in its best number of chunks.
  Algorithm tuned(const Algorithm& algorithm, const Call& call) const {
    if (!algorithm.in_chunks) return algorithm;
    return in_best_chunks(algorithm, Estimator(team_, rounded(call)), team_.engine()).algorithm;
  }

  // The call that is planned in place of this one: lengthened if it is very short, and then
  // rounded. Unaligned shares stay unaligned, since they change which algorithm is fastest.
  Call rounded(const Call& call) const {
    if (takes_counts(call.op)) return call;
    Collective collective = common_collective(call, team_.size());
    collective.count = rounded_count(std::max(collective.count, fewest_elements(call.op)));
    Call model = Calls(collective, team_.size())(0);
    if (!has_unaligned_shares(team_, call) || has_unaligned_shares(team_, model)) return model;
    ++collective.count;
    return Calls(collective, team_.size())(0);
  }

  Call lengthened(const Call& call) const {
    if (fewest_elements(call.op) == 0) return call;
    Collective collective = common_collective(call, team_.size());
    collective.count = std::max(collective.count, fewest_elements(call.op));
    return Calls(collective, team_.size())(0);
  }

  // As in HCCL, HCCL_ALGO names only the algorithms between servers and between super-pods, and a
  // setting that cannot serve the call is ignored.
  std::optional<Choice> from_hccl_algo(const Call& call) const {
    const auto [servers, pods] = hccl_algo_.wish(call.op);
    if (team_.shape().islands.count() == 1 || (servers.empty() && pods.empty())) return {};
    const std::string across = servers.empty() ? "nhr" : servers;
    const std::string within = team_.cluster().product().port ? "double-ring+" : "mesh+";
    std::vector<std::string> spellings;
    if (!pods.empty()) spellings.push_back(within + across + "+" + pods);
    if (!servers.empty()) spellings.insert(spellings.end(), {within + servers, servers});
    for (const std::string& spelling : spellings) {
      try {
        return by_name(call, spelling, "HCCL_ALGO asks for it");
      } catch (const InputError&) {
        continue;
      }
    }
    return {};
  }

  Choice cached_fastest(const Call& call) const {
    const Call model = rounded(call);
    const ChoiceKey key{call.op, call.type, call.reduction, model.root, data_of(model).longest()};
    // Two sizes that round to the same count may lie on either side of one of HCCL's thresholds. So
    // its algorithm is found for the real call, and each one is compared with ours separately.
    const std::optional<Rival> theirs = stock_for(call);
    const std::scoped_lock lock(mutex_);
    auto known = choices_.find(key);
    if (known == choices_.end()) known = choices_.emplace(key, CachedChoice{fastest(model)}).first;
    auto& [ours, beaten_by] = known->second;
    const RivalKey rival = theirs ? RivalKey(theirs->algorithm.name, theirs->detour) : RivalKey();
    if (!beaten_by.contains(rival)) beaten_by.emplace(rival, stock_beats(ours, theirs, model));
    return {ours.algorithm, reason_for_fastest(call), beaten_by.at(rival)};
  }

  Timed fastest(const Call& call) const {
    if (std::optional<Timed> best = fastest_builtin(team_, call)) return *std::move(best);
    const Algorithm plainest = algorithm_named(is_alltoall(call.op) ? "pairwise" : "ring");
    throw Unsupported(fmt::format("no algorithm can run this {}, not even '{}': {}", name(call.op),
                                  plainest.name, *plainest.obstacle(team_, call)));
  }

  std::optional<Rival> stock_for(const Call& call) const {
    try {
      return Rival{stock_choice(team_, call, hccl_algo_.wish(call.op)).algorithm,
                   stock_detour(team_, call)};
    } catch (const Unsupported&) {
      return {};  // For example, its algorithm needs more channels than a rank can have.
    }
  }

  // The algorithm's time in its best number of chunks, checked if the budget allows.
  static Timed timed(const Algorithm& algorithm, const Team& team, const Call& call,
                     Engine engine) {
    const Algorithm plain = algorithm.in_chunks ? algorithm.in_chunks(1) : algorithm;
    return checked_time(in_best_chunks(plain, Estimator(team, call), engine), team, call, engine);
  }

  bool stock_beats(const Timed& ours, const std::optional<Rival>& stock, const Call& call) const {
    if (!stock) return false;
    const Product& product = team_.cluster().product();
    const auto at_least_shortest = [&](Seconds time, Engine engine) {
      const EngineCosts& costs = product.device.costs(engine);
      return std::max(time, costs.launch + costs.shortest);
    };
    const Seconds time = at_least_shortest(ours.time, team_.engine());
    const Seconds limit = most_overestimate * time;
    // Skip the costly check if even the most hopeful estimate of stock is far above our time.
    const Team vendors = team_.with(stock->detour);
    if (!stock->algorithm.in_chunks &&
        Estimator(vendors, call).uncrowded().time(stock->algorithm, product.vendor_engine, limit) ==
            no_limit) {
      return false;
    }
    const Timed theirs = timed(stock->algorithm, vendors, call, product.vendor_engine);
    const bool is_sure =
        std::min(ours.checked, theirs.checked) == Checked::in_full || is_symmetric(team_, call);
    const double margin = is_sure ? 1 : unchecked_margin;
    return at_least_shortest(theirs.time, product.vendor_engine) < margin * time;
  }

  struct CachedChoice {
    Timed ours;
    /// For each of HCCL's algorithms that it has been compared with: whether that one
    /// wins.
    std::map<RivalKey, bool> beaten_by{};
  };
  using ChoiceKey = std::tuple<Op, DataType, ReduceOp, Rank, Bytes>;

  Team team_;
  HcclAlgo hccl_algo_;
  std::vector<Algorithm> extra_;
  std::optional<Algorithm> preferred_;
  TuningTable::Section tuned_;
  /// One for each of its schedules.
  std::vector<Algorithm> forests_;
  mutable std::mutex mutex_;
  mutable std::map<ChoiceKey, CachedChoice> choices_;
};

Planner::Planner(Team team, PlannerOptions options)
    : team_(std::move(team)), state_(std::make_shared<const State>(team_, std::move(options))) {}

Choice Planner::choose(const Call& call, std::string_view wanted) const {
  if (text::same_name(wanted, "auto")) return state_->automatic(call);
  if (text::same_name(wanted, "stock")) return state_->stock(call);
  return state_->by_name(call, wanted, "asked for by name");
}

bool Planner::goes_round_dead_parts() const { return state_->goes_round_dead_parts(); }

std::vector<Candidate> Planner::candidates(const Call& call, Estimates estimates) const {
  return state_->candidates(call, estimates);
}

}  // namespace plait
