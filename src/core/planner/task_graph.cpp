#include "core/planner/task_graph.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/algorithms/realign.hpp"

namespace plait {
namespace {

// Ranks are recorded in strides of this prime. It exceeds any team's size, so the strides visit
// every rank once. The first few are spread over the team, and show early whether all would take
// too long.
constexpr Effort scattering_prime = 1'000'003;

// What recording a rank costs apart from its tasks. It grows with the team, because many algorithms
// compute every rank's share before they issue a task.
Effort effort_of_a_rank(const Team& team) { return 8 + team.size() / 16; }

// Adds the tasks of one rank after another to a graph.
class TaskGraphBuilder final : public Fabric {
  using Id = TaskGraph::Id;
  static constexpr Id none = TaskGraph::none;

 public:
  TaskGraphBuilder(const Team& team, Engine engine)
      : team_(team),
        engine_(engine),
        device_(team.cluster().product().device),
        costs_(device_.costs(engine)) {}

  Rank rank() const override { return rank_; }
  int size() const override { return team_.size(); }
  Link link(Rank peer) const override { return team_.link(rank_, peer); }
  const Limits& limits() const override { return team_.limits(); }

  GraphAttempt build(const Algorithm& algorithm, const Calls& calls, Effort allowed) && {
    graph_.rates_on_user_memory = rates_on_user_memory(team_, engine_, calls(0));
    const Effort ranks = size();
    // Recording stops once it has used more than the part of the budget that belongs to the ranks
    // done so far. It may borrow the part of this many more, because a root has more tasks than
    // most.
    const Effort leeway = 1 + ranks / 8;
    for (Effort done = 1; done <= ranks; ++done) {
      rank_ = static_cast<Rank>(done * scattering_prime % ranks);
      issued_ = costs_.launch;
      lanes_.fill(none);
      peers_.clear();
      spent_ += effort_of_a_rank(team_);
      most_ = allowed * std::min(ranks, done + leeway) / ranks;
      try {
        algorithm.run(*this, team_, calls(rank_));
      } catch (const OverBudget&) {
        return {std::nullopt, spent_};
      }
      graph_.all_issued = std::max(graph_.all_issued, issued_);
    }
    return {std::move(graph_), spent_};
  }

 private:
  struct OverBudget : std::exception {};

  // The paths between the current rank and a peer (or its own memory), and their channel's queue.
  struct PeerPaths {
    Id out = none;
    Id in = none;
    Id channel = none;
  };

  void enqueue(const Task& task) override {
    const bool local = task.peer == no_peer;
    TaskGraph::TaskNode node{
        issued_, task.to.length, none, none, none, task.verb, !local && task.touches_user_memory()};
    issued_ += costs_.issue;
    if (++spent_ > most_) throw OverBudget();
    if (task.verb != Verb::wait && (!local || moves_data(task.verb))) {
      const PeerPaths& with = paths_to(local ? rank_ : task.peer);
      node.path = reads_remote(task.verb) ? with.in : with.out;
      if (!reads_remote(task.verb)) node.channel = with.channel;
    }
    if (!moves_data(task.verb)) node.flag = flag_of(task);
    Id& lane = lanes_[static_cast<int>(task.lane)];
    if (lane == none) lane = add_queue();
    graph_.queues[lane].push_back(node);
  }

  Id flag_of(const Task& task) {
    const bool local = task.peer == no_peer;
    const bool own = local || task.verb == Verb::wait;
    // A flag is named by the rank that waits for it, its source and the signal's number. The source
    // is a peer or, for a signal between lanes, the target lane. Lanes are numbered after the
    // ranks.
    const std::uint64_t source =
        local ? size() + static_cast<int>(task.target) : (own ? task.peer : rank_);
    const std::uint64_t owner = own ? rank_ : task.peer;
    const std::uint64_t key = (owner << 24U | source) << 8U | static_cast<unsigned>(task.signal);
    const auto [entry, is_new] = flags_.try_emplace(key, graph_.flags);
    graph_.flags += is_new ? 1 : 0;
    return entry->second;
  }

  const PeerPaths& paths_to(Rank peer) {
    const auto [entry, is_new] = peers_.try_emplace(peer);
    if (!is_new) return entry->second;
    const Id out = add_path(rank_, peer);
    if (peer == rank_) return entry->second = {out};
    const Link way = link(peer);
    return entry->second = {out, way.reads ? add_path(peer, rank_) : none,
                            way.posted ? add_queue() : none};
  }

  Id add_path(Rank from, Rank to) {
    const Cluster& cluster = team_.cluster();
    const Link way = from == to ? Link{.bandwidth = unlimited_rate} : team_.link(from, to);
    const auto kind = from == to ? std::nullopt : std::optional(way.kind);
    TaskGraph::Path path{.latency = way.latency, .first_use = graph_.uses.size()};
    route_.clear();
    const int paths = from == to ? 1
                                 : cluster.route(team_.members()[from], team_.members()[to], route_,
                                                 team_.detour());
    for (const bool reducing : {false, true}) {
      path.rate[reducing ? 1 : 0] =
          paths *
          std::min(way.bandwidth, device_.task_rate(engine_, team_.cores(), kind, reducing));
    }
    const auto use = [&](int number, BytesPerSecond bandwidth, std::array<int, 2> passes) {
      if (bandwidth == unlimited_rate) return;
      const auto [entry, is_new] = wires_.try_emplace(number, static_cast<Id>(wires_.size()));
      if (is_new) graph_.bandwidths.push_back(bandwidth);
      graph_.uses.push_back({entry->second, passes});
      ++path.used;
    };
    // A wire that carries half of the bytes takes as long as one of twice the rate would for all.
    for (const WireId wire : route_) use(wire, paths * cluster.bandwidth(wire), {1, 1});
    // Memories are numbered after the wires. A reduction reads its destination as well.
    if (from != to) use(cluster.wires() + from, device_.hbm, {1, 1});
    use(cluster.wires() + to, device_.hbm, from == to ? std::array{2, 3} : std::array{1, 2});
    graph_.paths.push_back(path);
    return static_cast<Id>(graph_.paths.size() - 1);
  }

  Id add_queue() {
    graph_.queues.emplace_back();
    return static_cast<Id>(graph_.queues.size() - 1);
  }

  const Team& team_;
  Engine engine_;
  const DeviceModel& device_;
  const EngineCosts& costs_;
  TaskGraph graph_;
  std::unordered_map<std::uint64_t, Id> flags_;
  std::unordered_map<int, Id> wires_;
  Route route_;
  Effort spent_ = 0;
  Effort most_ = 0;

  Rank rank_ = 0;
  Seconds issued_ = 0;
  std::array<Id, 256> lanes_{};
  std::unordered_map<Rank, PeerPaths> peers_;
};

}  // namespace

bool is_affordable(const Team& team, Effort allowed) {
  return team.size() * effort_of_a_rank(team) < allowed;
}

GraphAttempt task_graph_of(const Algorithm& algorithm, const Team& team, const Calls& calls,
                           Engine engine, Effort allowed) {
  return TaskGraphBuilder(team, engine).build(algorithm, calls, allowed);
}

}  // namespace plait
