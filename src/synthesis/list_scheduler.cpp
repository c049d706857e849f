#include "synthesis/list_scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <queue>
#include <tuple>
#include <utility>

#include "core/base/arithmetic.hpp"
#include "synthesis/tick_quotas.hpp"

namespace plait::synthesis {
namespace {

using forest::block_end;
using forest::Transfer;

constexpr int no_hop = -1;
// An edge counts as due so much earlier for each tick of work that it has left.
constexpr double weight_of_work_left = 0.3;

/// One edge of one tree. Positions count within the tree's block.
struct Hop {
  int edge = 0;
  int block = 0;
  /// The tree's data; how much of it has reached the sender; and how much it has sent.
  int begin = 0;
  int end = 0;
  int held = begin;
  int sent = begin;
  /// The most hops that follow it.
  int height = 0;
  /// The latest tick in which it can start, if all that must follow it is to end by tick 0.
  float latest = 0;
  /// The first hop that its receiver sends, and the next that its own sender does.
  int first_child = no_hop;
  int next_sibling = no_hop;
};

/// A hop's place in a first guess at the order of all hops.
struct Turn {
  int depth = 0;
  /// From the tree's root to the sender, in ranks. So different senders start with different trees.
  int distance = 0;
  int hop = 0;
  auto operator<=>(const Turn&) const = default;
};

struct EdgeState {
  /// The hops that hold more than they have sent, by the tick in which that is due.
  using Entry = std::pair<double, int>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
  /// The positions that it could send now, and all that it has yet to send.
  double backlog = 0;
  double unsent = 0;
};

class ListScheduler {
 public:
  ListScheduler(const LinkGraph& graph, const Forest& packed, const Pacing& pacing)
      : graph_(graph), pacing_(pacing), edges_(graph.edges()), hop_into_(graph.ranks()) {
    for (const BytesPerSecond capacity : graph.capacities()) {
      budgets_.push_back(capacity * packed.seconds_per_byte * block_end / pacing.ticks);
    }
    const auto position_of = [](double part) {
      return static_cast<int>(std::lround(part * block_end));
    };
    double before = 0;
    for (int block = -1; const Tree& tree : packed.trees) {
      if (std::exchange(block, tree.block) != tree.block) before = 0;
      add_hops(tree, position_of(before), position_of(before + tree.weight));
      before += tree.weight;
    }
    find_latest_starts();
  }

  std::vector<Transfer> run() && {
    for (int tick = 0; ready_hops_ > 0 || !arrivals_.empty(); ++tick) {
      for (const auto& [hop, position] : arrivals_[tick]) arrive(hop, position);
      arrivals_.erase(tick);
      const std::size_t first = transfers_.size();
      for (const auto& [edge, quota] : quotas_for_tick(graph_, backlogs_by_urgency(), budgets_)) {
        send(edge, quota, tick);
      }
      join_transfers(first);
    }
    return std::move(transfers_);
  }

 private:
  void add_hops(const Tree& tree, int begin, int end) {
    const int first = static_cast<int>(hops_.size());
    const Rank root = graph_.edge(tree.edges.front()).from;
    for (const int edge : tree.edges) {
      hop_into_[graph_.edge(edge).to] = static_cast<int>(hops_.size());
      hops_.push_back({edge, tree.block, begin, end});
      const Rank sender = graph_.edge(edge).from;
      const int depth = sender == root ? 0 : order_[hop_into_[sender]].depth + 1;
      order_.push_back(
          {depth, wrap(sender - root, graph_.ranks()), hop_into_[graph_.edge(edge).to]});
      edges_[edge].unsent += end - begin;
    }
    for (int number = static_cast<int>(hops_.size()) - 1; number >= first; --number) {
      Hop& hop = hops_[number];
      const Rank sender = graph_.edge(hop.edge).from;
      if (sender == root) {
        arrivals_[0].emplace_back(number, end);
        continue;
      }
      Hop& parent = hops_[hop_into_[sender]];
      parent.height = std::max(parent.height, hop.height + 1);
      hop.next_sibling = std::exchange(parent.first_child, number);
    }
  }

  // It supposes that each resource carries its hops in the order of their depth. A hop that feeds a
  // busy or slow resource must then start early.
  void find_latest_starts() {
    std::ranges::sort(order_, std::greater<>());
    std::vector<double> clocks(budgets_.size());
    for (const Turn& turn : std::exchange(order_, {})) {
      Hop& hop = hops_[turn.hop];
      for (const auto& [resource, share] : graph_.uses(hop.edge)) {
        clocks[resource] -= share * static_cast<double>(hop.end - hop.begin) / budgets_[resource];
        hop.latest = std::min(hop.latest, static_cast<float>(clocks[resource]));
      }
      for (int child = hop.first_child; child != no_hop; child = hops_[child].next_sibling) {
        hop.latest = std::min(hop.latest, hops_[child].latest);
      }
    }
  }

