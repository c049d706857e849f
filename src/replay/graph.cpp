#include "replay/graph.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace plait::replay {
namespace {

class GraphBuilder {
 public:
  explicit GraphBuilder(std::span<const Fault> faults) {
    for (const Fault& fault : faults) {
      if (fault.late_by > 0) late_.insert(fault.rank);
    }
  }

  void add(const Action& action) {
    const auto first = static_cast<ActivityId>(activities_.size());
    // Ranks that wait for the same things compute in step, and one activity serves them all.
    std::map<std::vector<ActivityId>, std::vector<Rank>> in_step;
    for (const std::vector<Rank>& group : action.groups->members) {
      if (action.collective) {
        activities_.push_back({&action, group, awaited(action, group)});
        continue;
      }
      for (const Rank& rank : group) {
        std::vector<ActivityId> after = awaited(action, {&rank, 1});
        if (late_.contains(rank)) {
          activities_.push_back({&action, {rank}, std::move(after)});
        } else {
          in_step[std::move(after)].push_back(rank);
        }
      }
    }
    for (auto& [after, ranks] : in_step) activities_.push_back({&action, std::move(ranks), after});

    note(first, streams_[action.stream]);
    for (const std::string& name : action.names) note(first, names_[name] = {});
  }

  std::vector<Activity> finish() && { return std::move(activities_); }

 private:
  using Latest = std::map<Rank, ActivityId>;

  std::vector<ActivityId> awaited(const Action& action, std::span<const Rank> ranks) {
    std::vector<ActivityId> after;
    const auto wait_on_own_ranks = [&](const Latest& latest) {
      const std::size_t before = after.size();
      for (const Rank rank : ranks) {
        if (const auto found = latest.find(rank); found != latest.end()) {
          after.push_back(found->second);
        }
      }
      return after.size() > before;
    };
    wait_on_own_ranks(streams_[action.stream]);
    for (const std::string& name : action.after) {
      if (wait_on_own_ranks(names_.at(name))) continue;
      for (const auto& [rank, activity] : names_.at(name)) after.push_back(activity);
    }
    std::ranges::sort(after);
    after.erase(std::unique(after.begin(), after.end()), after.end());
    return after;
  }

  void note(ActivityId first, Latest& latest) const {
    for (ActivityId id = first; id < activities_.size(); ++id) {
      for (const Rank rank : activities_[id].ranks) latest[rank] = id;
    }
  }

  std::set<Rank> late_;
  std::vector<Activity> activities_;
  std::map<std::string, Latest> streams_;
  std::map<std::string, Latest> names_;
};

}  // namespace

std::vector<Activity> activities_of(const Step& step, std::span<const Fault> faults) {
  GraphBuilder builder(faults);
  for (const auto& action : step.actions) builder.add(*action);
  return std::move(builder).finish();
}

}  // namespace plait::replay
