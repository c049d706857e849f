#include "cli/order_proposal.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/base/arithmetic.hpp"
#include "core/text/units.hpp"
#include "replay/load/workload_file.hpp"
#include "replay/replay.hpp"
#include "replay/step_graph.hpp"
#include "service/arguments.hpp"
#include "service/groups.hpp"

namespace plait::cli {
namespace {

// A layout that names only groups stands for an AllReduce of this size on each, as of a bucket of
// gradients.
constexpr Bytes bucket = 256 * MiB;
// Another order must take less than this part of the time. A smaller gain is not worth the change.
constexpr double clearly_faster = 0.995;

replay::Workload workload_for(const std::string& layout, const Cluster& cluster) {
  const int ranks = cluster.ranks();
  std::error_code ignored;
  if (layout.find(':') == std::string::npos || std::filesystem::exists(layout, ignored)) {
    replay::WorkloadFile file(layout);
    const replay::Source& source = file.read({.cluster = cluster, .ranks = ranks});
    return replay::workload_of(source.step);
  }
  const std::vector<std::vector<Rank>> groups = parse_groups(layout, ranks);
  const auto all_reduce = std::make_shared<const replay::Operation>(
      replay::Operation{.collective = std::make_shared<const Collective>(Collective{
                            Op::allreduce, bucket / size_of(DataType::fp32), DataType::fp32}),
                        .groups = static_cast<int>(groups.size())});
  replay::Workload workload(ranks, layout);
  for (const std::vector<Rank>& group : groups) workload.add({all_reduce, group});
  return workload;
}

}  // namespace

std::optional<OrderProposal> propose_order(const std::string& layout, const Cluster& cluster,
                                           const BudgetOptions& budget, Exit& status) {
  const auto workload = std::make_shared<const replay::Workload>(workload_for(layout, cluster));
  const std::vector<replay::ServerOrder> orders = replay::server_orders_for(*workload, cluster);
  const SettingsArguments from_variables;
  const Settings settings = parse_settings(from_variables);
  const Cluster used = apply_vendor_variables(cluster, from_variables);
  const HostUsage cost = replay::Replay(workload, used, settings).cost();

  std::vector<SweepPoint> points;
  for (const replay::ServerOrder& order : orders) {
    const bool is_given = points.empty();
    const auto simulate = [&, is_given] {
      const auto placed =
          is_given
              ? workload
              : std::make_shared<const replay::Workload>(replay::placed_in(order, *workload, used));
      const replay::StepTimes times = replay::Replay(placed, used, settings).run();
      return Json{{"time", times.step}, {"approximate", times.approximate}};
    };
    points.push_back(
        {is_given ? "the given order" : fmt::format("order {}", points.size()), cost, simulate});
  }
  const SweepResults results = sweep(points, budget);
  status = results.status;
  if (status != Exit::success) return std::nullopt;

  const std::vector<Json> times = results.finished();
  const Seconds given = times.front().at("time");
  OrderProposal best{orders.front(), given, given};
  for (std::size_t index = 0; index < orders.size(); ++index) {
    best.approximate = best.approximate || times[index].at("approximate").get<bool>();
    const Seconds time = times[index].at("time");
    if (time >= best.after * clearly_faster) continue;
    best.order = orders[index];
    best.after = time;
  }
  return best;
}

std::string describe(const OrderProposal& proposal) {
  const std::string given = fmt::format("simulated{}: {} in the given order",
                                        proposal.approximate ? ", approximately" : "",
                                        text::format_duration(proposal.before));
  if (proposal.after == proposal.before) return given + ", and no faster order was found";
  return fmt::format("{}, {} in this one, a gain of {:.2f}x", given,
                     text::format_duration(proposal.after), proposal.before / proposal.after);
}

}  // namespace plait::cli
