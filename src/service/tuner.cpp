#include "service/tuner.hpp"

#include <algorithm>

namespace plait {
namespace {

Cluster with_lasting_faults(const Cluster& cluster) {
  std::vector<Fault> lasting;
  for (const Fault& fault : cluster.faults()) {
    Fault kept = fault;
    if (kept.interrupts()) kept.down_at = never;
    if (kept.bandwidth_factor < 1 || kept.down_at == 0) lasting.push_back(kept);
  }
  return cluster.with_faults(std::move(lasting));
}

Settings untuned(Settings settings) {
  settings.tuning_file.clear();
  // A table serves every mode, so its rows compare with the vendor's usual engine.
  settings.expansion_mode.clear();
  return settings;
}

}  // namespace

std::vector<SizeRange> ranges_around(std::vector<Bytes> samples) {
  std::ranges::sort(samples);
  samples.erase(std::unique(samples.begin(), samples.end()), samples.end());
  std::vector<SizeRange> ranges;
  for (const Bytes sample : samples) {
    SizeRange range{sample, sample - sample / 4, std::max(sample + sample / 2, sample + 1) - 1};
    if (!ranges.empty() && ranges.back().to >= range.from) {
      range.from = sample - (sample - ranges.back().sample) / 2;
      ranges.back().to = range.from - 1;
    }
    ranges.push_back(range);
  }
  return ranges;
}

void append_row(TuningTable::Section& section, const TuningTable::Row& row) {
  TuningTable::Row* last = section.rows.empty() ? nullptr : &section.rows.back();
  if (last != nullptr && last->op == row.op && last->to + 1 == row.from &&
      last->algorithm == row.algorithm && last->vendor == row.vendor) {
    last->to = row.to;
  } else {
    section.rows.push_back(row);
  }
}

Tuner::Tuner(const Cluster& cluster, const Settings& settings)
    : predictor_(with_lasting_faults(cluster), untuned(settings)),
      section_(TuningTable::section_for(team_for(cluster, settings))) {}

TuningResult Tuner::compare(const Collective& collective) const {
  const Prediction best = simulate(predictor_.plan({collective}, "best")).last;
  return {.algorithm = best.algorithm,
          .time = best.time,
          .untuned = simulate(predictor_.plan({collective}, "auto")).last.time,
          .stock = simulate(predictor_.plan({collective}, "stock")).last.time};
}

HostUsage Tuner::cost(const Collective& collective) const {
  // Planning every algorithm is slow, and would happen before the work is spread over the cores. So
  // each is assumed to cost as much as the one that `auto` picks.
  HostUsage cost = host_usage_of(predictor_.plan({collective}, "auto"));
  cost.processor *= static_cast<double>(builtin_algorithms().size());
  return cost;
}

}  // namespace plait
