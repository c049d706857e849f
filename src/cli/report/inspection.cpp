#include "cli/report/inspection.hpp"

#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "service/critical_path.hpp"
#include "service/result_rows.hpp"

namespace plait::cli {
namespace {

/// The critical path keeps about 150 bytes for each task.
constexpr double most_tasks_to_follow = 2e6;

Json link_utilisation(const Cluster& cluster, const std::vector<Seconds>& busy, Seconds time) {
  struct Use {
    int count = 0;
    int used = 0;
    Seconds total = 0;
    WireId busiest = 0;
  };
  std::map<std::pair<Level, LinkKind>, Use> levels;
  for (WireId wire = 0; wire < std::ssize(busy); ++wire) {
    Use& use = levels[{cluster.wire(wire).level, cluster.wire(wire).kind}];
    ++use.count;
    if (busy[wire] == 0) continue;
    if (use.used++ == 0 || busy[wire] > busy[use.busiest]) use.busiest = wire;
    use.total += busy[wire];
  }
  Json links = Json::array();
  for (const auto& [level, use] : levels) {
    if (use.used == 0) continue;
    links.push_back({{"name", fmt::format("{} ({})", name(level.first), name(level.second))},
                     {"count", use.count},
                     {"used", use.used},
                     {"mean", use.total / use.used / time},
                     {"peak", busy[use.busiest] / time},
                     {"busiest", cluster.describe(use.busiest)}});
  }
  return links;
}

}  // namespace

Json inspect(const Plan& plan) {
  double tasks = 0;
  for (const GroupPlan& group : plan.groups) tasks += host_usage_of(plan, group).tasks;
  CriticalPath path(plan);
  std::vector<sim::WireTime> used;
  RunOptions options{.wire_busy = &used};
  if (tasks <= most_tasks_to_follow) {
    options.on_task = [&](std::size_t group, const sim::TaskEvent& event) {
      path.add(group, event);
    };
  }
  const Seconds time = simulate(plan, options).last.time;

  const Cluster& cluster = plan.groups.front().team.cluster();
  std::vector<Seconds> busy(cluster.wires());
  for (const sim::WireTime& wire : used) busy[wire.wire] = wire.busy;
  Json inspection = {{"links", link_utilisation(cluster, busy, time)}};
  if (!options.on_task) return inspection;
  Json segments = Json::array();
  for (const PathSegment& segment : path.segments()) {
    segments.push_back({{"kind", segment.kind},
                        {"title", segment.title},
                        {"rank", segment.rank},
                        {"start_us", segment.start * microseconds_per_second},
                        {"end_us", segment.end * microseconds_per_second}});
  }
  inspection["path"] = std::move(segments);
  return inspection;
}

}  // namespace plait::cli