  void arrive(int number, int position) {
    Hop& hop = hops_[number];
    if (position <= hop.held) return;
    edges_[hop.edge].backlog += position - hop.held;
    if (std::exchange(hop.held, position) == hop.sent) enqueue(number);
  }

  int chunk_of(const Hop& hop) const {
    return static_cast<int>(std::int64_t{hop.sent - hop.begin} * pacing_.chunks /
                            (hop.end - hop.begin));
  }

  int end_of_chunk(const Hop& hop) const {
    const std::int64_t scaled = std::int64_t{chunk_of(hop) + 1} * (hop.end - hop.begin);
    return hop.begin + static_cast<int>((scaled + pacing_.chunks - 1) / pacing_.chunks);
  }

  void enqueue(int number) {
    const Hop& hop = hops_[number];
    const float start = static_cast<float>(chunk_of(hop) * pacing_.ticks) + hop.latest;
    const float due = start / static_cast<float>(pacing_.chunks) - static_cast<float>(hop.height);
    edges_[hop.edge].ready.emplace(due, number);
    ++ready_hops_;
  }

  std::vector<EdgeAmount> backlogs_by_urgency() const {
    std::vector<std::pair<double, int>> due;
    for (int edge = 0; edge < graph_.edges(); ++edge) {
      const EdgeState& state = edges_[edge];
      if (state.ready.empty()) continue;
      const double ticks_left = state.unsent / budgets_[graph_.uses(edge).front().resource];
      due.emplace_back(state.ready.top().first - weight_of_work_left * ticks_left, edge);
    }
    std::ranges::sort(due);
    std::vector<EdgeAmount> backlogs;
    backlogs.reserve(due.size());
    for (const auto& [tick, edge] : due) backlogs.push_back({edge, edges_[edge].backlog});
    return backlogs;
  }

  void send(int edge, double quota, int tick) {
    const Edge& ends = graph_.edge(edge);
    const double spare = pacing_.overrun * quota;
    quota = std::ceil(quota);
    for (EdgeState& state = edges_[edge]; !state.ready.empty();) {
      const int number = state.ready.top().second;
      Hop& hop = hops_[number];
      int amount = std::min(end_of_chunk(hop), hop.held) - hop.sent;
      if (amount > quota + spare) amount = quota > spare ? static_cast<int>(quota) : 0;
      if (amount == 0) return;
      transfers_.push_back({tick, ends.from, ends.to, hop.block, hop.sent, hop.sent + amount});
      hop.sent += amount;
      quota -= amount;
      state.backlog -= amount;
      state.unsent -= amount;
      state.ready.pop();
      --ready_hops_;
      if (hop.sent < hop.held) enqueue(number);
      for (int child = hop.first_child; child != no_hop; child = hops_[child].next_sibling) {
        arrivals_[tick + pacing_.delay].emplace_back(child, hop.sent);
      }
    }
  }

  // Chunks, and trees of one block, often follow each other on an edge.
  void join_transfers(std::size_t first) {
    const auto stream_of = [](const Transfer& one) {
      return std::tuple(one.from, one.to, one.block);
    };
    const std::span<Transfer> tick = std::span(transfers_).subspan(first);
    std::ranges::sort(tick, {},
                      [&](const Transfer& one) { return std::pair(stream_of(one), one.begin); });
    std::size_t kept = 0;
    for (const Transfer& next : tick) {
      if (kept > 0 && stream_of(tick[kept - 1]) == stream_of(next) &&
          tick[kept - 1].end == next.begin) {
        tick[kept - 1].end = next.end;
      } else {
        tick[kept++] = next;
      }
    }
    transfers_.resize(first + kept);
  }

  const LinkGraph& graph_;
  Pacing pacing_;
  std::vector<Hop> hops_;
  std::vector<Turn> order_;
  std::vector<EdgeState> edges_;
  std::size_t ready_hops_ = 0;
  /// By rank, for the tree whose hops are being added.
  std::vector<int> hop_into_;
  /// By tick: each hop that can then send more, and up to which position.
  std::map<int, std::vector<std::pair<int, int>>> arrivals_;
  /// What each resource can carry in a tick, in positions.
  std::vector<double> budgets_;
  std::vector<Transfer> transfers_;
};

}  // namespace

std::vector<Transfer> schedule_transfers(const LinkGraph& graph, const Forest& packed,
                                         const Pacing& pacing) {
  return ListScheduler(graph, packed, pacing).run();
}

std::vector<Transfer> reversed(std::vector<Transfer> transfers) {
  std::ranges::reverse(transfers);
  const int last = transfers.front().tick;
  for (Transfer& transfer : transfers) {
    transfer.tick = last - transfer.tick;
    std::swap(transfer.from, transfer.to);
    transfer.reduces = true;
  }
  return transfers;
}

}  // namespace plait::synthesis
