#include "synthesis/tick_quotas.hpp"

#include <algorithm>
#include <limits>

#include "synthesis/matching.hpp"

namespace plait::synthesis {
namespace {

// An edge is matched if it has data for this part of a tick.
constexpr double nearly_full = 0.9;
// A further edge is chosen only if its wires have this part of a tick to spare.
constexpr double least_spare = 0.1;
constexpr int choosing_rounds = 2;

class TickQuotas {
 public:
  TickQuotas(const LinkGraph& graph, std::span<const EdgeAmount> backlogs,
             const std::vector<double>& budgets)
      : graph_(graph), budgets_(budgets), left_(budgets) {
    for (const EdgeAmount& backlog : backlogs) {
      if (graph.is_switched(backlog.edge)) {
        candidates_.push_back(backlog);
      } else {
        direct_.push_back({backlog.edge, std::min(backlog.amount, room_on(backlog.edge))});
      }
    }
  }

  std::vector<EdgeAmount> find() && {
    choose_narrowed();
    choose_matching();
    for (int round = 0; round < choosing_rounds; ++round) {
      const std::size_t before = round == 0 ? 0 : chosen_.size();
      if (round > 0) choose_narrowed();
      choose_if([&](const EdgeAmount& one) { return has_room(one.edge); });
      if (chosen_.size() > before) share_fairly();
    }
    direct_.insert(direct_.end(), quotas_.begin(), quotas_.end());
    return std::move(direct_);
  }

 private:
  double least_of(const std::vector<double>& amounts, int edge) const {
    double least = std::numeric_limits<double>::infinity();
    for (const auto& [resource, share] : graph_.uses(edge))
      least = std::min(least, amounts[resource] / share);
    return least;
  }
  double room_on(int edge) const { return least_of(left_, edge); }
  double budget_of(int edge) const { return least_of(budgets_, edge); }
  bool has_room(int edge) const { return room_on(edge) > least_spare * budget_of(edge); }

  void spend(int edge, double amount) {
    for (const auto& [resource, share] : graph_.uses(edge)) left_[resource] -= share * amount;
  }

  void choose_if(const auto& is_wanted) {
    std::erase_if(candidates_, [&](const EdgeAmount& candidate) {
      if (!is_wanted(candidate)) return false;
      chosen_.push_back(candidate);
      spend(candidate.edge, std::min(candidate.amount, budget_of(candidate.edge)));
      return true;
    });
  }

  // A slow wire cannot make up for lost time, so it gets flows even if their other ends are busy.
  void choose_narrowed() {
    choose_if([&](const EdgeAmount& candidate) {
      const std::span<const Use> uses = graph_.uses(candidate.edge);
      const Use narrowest = std::ranges::min(
          uses, {}, [&](const Use& use) { return budgets_[use.resource] / use.share; });
      return narrowest.resource != uses.front().resource &&
             left_[narrowest.resource] > least_spare * budgets_[narrowest.resource];
    });
  }

  void choose_matching() {
    std::vector<int> full;
    for (const auto& [edge, amount] : candidates_) {
      if (amount >= nearly_full * budget_of(edge) && has_room(edge)) full.push_back(edge);
    }
    std::vector<int> matched = maximum_matching(graph_, full);
    std::ranges::sort(matched);
    // Matched edges may still share an uplink.
    choose_if([&](const EdgeAmount& one) {
      return std::ranges::binary_search(matched, one.edge) && has_room(one.edge);
    });
  }

  // Max-min fairness. In each step, the flows of every resource that is the bottleneck of them all
  // are fixed, as are those that have no more data.
  void share_fairly() {
    left_ = budgets_;
    quotas_.clear();
    std::vector<double> sharers(budgets_.size());
    std::vector<double> lowest(budgets_.size());
    for (std::vector<EdgeAmount> rising = chosen_; !rising.empty();) {
      const auto for_each_use = [&](const auto& visit) {
        for (std::size_t flow = 0; flow < rising.size(); ++flow) {
          for (const Use& use : graph_.uses(rising[flow].edge)) visit(flow, use);
        }
      };
      for_each_use([&](std::size_t, const Use& use) {
        sharers[use.resource] = 0;
        lowest[use.resource] = std::numeric_limits<double>::infinity();
      });
      for_each_use([&](std::size_t, const Use& use) { sharers[use.resource] += use.share; });
      const auto fair_share = [&](const Use& use) {
        return left_[use.resource] / sharers[use.resource];
      };
      std::vector<double> levels;
      levels.reserve(rising.size());
      for (const EdgeAmount& flow : rising) levels.push_back(flow.amount);
      for_each_use([&](std::size_t flow, const Use& use) {
        levels[flow] = std::min(levels[flow], fair_share(use));
      });
      for_each_use([&](std::size_t flow, const Use& use) {
        lowest[use.resource] = std::min(lowest[use.resource], levels[flow]);
      });
      std::vector<bool> is_fixed(rising.size());
      for_each_use([&](std::size_t flow, const Use& use) {
        if (levels[flow] == rising[flow].amount || lowest[use.resource] == fair_share(use))
          is_fixed[flow] = true;
      });
      std::vector<EdgeAmount> still_rising;
      for (std::size_t flow = 0; flow < rising.size(); ++flow) {
        if (!is_fixed[flow]) {
          still_rising.push_back(rising[flow]);
          continue;
        }
        quotas_.push_back({rising[flow].edge, levels[flow]});
        spend(rising[flow].edge, levels[flow]);
      }
      rising = std::move(still_rising);
    }
  }

  const LinkGraph& graph_;
  const std::vector<double>& budgets_;
  std::vector<double> left_;
  /// The backlogs of the edges through switches, before and after they are chosen.
  std::vector<EdgeAmount> candidates_;
  std::vector<EdgeAmount> chosen_;
  /// The quotas of the chosen edges, and of those that have a wire to themselves.
  std::vector<EdgeAmount> quotas_;
  std::vector<EdgeAmount> direct_;
};

}  // namespace

std::vector<EdgeAmount> quotas_for_tick(const LinkGraph& graph,
                                        std::span<const EdgeAmount> backlogs,
                                        const std::vector<double>& budgets) {
  return TickQuotas(graph, backlogs, budgets).find();
}

}  // namespace plait::synthesis
