#include "service/tuner.hpp"

#include <algorithm>

#include "core/forest/forest.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

Cluster with_lasting_faults(const Cluster& cluster) {
  std::vector<Fault> lasting;
  for (const Fault& fault : cluster.faults()) {
    Fault kept = fault;
    if (kept.down_at > 0) kept.down_at = never;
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

void append_row(TuningTable::Section& section, TuningTable::Row row, std::string_view schedule) {
  if (!schedule.empty()) {
    forest::TransferTable table = forest::decode(schedule);
    row.schedule = std::ranges::find(section.schedules, table) - section.schedules.begin();
    if (row.schedule == std::ssize(section.schedules))
      section.schedules.push_back(std::move(table));
  }
  TuningTable::Row* last = section.rows.empty() ? nullptr : &section.rows.back();
  if (last != nullptr && last->op == row.op && last->to + 1 == row.from &&
      last->algorithm == row.algorithm && last->vendor == row.vendor &&
      last->schedule == row.schedule) {
    last->to = row.to;
  } else {
    section.rows.push_back(row);
  }
}

Tuner::Tuner(const Cluster& cluster, const Settings& settings)
    : predictor_(with_lasting_faults(cluster), untuned(settings)),
      section_(TuningTable::section_for(team_for(cluster, settings))) {
  section_.npus = npus_of(team_for(cluster, settings));
  section_.has_dead_parts = std::ranges::any_of(predictor_.cluster().faults(), &Fault::interrupts);
}

TuningResult Tuner::compare(const Collective& collective) const {
  const auto predict = [&](std::string_view algorithm) -> Prediction {
    try {
      return simulate(predictor_.plan({collective}, algorithm)).last;
    } catch (const JobFailure&) {
      if (std::ranges::none_of(predictor_.cluster().faults(), &Fault::interrupts)) throw;
      return {.time = never};
    }
  };
  const Prediction best = predict("best");
  TuningResult result{.algorithm = best.algorithm,
                      .time = best.time,
                      .untuned = predict("auto").time,
                      .stock = predict("stock").time};
  if (best.algorithm == forest::algorithm_name && predictor_.synthesiser() != nullptr) {
    const Call call = Calls(collective, ranks())(0);
    result.schedule = forest::encode(predictor_.synthesiser()->synthesise(call).table);
  }
  return result;
}

HostUsage Tuner::cost(const Collective& collective) const {
  // Planning every algorithm is slow, and would happen before the work is spread over the cores. So
  // each is assumed to cost as much as the one that `auto` picks.
  HostUsage cost = host_usage_of(predictor_.plan({collective}, "auto"));
  cost.processor *= static_cast<double>(builtin_algorithms().size());
  return cost;
}

}  // namespace plait
