#include "calibrate/measurement_simulator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "core/algorithms/shape.hpp"
#include "core/base/arithmetic.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "plait/error.hpp"
#include "service/confidence.hpp"
#include "service/predictor.hpp"
#include "service/sizes.hpp"

namespace plait::calibrate {
namespace {

int servers_for(const Cluster& cluster, const Measurement& row) {
  if (row.servers > 0) return row.servers;
  return static_cast<int>(divide_up(row.ranks, cluster.product().npus_per_server));
}

std::vector<Rank> members_for(const Cluster& cluster, const Measurement& row) {
  const int servers = servers_for(cluster, row);
  if (row.ranks % servers != 0) {
    throw InputError(fmt::format("they do not divide evenly among {} servers", servers));
  }
  std::vector<int> wanted(servers, row.ranks / servers);
  std::vector<Rank> members;
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    const int server = cluster.place(rank).server;
    if (server < servers && wanted[server]-- > 0) members.push_back(rank);
  }
  if (std::ssize(members) == row.ranks) return members;
  throw InputError(fmt::format("it needs a topology with 'servers: {}' of at least {} NPUs each",
                               servers, row.ranks / servers));
}

Plan plan_for(const Cluster& cluster, const Measurement& row) try {
  const Settings settings{.algorithm = "stock",
                          .ranks = members_for(cluster, row),
                          .engine = row.engine,
                          .iterations = row.iterations};
  const Collective collective = with_size({.op = row.op, .type = row.type}, row.bytes, row.ranks);
  Plan plan = Predictor(cluster, settings).plan({collective}, "stock");
  if (plan.groups.front().calls.bytes() == 0)
    throw InputError("that is less than an element for each rank");
  return plan;
} catch (const InputError& error) {
  text::fail_at(row.file, 0,
                fmt::format("{} of {} on {} ranks: {}", name(row.op), text::format_size(row.bytes),
                            row.ranks, error.what()));
}

}  // namespace

MeasurementSimulator::MeasurementSimulator(Cluster cluster, std::span<const Measurement> rows)
    : cluster_(std::move(cluster)) {
  using Series = std::tuple<Op, int, int, DataType, std::optional<Engine>, int>;
  std::map<Series, std::map<Bytes, std::size_t>> known;
  for (const Measurement& row : rows) {
    auto& sizes = known[{row.op, row.ranks, row.servers, row.type, row.engine, row.iterations}];
    const auto [run, is_new] = sizes.try_emplace(row.bytes, runs_.size());
    if (is_new) runs_.push_back({plan_for(cluster_, row), servers_for(cluster_, row)});
    runs_[run->second].rows.push_back(measured_.size());
    measured_.push_back(row.time);
  }
  for (const auto& [_, sizes] : known) {
    const auto first_long = sizes.lower_bound(std::max(product().limits.scratch, 256 * MiB));
    for (const auto& [bytes, run] : sizes) {
      const auto engine = [&](std::size_t of) { return runs_[of].plan.groups[0].team.engine(); };
      const bool is_like = first_long != sizes.end() && bytes > first_long->first &&
                           engine(run) == engine(first_long->second);
      runs_[run].proxy = is_like ? first_long->second : run;
    }
  }
}

Vector MeasurementSimulator::times(const Product& product) const {
  const Cluster cluster = cluster_.with_product(product);
  Vector times(measured_.size());
  for (const Run& run : runs_) {
    const Seconds time = simulate(on_cluster(cluster, run.plan)).last.time;
    for (const std::size_t row : run.rows) times[row] = time;
  }
  return times;
}

Vector MeasurementSimulator::times(const Product& product, std::string_view parameter,
                                   Vector before) const {
  const Cluster cluster = cluster_.with_product(product);
  Vector ratios(runs_.size(), 1);
  for (std::size_t index = 0; index < runs_.size(); ++index) {
    const Run& run = runs_[index];
    if (run.proxy != index || !may_depend_on(parameter, run.plan.groups.front().team)) continue;
    ratios[index] = simulate(on_cluster(cluster, run.plan)).last.time / before[run.rows.front()];
  }
  for (const Run& run : runs_) {
    for (const std::size_t row : run.rows) before[row] *= ratios[run.proxy];
  }
  return before;
}

void MeasurementSimulator::set_validated_range(Product& product) const {
  // Earlier measurements validated other values of the parameters, so their range is dropped.
  product.validated = {};
  for (const Run& run : runs_) {
    const Team& team = run.plan.groups.front().team;
    const Bytes bytes = run.plan.groups.front().calls.bytes();
    Validated& range = product.validated[static_cast<int>(team.engine())];
    range.smallest = range.ops.empty() ? bytes : std::min(range.smallest, bytes);
    range.largest = std::max(range.largest, bytes);
    range.ranks = std::max(range.ranks, team.size());
    range.servers = std::max(range.servers, run.servers);
    range.pods = std::max(range.pods, team.shape().pods.count());
    const Op op = run.plan.groups.front().collective.op;
    if (std::ranges::count(range.ops, op) == 0) range.ops.push_back(op);
    std::ranges::sort(range.ops);
  }
}

}  // namespace plait::calibrate
