#include "synthesis/table_search.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/fabric/call.hpp"
#include "core/forest/round.hpp"
#include "synthesis/list_scheduler.hpp"
#include "synthesis/packing.hpp"
#include "synthesis/table_time.hpp"

namespace plait::synthesis {
namespace {

constexpr int most_doublings = 9;
constexpr int most_chunking = 3;
// In so few ticks, ranks cannot drift far enough apart for more handshakes to pay.
constexpr int few_ticks = 4;

class TableSearch {
 public:
  TableSearch(const LinkGraph& graph, const Team& team, const Call& call)
      : graph_(graph),
        team_(team),
        op_(forest::tabled_op(call.op)),
        root_(has_root(op_) ? call.root : 0),
        has_inbox_(reduces(op_) && !forest::reduces_in_flight(team, call)) {
    const double blocks = std::min(forest::blocks_of(op_, team.size()), team.size());
    const auto all = static_cast<double>(data_of(call).total());
    // An inbox, or the blocks that an AlltoAll receives, take about as much scratch as the data.
    const double copies = has_inbox_ || op_ == Op::alltoall ? 2 : 1;
    rounds_ =
        std::max(1.0, std::ceil(copies * all / static_cast<double>(all_scratch(team).length)));
    block_ = static_cast<Bytes>(all / blocks / rounds_);
    // About half a second, and two or three tables for 1,024 ranks.
    transfers_left_ = 4e5 + 3.5 * team.size() * team.size();
  }

  // It tries each forest once, and then improves on those attempts, the most promising first.
  TimedTable best_of(const std::vector<Forest>& forests) && {
    // The few trees of one root must all move together to keep the links evenly busy.
    const int chunking = has_root(op_) && !takes_paths(op_) ? most_chunking : 0;
    const double kept_for_descent = transfers_left_ / 2;
    std::vector<std::pair<Seconds, Choice>> starts;
    for (const Forest& packed : forests | std::views::reverse) {
      const Choice start{&packed, likely_doublings(forests.back()), chunking};
      starts.emplace_back(time_of(start), start);
    }
    std::ranges::sort(starts);
    transfers_left_ = std::max(transfers_left_, kept_for_descent);
    for (const auto& [time, start] : starts) descend_from(start);
    return std::move(best_);
  }

 private:
  struct Choice {
    const Forest* packed = nullptr;
    /// Of the number of ticks.
    int doublings = 0;
    /// From 0, for one chunk, to `most_chunking`, for one in each tick.
    int chunking = 0;
    auto operator<=>(const Choice&) const = default;
  };

  Seconds busy_time(const Forest& packed) const {
    return packed.seconds_per_byte * static_cast<double>(block_);
  }

  Seconds time_of_transfer() const {
    return team_.cluster().product().device.costs(team_.engine()).task +
           team_.shape().all.link.latency;
  }

  // Filling the pipeline wastes a few ticks, and each tick has a fixed cost. This balances the two.
  int likely_doublings(const Forest& packed) const {
    constexpr double wasted_ticks = 3;
    constexpr double signals_per_tick = 6;
    const Seconds signal = team_.cluster().product().device.costs(team_.engine()).signal;
    const Seconds fixed = 2 * time_of_transfer() + signals_per_tick * signal;
    const double ticks = std::sqrt(wasted_ticks * busy_time(packed) / std::max(fixed, 1e-9));
    return static_cast<int>(std::clamp(std::log2(ticks), 0.0, double{most_doublings}));
  }

  // An AllReduce reduces up its trees, and then sends the sums down them.
  forest::TransferTable table_for(const Forest& packed, const Pacing& pacing) const {
    forest::TransferTable table{
        .op = op_,
        .ranks = team_.size(),
        .root = root_,
        .rests_after_reducing = has_inbox_ && pacing.ticks > 2,
        .is_steady = pacing.ticks <= few_ticks || !shares_wires(graph_, packed)};
    const int delay = table.rests_after_reducing ? 2 : 1;
    Pacing first = pacing;
    first.delay = delay;
    std::vector<forest::Transfer> outward = schedule_transfers(graph_, packed, first);
    table.transfers = reduces(op_) ? reversed(outward) : outward;
    if (op_ != Op::allreduce) return table;
    if (delay != pacing.delay) outward = schedule_transfers(graph_, packed, pacing);
    const int start = table.transfers.back().tick + delay;
    for (forest::Transfer& transfer : outward) transfer.tick += start;
    table.transfers.insert(table.transfers.end(), outward.begin(), outward.end());
    return table;
  }

  // Coordinate descent: it moves to the best neighbour of a choice, until none is better.
  void descend_from(Choice centre) {
    // Trees from one root are deep, so more ticks are the likeliest gain.
    for (Choice finer = centre; centre.chunking == most_chunking; centre = finer) {
      ++finer.doublings;
      if (time_of(finer) >= time_of(centre)) break;
    }
    while (true) {
      const auto [packed, doublings, chunking] = centre;
      std::vector<Choice> near{centre,
                               {packed, doublings - 1, chunking},
                               {packed, doublings + 1, chunking},
                               {packed, 0, 0}};
      for (int other = 0; other <= most_chunking; ++other)
        near.push_back({packed, doublings, other});
      const Choice best =
          std::ranges::min(near, {}, [&](const Choice& one) { return time_of(one); });
      if (best == centre) return;
      centre = best;
    }
  }

  /// It is `never` for a choice that is out of range, cannot win, or comes too late to be tried.
  Seconds time_of(const Choice& choice) {
    if (const auto known = times_.find(choice); known != times_.end()) return known->second;
    const Forest& packed = *choice.packed;
    const Seconds least = rounds_ * busy_time(packed) * (op_ == Op::allreduce ? 2 : 1);
    if (choice.doublings < 0 || choice.doublings > most_doublings || transfers_left_ < 0 ||
        least >= best_.time) {
      return never;
    }
    const int ticks = 1 << choice.doublings;
    const Pacing pacing{
        .ticks = ticks,
        .chunks = 1 << (choice.doublings * choice.chunking / most_chunking),
        .overrun = std::clamp(time_of_transfer() * ticks / busy_time(packed), 1e-3, 0.25)};
    forest::TransferTable table = table_for(packed, pacing);
    transfers_left_ -= static_cast<double>(table.transfers.size());
    const Seconds time = rounds_ * time_of_round(table, graph_, team_, block_, has_inbox_);
    if (time < best_.time) best_ = {std::move(table), time};
    return times_[choice] = time;
  }

  const LinkGraph& graph_;
  const Team& team_;
  Op op_;
  Rank root_;
  bool has_inbox_;
  double rounds_ = 1;
  Bytes block_ = 0;
  /// The search ends once its tables have had so many.
  double transfers_left_ = 0;
  TimedTable best_{.time = never};
  std::map<Choice, Seconds> times_;
};

}  // namespace

TimedTable fastest_table(const LinkGraph& graph, const Team& team, const Call& call,
                         const std::vector<Forest>& forests) {
  return TableSearch(graph, team, call).best_of(forests);
}

}  // namespace plait::synthesis
