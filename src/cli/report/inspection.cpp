#include "cli/report/inspection.hpp"

#include <fmt/core.h>

#include <map>

#include "cli/results.hpp"
#include "service/critical_path.hpp"

namespace plait::cli {
namespace {

/// Following a task keeps about 150 bytes.
constexpr double most_tasks_to_follow = 2e6;

Json::Array link_utilisation(const Cluster& cluster, const std::vector<Seconds>& busy,
                             Seconds time) {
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
  Json::Array links;
  for (const auto& [level, use] : levels) {
    if (use.used == 0) continue;
    links.emplace_back(
        Json::Object{{"name", fmt::format("{} ({})", name(level.first), name(level.second))},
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
  for (const Plan::Group& group : plan.groups) tasks += estimate_of(plan, group).tasks;
  CriticalPath path(plan);
  std::vector<Seconds> busy;
  RunOptions options{.wire_busy = &busy};
  if (tasks <= most_tasks_to_follow) {
    options.on_task = [&](std::size_t group, const sim::TaskEvent& event) {
      path.add(group, event);
    };
  }
  const Seconds time = simulate(plan, options).last.time;

  const Cluster& cluster = plan.groups.front().team.cluster();
  Json inspection = Json::Object{{"links", link_utilisation(cluster, busy, time)}};
  if (!options.on_task) return inspection;
  Json::Array legs;
  for (const Leg& leg : path.legs()) {
    legs.emplace_back(Json::Object{{"kind", leg.kind},
                                   {"title", leg.title},
                                   {"rank", leg.rank},
                                   {"start_us", leg.start * microseconds},
                                   {"end_us", leg.end * microseconds}});
  }
  inspection.set("path", std::move(legs));
  return inspection;
}

}  // namespace plait::cli
