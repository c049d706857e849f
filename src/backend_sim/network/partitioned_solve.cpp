#include "backend_sim/network/partitioned_solve.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <queue>
#include <utility>
#include <vector>

namespace plait::sim {
namespace {

/// No resource can force a flow below an even share of its remaining capacity. So a rate found for
/// one part is final if it is no higher than the least even share of the resources outside it.
class PartitionedSolver {
 public:
  PartitionedSolver(const SharingProblem& problem, std::span<double> rates)
      : problem_(problem),
        rates_(rates),
        resources_(problem.capacities.size()),
        members_(problem.uses.size()),
        states_(problem.flows.size(), State::open) {
    for (const auto [resource, weight] : problem.uses) {
      resources_[resource].weight += weight;
      ++resources_[resource].end;
    }
    std::uint32_t first = 0;
    for (int index = 0; index < std::ssize(resources_); ++index) {
      Resource& resource = resources_[index];
      resource.room = problem.capacities[index];
      resource.first = first;
      first += std::exchange(resource.end, first);
      enqueue(index);
    }
    for (std::uint32_t flow = 0; flow < problem.flows.size(); ++flow) {
      for (const Use& use : problem.uses_of(flow)) members_[resources_[use.resource].end++] = flow;
    }
  }

  void solve_all(std::size_t part) {
    while (least_share() < infinite) {
      part_resources_.clear();
      for (; part_resources_.size() < part && least_share() < infinite; by_share_.pop()) {
        part_resources_.push_back(by_share_.top().second);
      }
      make_part();
      part_rates_.resize(flows_.size());
      solve(part_, part_rates_);
      fix_rates_up_to(least_share() * (1 + tie));
    }
  }

 private:
  static constexpr double infinite = std::numeric_limits<double>::infinity();
  /// Shares that differ by less are equal but for rounding.
  static constexpr double tie = 1e-13;

  enum class State : std::uint8_t { open, in_part, fixed };

  struct Resource {
    /// The capacity that flows with a final rate leave, and the total weight of the other flows.
    double room = 0;
    double weight = 0;
    /// Its flows are this range of `members_`.
    std::uint32_t first = 0;
    std::uint32_t end = 0;
    std::int32_t index_in_part = -1;

    double share() const { return weight > 0 ? room / weight : infinite; }
  };
  using Entry = std::pair<double, int>;

  void enqueue(int index) {
    if (resources_[index].weight > 0) by_share_.emplace(resources_[index].share(), index);
  }

  // Shares only grow, so an entry is brought up to date when it reaches the top.
  double least_share() {
    while (!by_share_.empty()) {
      const auto [share, index] = by_share_.top();
      if (resources_[index].share() <= share) return share;
      by_share_.pop();
      enqueue(index);
    }
    return infinite;
  }

  void make_part() {
    part_.clear();
    flows_.clear();
    for (const int index : part_resources_) {
      Resource& resource = resources_[index];
      resource.index_in_part = static_cast<std::int32_t>(part_.capacities.size());
      part_.capacities.push_back(resource.room);
      for (std::uint32_t member = resource.first; member < resource.end; ++member) {
        const std::uint32_t flow = members_[member];
        if (states_[flow] != State::open) continue;
        states_[flow] = State::in_part;
        flows_.push_back(flow);
      }
    }
    for (const std::uint32_t flow : flows_) {
      for (const auto [index, weight] : problem_.uses_of(flow)) {
        const std::int32_t index_in_part = resources_[index].index_in_part;
        if (index_in_part >= 0) part_.uses.push_back({index_in_part, weight});
      }
      part_.flows.push_back({problem_.flows[flow].limit, part_.uses.size()});
    }
  }

  void fix_rates_up_to(double level) {
    // The slowest flow is always final. Saying so ensures progress in spite of rounding errors.
    level = std::max(level, std::ranges::min(part_rates_));
    for (std::size_t i = 0; i < flows_.size(); ++i) {
      const std::uint32_t flow = flows_[i];
      const double rate = part_rates_[i];
      states_[flow] = rate <= level ? State::fixed : State::open;
      if (rate > level) continue;
      rates_[flow] = rate;
      for (const auto [index, weight] : problem_.uses_of(flow)) {
        resources_[index].room -= weight * rate;
        resources_[index].weight -= weight;
      }
    }
    for (const int index : part_resources_) {
      resources_[index].index_in_part = -1;
      enqueue(index);
    }
  }

  const SharingProblem& problem_;
  std::span<double> rates_;
  std::vector<Resource> resources_;
  std::vector<std::uint32_t> members_;
  std::vector<State> states_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> by_share_;

  /// The present part, and which resources and flows of the whole problem it is made of.
  SharingProblem part_;
  std::vector<double> part_rates_;
  std::vector<int> part_resources_;
  std::vector<std::uint32_t> flows_;
};

}  // namespace

void solve_in_parts(const SharingProblem& problem, std::span<double> rates, std::size_t part) {
  // With only a few parts, dividing the problem costs more than it saves.
  if (problem.capacities.size() <= 4 * part) return solve(problem, rates);
  PartitionedSolver(problem, rates).solve_all(part);
}

}  // namespace plait::sim
