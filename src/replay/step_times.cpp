#include "replay/step_times.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

#include "replay/late_ranks.hpp"

namespace plait::replay {
namespace {

constexpr std::size_t most_ranks_in_timeline = 8;

class Summary {
 public:
  Summary(const Workload& workload, const Cluster& cluster, std::span<const Span> spans,
          const std::function<const CallFacts&(NodeId)>& facts_of)
      : nodes_(workload.nodes()), cluster_(cluster), spans_(spans), facts_of_(facts_of) {
    for (const Span& span : spans) step_ = std::max(step_, span.end);
  }

  StepTimes times() const {
    const Seconds exposed = std::max(0.0, step_ - longest_path([](NodeId) { return 0.0; }));
    const std::vector<Rank> ranks = working_ranks();
    return {.step = step_,
            .compute = longest_compute(),
            .exposed = exposed,
            .traffic = traffic(),
            .confidence = confidence(),
            .exposed_by = divided(exposed),
            .timeline = timeline(ranks),
            .ranks = static_cast<int>(ranks.size())};
  }

 private:
  bool is_call(NodeId id) const { return nodes_[id].operation->collective != nullptr; }
  Parallelism kind_of(NodeId id) const { return nodes_[id].operation->parallelism; }

  /// The time of the step if each collective's were multiplied by its factor. Each keeps the
  /// contention that it met in the simulation.
  template <class Factor>
  Seconds longest_path(const Factor& factor_of) const {
    std::vector<Seconds> ends(nodes_.size());
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      const Node& node = nodes_[id];
      const Seconds earliest = earliest_start(node, cluster_);
      Seconds start = earliest;
      for (const NodeId before : node.after) start = std::max(start, ends[before]);
      const Seconds took = std::max(0.0, spans_[id].end - std::max(spans_[id].start, earliest));
      ends[id] = start + (is_call(id) ? took * factor_of(id) : compute_time(node, cluster_));
    }
    return ends.empty() ? 0 : std::ranges::max(ends);
  }

  Seconds longest_compute() const {
    std::vector<NodeId> ids;
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      const Operation& operation = *nodes_[id].operation;
      if (!is_call(id) && !operation.idle && operation.compute > 0) ids.push_back(id);
    }
    std::ranges::sort(ids, {}, [&](NodeId id) { return spans_[id].start; });
    std::vector<Seconds> busy(cluster_.ranks());
    std::vector<Seconds> busy_until(cluster_.ranks());
    for (const NodeId id : ids) {
      const Seconds compute = compute_time(nodes_[id], cluster_);
      for (const Rank rank : nodes_[id].ranks) {
        busy[rank] += compute - std::clamp(busy_until[rank] - spans_[id].start, 0.0, compute);
        busy_until[rank] = std::max(busy_until[rank], spans_[id].end);
      }
    }
    return std::ranges::max(busy);
  }

  std::vector<Traffic> traffic() const {
    std::map<std::tuple<std::string_view, Op, Library>, Traffic> sums;
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (!is_call(id)) continue;
      const Operation& operation = *nodes_[id].operation;
      const Op op = operation.collective->op;
      const Library library = facts_of_(id).library;
      const auto [entry, is_new] = sums.try_emplace({operation.group, op, library});
      Traffic& sum = entry->second;
      if (is_new) sum = {.group = operation.group, .op = op, .library = library};
      const auto groups = static_cast<double>(operation.groups);
      sum.calls += (operation.folded ? operation.folded->calls : 1) / groups;
      sum.time += (spans_[id].end - spans_[id].start) / groups;
    }
    std::vector<Traffic> list;
    list.reserve(sums.size());
    for (auto& [kind, sum] : sums) list.push_back(std::move(sum));
    return list;
  }

  /// Only the collectives vary here. A source that is unsure of its compute widens the range later.
  Confidence confidence() const {
    Confidence confidence;
    for (NodeId id = 0; id < nodes_.size() && confidence.extrapolates.empty(); ++id) {
      if (is_call(id)) confidence.extrapolates = facts_of_(id).range.extrapolates;
    }
    confidence.low =
        std::min(step_, longest_path([&](NodeId id) { return facts_of_(id).range.low; }));
    confidence.high =
        std::max(step_, longest_path([&](NodeId id) { return facts_of_(id).range.high; }));
    return confidence;
  }

  TimeByParallelism divided(Seconds exposed) const {
    TimeByParallelism spent{};
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (is_call(id))
        spent.at(static_cast<std::size_t>(kind_of(id))) += spans_[id].end - spans_[id].start;
    }
    TimeByParallelism gains{};
    for (const Parallelism kind : all_parallelisms) {
      const auto index = static_cast<std::size_t>(kind);
      if (spent.at(index) == 0) continue;
      const Seconds gain =
          step_ - longest_path([&](NodeId id) { return kind_of(id) == kind ? 0.0 : 1.0; });
      gains.at(index) = gain > 1e-9 * step_ ? gain : 0;
    }
    const auto sum = [](const TimeByParallelism& times) {
      return std::accumulate(times.begin(), times.end(), 0.0);
    };
    // Where two kinds hold the step up equally long, freeing either alone gains nothing.
    TimeByParallelism shares = sum(gains) > 0 ? gains : spent;
    if (const Seconds whole = sum(shares); whole > 0) {
      for (Seconds& share : shares) share *= exposed / whole;
    }
    return shares;
  }

  std::vector<Rank> working_ranks() const {
    std::vector<bool> works(cluster_.ranks());
    for (const Node& node : nodes_) {
      for (const Rank rank : node.ranks) works[rank] = true;
    }
    std::vector<Rank> ranks;
    for (Rank rank = 0; rank < cluster_.ranks(); ++rank) {
      if (works[rank]) ranks.push_back(rank);
    }
    return ranks;
  }

  std::vector<Activity> timeline(std::span<const Rank> ranks) const {
    if (step_ == 0) return {};
    std::vector<Activity> shown(std::min(ranks.size(), most_ranks_in_timeline));
    std::vector<Activity*> activity_of(cluster_.ranks());
    for (std::size_t index = 0; index < shown.size(); ++index) {
      shown[index].rank = ranks[index * ranks.size() / shown.size()];
      activity_of[shown[index].rank] = &shown[index];
    }
    const auto instant_after = [this](Seconds time) {
      return std::lround(std::max(0.0, time) / step_ * Activity::instants);
    };
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      const auto first = instant_after(spans_[id].start);
      const auto end = instant_after(spans_[id].end);
      if (first >= end || nodes_[id].operation->idle) continue;
      for (const Rank rank : nodes_[id].ranks) {
        if (activity_of[rank] == nullptr) continue;
        std::string& track = is_call(id) ? activity_of[rank]->traffic : activity_of[rank]->compute;
        std::fill(track.begin() + first, track.begin() + end,
                  is_call(id) ? Activity::symbol_of(kind_of(id)) : Activity::computing);
      }
    }
    return shown;
  }

  const std::vector<Node>& nodes_;
  const Cluster& cluster_;
  std::span<const Span> spans_;
  const std::function<const CallFacts&(NodeId)>& facts_of_;
  Seconds step_ = 0;
};

}  // namespace

StepTimes summarise(const Workload& workload, const Cluster& cluster, std::span<const Span> spans,
                    const std::function<const CallFacts&(NodeId)>& facts_of) {
  return Summary(workload, cluster, spans, facts_of).times();
}

}  // namespace plait::replay
