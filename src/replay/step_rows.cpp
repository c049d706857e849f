#include "replay/step_rows.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace plait::replay {
namespace {

constexpr double milliseconds = 1e3;

double percent(double part, double whole) { return whole > 0 ? 100 * part / whole : 0.0; }

/// The part of the time in collectives that the vendor's library takes, from 0 to 1. For a step
/// without such time, it is 1 if `stock` was asked for.
double vendors_share(const std::string& algorithm, const StepTimes& times) {
  Seconds all = 0;
  Seconds vendors = 0;
  for (const Traffic& kind : times.traffic) {
    all += kind.time;
    if (kind.library == Library::vendor) vendors += kind.time;
  }
  if (all > 0) return vendors / all;
  return algorithm == "stock" ? 1 : 0;
}

Json traffic_of(const StepTimes& times) {
  Json traffic = Json::array();
  for (const Traffic& kind : times.traffic) {
    traffic.push_back({{"group", kind.group},
                       {"op", name(kind.op)},
                       {"calls", kind.calls},
                       {"time_ms", kind.time * milliseconds},
                       {"library", name(kind.library)}});
  }
  return traffic;
}

Json breakdown_of(const StepTimes& times) {
  Json parts{{"compute", times.compute * milliseconds}};
  for (const Parallelism kind : all_parallelisms) {
    parts[std::string(name(kind))] =
        times.exposed_by.at(static_cast<std::size_t>(kind)) * milliseconds;
  }
  parts["bubble"] = times.bubble() * milliseconds;
  return parts;
}

Json timeline_of(const StepTimes& times) {
  Json ranks = Json::array();
  for (const auto& [rank, compute, traffic] : times.timeline) {
    ranks.push_back({{"rank", rank}, {"compute", compute}, {"traffic", traffic}});
  }
  return ranks;
}

/// The bubble is a wait for compute, so it varies as compute does.
Confidence with_range_of_compute(const Figures& figures, const StepTimes& times) {
  Confidence confidence = times.confidence;
  const Seconds without_traffic = times.step - times.exposed;
  confidence.low = std::max(0.0, confidence.low + (figures.compute_low - 1) * without_traffic);
  confidence.high += (figures.compute_high - 1) * without_traffic;
  if (!figures.extrapolates.empty()) confidence.extrapolates = figures.extrapolates;
  return confidence;
}

void add_model(Json& row, const ModelFigures& model, const StepTimes& times) {
  const double npu_seconds = times.step * times.ranks;
  row["parameters"] = std::llround(model.parameters);
  row["tokens_per_s_per_npu"] = npu_seconds > 0 ? model.tokens / npu_seconds : 0.0;
  if (model.peak_flops > 0)
    row["mfu_percent"] = percent(model.flops, model.peak_flops * npu_seconds);
  row["memory_GiB"] = model.memory.total() / gibibyte;
  if (model.memory.capacity > 0) row["capacity_GiB"] = model.memory.capacity / gibibyte;
  row["fits"] = model.memory.fits();
  Json& parts = row["memory_parts_GiB"] = Json::object();
  for (const auto& [part, bytes] : model.memory.parts) parts[part] = bytes / gibibyte;
}

}  // namespace

Json step_row(const RowNames& names, const Figures& figures, const StepTimes& times) {
  const double forwarded = vendors_share(names.algorithm, times);
  const Confidence confidence = with_range_of_compute(figures, times);
  Json row{{"workload", names.workload},
           {"topology", names.topology},
           {"algorithm", names.algorithm},
           {"ranks", times.ranks},
           {"step_ms", times.step * milliseconds},
           {"compute_ms", times.compute * milliseconds},
           {"exposed_ms", times.exposed * milliseconds},
           {"exposed_percent", percent(times.exposed, times.step)},
           {"bubble_ms", times.bubble() * milliseconds},
           {"breakdown_ms", breakdown_of(times)},
           {"approximate", times.approximate},
           {"traffic", traffic_of(times)},
           {"library", name(forwarded > 0.5 ? Library::vendor : Library::plait)},
           {"vendor_percent", 100 * forwarded},
           {"low_ms", confidence.low * milliseconds},
           {"high_ms", confidence.high * milliseconds},
           {"confidence", verdict_of(confidence)},
           {"notes", figures.notes},
           {"warnings", figures.warnings},
           {"timeline", timeline_of(times)}};
  if (figures.model) add_model(row, *figures.model, times);
  if (figures.measured) row["measured_ms"] = *figures.measured * milliseconds;
  return row;
}

void add_ratios(std::span<Json> rows) {
  for (Json& row : rows) {
    const auto first = std::ranges::find_if(
        rows, [&](const Json& other) { return other.value("job", 0) == row.value("job", 0); });
    const auto base = first->at("step_ms").get<double>();
    row["ratio"] = base > 0 ? row.at("step_ms").get<double>() / base : 1.0;
  }
}

}  // namespace plait::replay
