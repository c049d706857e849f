#include "synthesis/table_time.hpp"

#include <algorithm>
#include <utility>

#include "core/base/arithmetic.hpp"
#include "core/forest/tick_sequence.hpp"

namespace plait::synthesis {
namespace {

using forest::Transfer;

// A lane is started and joined, and a meeting has a signal and a wait.
constexpr int tasks_per_lane = 4;
constexpr int tasks_per_meeting = 2;

class RoundTimer {
 public:
  RoundTimer(const LinkGraph& graph, const Team& team, Bytes block, bool has_inbox)
      : graph_(graph),
        team_(team),
        device_(team.cluster().product().device),
        costs_(device_.costs(team.engine())),
        bytes_per_position_(static_cast<double>(block) / forest::block_end),
        has_inbox_(has_inbox),
        issued_(graph.ranks()),
        last_met_(graph.edges(), -2),
        sharers_(graph.capacities().size()) {}

  Seconds time(const forest::TransferTable& table) {
    Seconds total = 0;
    Seconds local = 0;
    for (auto first = table.transfers.begin(); first != table.transfers.end();) {
      const auto end =
          std::ranges::upper_bound(first, table.transfers.end(), first->tick, {}, &Transfer::tick);
      const TickTime tick = time_of({first, end}, table.is_steady);
      const Seconds serial = table.rests_after_reducing ? 0 : tick.reductions;
      // A tick can start before all of its tasks have been issued.
      total = std::max(total, std::ranges::max(issued_) / 2) + std::max(tick.transfers, local) +
              tick.signals + serial;
      local = tick.copies + tick.reductions - serial;
      first = end;
    }
    return std::max(total, std::ranges::max(issued_)) + local;
  }

 private:
  struct TickTime {
    Seconds transfers = 0;
    Seconds signals = 0;
    /// What its receivers must do afterwards.
    Seconds copies = 0;
    Seconds reductions = 0;
  };
  /// All that one edge carries in a tick.
  struct Flow {
    int edge = 0;
    double bytes = 0;
    Seconds overhead = 0;
  };
  struct RankWork {
    int blocking_peers = 0;
    int posted_peers = 0;
    Seconds copies = 0;
    Seconds reductions = 0;
  };

  TickTime time_of(std::span<const Transfer> transfers, bool is_steady) {
    std::vector<Flow> flows;
    work_.assign(graph_.ranks(), {});
    TickTime tick;
    for (const Transfer& transfer : transfers) {
      const int edge = graph_.edge_between(transfer.from, transfer.to);
      const Link& link = graph_.edge(edge).link;
      const double bytes = (transfer.end - transfer.begin) * bytes_per_position_;
      if (flows.empty() || flows.back().edge != edge) {
        flows.push_back({edge, 0, handshakes_of(edge, transfer.tick, is_steady)});
      }
      flows.back().bytes += bytes;
      if (!link.posted) flows.back().overhead += costs_.task + link.latency;
      meet(edge, transfer.tick);
      meet(graph_.edge(edge).reverse, transfer.tick);
      issued_[transfer.from] += costs_.issue;
      issued_[transfer.to] += costs_.issue;
      if (!transfer.reduces) work_[transfer.to].copies += costs_.task + bytes / device_.copy;
      if (transfer.reduces && has_inbox_) {
        work_[transfer.to].reductions += costs_.task + bytes / device_.reduce;
      }
    }
    tick.transfers = time_of_flows(std::move(flows));
    for (Rank rank = 0; rank < graph_.ranks(); ++rank) {
      const RankWork& work = work_[rank];
      const int lanes = forest::lanes_for(work.blocking_peers, work.posted_peers, team_.limits());
      issued_[rank] += tasks_per_lane * lanes * costs_.issue;
      tick.signals = std::max(tick.signals, (ceil_log2(lanes + 1) + 2) * costs_.signal);
      tick.copies = std::max(tick.copies, work.copies);
      tick.reductions = std::max(tick.reductions, work.reductions);
    }
    return tick;
  }

  /// What an edge waits for in a tick, apart from its bytes and its blocking tasks.
  Seconds handshakes_of(int edge, int tick, bool is_steady) const {
    const Link& link = graph_.edge(edge).link;
    const Seconds signal = link.latency + costs_.signal;
    const Seconds grant = last_met_[edge] < tick - 1 ? signal : 0;
    if (!link.posted) return grant;
    return link.latency + (is_steady ? grant : 2 * signal);
  }

  // Flows that share a resource get equal rates. So when one has moved some bytes, those with fewer
  // are taken to have ended, and the others to share each of its resources with it.
  Seconds time_of_flows(std::vector<Flow> flows) {
    std::ranges::sort(flows, {}, &Flow::bytes);
    for (const Flow& flow : flows) {
      for (const Use& use : graph_.uses(flow.edge)) sharers_[use.resource].push_back(flow.bytes);
    }
    Seconds longest = 0;
    for (const Flow& flow : flows) longest = std::max(longest, time_among_sharers(flow));
    for (const Flow& flow : flows) {
      for (const Use& use : graph_.uses(flow.edge)) sharers_[use.resource].clear();
    }
    return longest;
  }

  Seconds time_among_sharers(const Flow& flow) const {
    // An uplink may have thousands of flows, so their ends are taken in a few steps.
    constexpr double most_steps = 16;
    Seconds time = flow.overhead;
    for (double moved = 0; moved < flow.bytes;) {
      double per_byte = 0;
      double until = flow.bytes;
      for (const auto& [resource, share] : graph_.uses(flow.edge)) {
        const std::vector<double>& sizes = sharers_[resource];
        const auto running = std::ranges::upper_bound(sizes, moved);
        per_byte = std::max(per_byte, share * static_cast<double>(sizes.end() - running) /
                                          graph_.capacities()[resource]);
        until = std::min(until, *running);
      }
      until = std::min(flow.bytes, std::max(until, moved + flow.bytes / most_steps));
      time += (until - moved) * per_byte;
      moved = until;
    }
    return time;
  }

  void meet(int edge, int tick) {
    if (std::exchange(last_met_[edge], tick) == tick) return;
    const Edge& ends = graph_.edge(edge);
    ++(ends.link.posted ? work_[ends.from].posted_peers : work_[ends.from].blocking_peers);
    issued_[ends.from] += tasks_per_meeting * costs_.issue;
  }

  const LinkGraph& graph_;
  const Team& team_;
  const DeviceModel& device_;
  const EngineCosts& costs_;
  double bytes_per_position_;
  bool has_inbox_;
  /// By rank, the time to issue all its tasks so far.
  std::vector<Seconds> issued_;
  /// By edge, the last tick in which its ends have met.
  std::vector<int> last_met_;
  /// By resource, the bytes of each flow of the present tick, in rising order.
  std::vector<std::vector<double>> sharers_;
  /// By rank, for the present tick.
  std::vector<RankWork> work_;
};

}  // namespace

Seconds time_of_round(const forest::TransferTable& table, const LinkGraph& graph, const Team& team,
                      Bytes block, bool has_inbox) {
  return RoundTimer(graph, team, block, has_inbox).time(table);
}

}  // namespace plait::synthesis
