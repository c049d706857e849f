// The ranks of a job's groups, and the actions in which they make their calls.
#pragma once

#include <map>
#include <memory>

#include "replay/model/cost/work.hpp"
#include "replay/step.hpp"

namespace plait::replay::model {

/// Every action is folded, and is timed while the groups of all stages make the same call. In a
/// full pipeline all stages are at work, and they share the network's uplinks.
class Communicators {
 public:
  explicit Communicators(const Layout& layout) : layout_(layout) {}

  Action compute(int stage, Seconds time);
  Action calls(int stage, const GroupCall& call, int count);
  /// Between each rank of one stage and its peer in another.
  Action between(int from, int to, std::string_view name, Op op, double elements, DataType type);
  /// An AllReduce of one number among the peers of all stages.
  Action across_stages();

 private:
  using SharedGroups = std::shared_ptr<const Groups>;

  /// `stage` is -1 for all of them.
  const SharedGroups& groups_of(int stage, const GroupShape& shape);
  const SharedGroups& pairs_of(std::string_view name,
                               const std::vector<std::pair<int, int>>& stages);
  Action folded(const SharedGroups& own, const SharedGroups& all, const GroupCall& call, int count);

  Layout layout_;
  CollectivePool collectives_;
  std::map<std::pair<int, GroupShape>, SharedGroups> groups_;
  std::map<std::pair<std::string_view, std::vector<std::pair<int, int>>>, SharedGroups> pairs_;
};

}  // namespace plait::replay::model
