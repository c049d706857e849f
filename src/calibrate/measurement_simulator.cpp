#include "calibrate/measurement_simulator.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "calibrate/row_plan.hpp"
#include "core/algorithms/shape.hpp"
#include "core/base/arithmetic.hpp"
#include "service/confidence.hpp"

namespace plait::calibrate {
namespace {

constexpr std::size_t sample_rows = 24;
constexpr std::size_t fewest_sample_sizes = 4;

int servers_in(const Team& team) {
  std::set<int> servers;
  for (const Rank rank : team.members()) servers.insert(team.cluster().place(rank).server);
  return static_cast<int>(servers.size());
}

}  // namespace

MeasurementSimulator::MeasurementSimulator(Cluster cluster, std::span<const Measurement> rows)
    : cluster_(std::move(cluster)) {
  using Series = std::tuple<Op, int, int, DataType, std::optional<Engine>, int, const RunSettings*>;
  std::map<Series, std::size_t> numbers;
  std::map<std::pair<std::size_t, Bytes>, std::size_t> known;
  for (const Measurement& row : rows) {
    const Series key{row.op,     row.ranks,      row.servers,       row.type,
                     row.engine, row.iterations, row.settings.get()};
    const std::size_t series = numbers.try_emplace(key, numbers.size()).first->second;
    const auto [entry, is_new] = known.try_emplace({series, row.bytes}, runs_.size());
    if (is_new) {
      Plan plan = plan_for(cluster_, row);
      const int servers = servers_in(plan.groups.front().team);
      runs_.push_back({std::move(plan), servers, series});
    }
    Run& run = runs_[entry->second];
    const GroupPlan& group = run.plan.groups.front();
    run.rows.push_back(measured_.size());
    measured_.push_back(row.time);
    calls_.push_back({row.op, group.team.engine(), row.ranks, run.servers,
                      group.team.shape().pods.count(), group.calls.bytes(), row.iterations});
  }
  choose_proxies();
}

void MeasurementSimulator::choose_proxies() {
  const auto call_of = [&](std::size_t run) { return calls_[runs_[run].rows.front()]; };
  std::map<std::size_t, std::size_t> first_long;
  for (std::size_t run = 0; run < runs_.size(); ++run) {
    const Bytes scratch = runs_[run].plan.groups.front().team.limits().scratch;
    if (call_of(run).bytes < std::max(scratch, 256 * MiB)) continue;
    std::size_t& first = first_long.try_emplace(runs_[run].series, run).first->second;
    if (call_of(run).bytes < call_of(first).bytes) first = run;
  }
  for (std::size_t run = 0; run < runs_.size(); ++run) {
    const auto first = first_long.find(runs_[run].series);
    const bool is_like = first != first_long.end() &&
                         call_of(run).bytes > call_of(first->second).bytes &&
                         call_of(run).engine == call_of(first->second).engine;
    runs_[run].proxy = is_like ? first->second : run;
  }
}

MeasurementSimulator MeasurementSimulator::subset(const Rows& rows) const {
  std::vector<const Run*> run_of(measured_.size());
  for (const Run& run : runs_) {
    for (const std::size_t row : run.rows) run_of[row] = &run;
  }
  MeasurementSimulator part(cluster_);
  std::map<const Run*, std::size_t> copies;
  for (const std::size_t row : rows) {
    const Run& run = *run_of[row];
    const auto [copy, is_new] = copies.try_emplace(&run, part.runs_.size());
    if (is_new) part.runs_.push_back({run.plan, run.servers, run.series});
    part.runs_[copy->second].rows.push_back(part.measured_.size());
    part.measured_.push_back(measured_[row]);
    part.calls_.push_back(calls_[row]);
  }
  part.choose_proxies();
  return part;
}

Rows MeasurementSimulator::sample() const {
  std::map<std::tuple<Engine, int, int>, Rows> groups;
  for (std::size_t index = 0; index < runs_.size(); ++index) {
    if (runs_[index].proxy != index) continue;
    const std::size_t row = runs_[index].rows.front();
    groups[{calls_[row].engine, calls_[row].servers, calls_[row].ranks}].push_back(row);
  }
  Rows sample;
  for (auto& [_, rows] : groups) {
    std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return calls_[row].bytes; });
    const Rows some =
        evenly_spaced(rows, std::max(fewest_sample_sizes, sample_rows / groups.size()));
    sample.insert(sample.end(), some.begin(), some.end());
  }
  return sample;
}

bool MeasurementSimulator::depends_on(std::string_view parameter) const {
  return std::ranges::any_of(runs_, [&](const Run& run) {
    return may_depend_on(parameter, run.plan.groups.front().team);
  });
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
  // The known misses come from the model's form, and no fit mends them.
  for (Validated& range : product.validated) range = {.misses = std::move(range.misses)};
  product.validated_cann = product.cann;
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
