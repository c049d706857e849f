#include "calibrate/coverage.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "calibrate/row_plan.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "plait/error.hpp"

namespace plait::calibrate {
namespace {

// A time is uncertain if its standard deviation, or its distance from a rival's, exceeds this
// and also thrice the noise of the rows.
constexpr double largest_certain_deviation = 0.15;
// An operator whose median error exceeds this is not validated.
constexpr double largest_operator_error = 0.25;
constexpr std::size_t probed_sizes = 5;
// Longer calls only repeat the steps of this one.
constexpr Bytes longest_probe = 256 * MiB;

// A call that no row timed, though the range of the rows includes it.
struct Probe {
  TestRun run;
  TimedCall call;
  std::size_t unknown = 0;
};

struct Box {
  std::set<Op> ops;
  int ranks = 0;
  int servers = 0;
  Bytes smallest = std::numeric_limits<Bytes>::max();
  Bytes largest = 0;

  void add(const TimedCall& call) {
    ops.insert(call.op);
    ranks = std::max(ranks, call.ranks);
    servers = std::max(servers, call.servers);
    smallest = std::min(smallest, call.bytes);
    largest = std::max(largest, call.bytes);
  }
  bool holds(const TimedCall& call) const {
    return ops.contains(call.op) && call.ranks <= ranks && call.servers <= servers &&
           call.bytes >= smallest && call.bytes <= largest;
  }
};

class EngineCoverage {
 public:
  EngineCoverage(const Explanations& explanations, Engine engine)
      : explanations_(explanations), simulator_(explanations.best.simulator()), engine_(engine) {
    const Vector errors = explanations.best.errors();
    std::map<Op, Vector> by_operator;
    for (std::size_t row = 0; row < errors.size(); ++row) {
      if (simulator_.call(row).engine != engine) continue;
      rows_.push_back(row);
      by_operator[simulator_.call(row).op].push_back(std::abs(errors[row]));
    }
    std::erase_if(by_operator, [](const auto& entry) {
      return median(entry.second) > std::log1p(largest_operator_error);
    });
    std::erase_if(rows_,
                  [&](std::size_t row) { return !by_operator.contains(simulator_.call(row).op); });
    std::set<Bytes> sizes;
    for (const std::size_t row : rows_) sizes.insert(simulator_.call(row).bytes);
    sizes_ = evenly_spaced(std::vector(sizes.begin(), sizes.end()), probed_sizes);
  }

  void add_to(Coverage& coverage, const Columns& variances) const {
    if (rows_.empty()) return;
    const std::vector<Probe> uncertain = uncertain_probes(variances);
    const Rows rows = uncertain.empty() ? rows_ : most_rows_without(uncertain);
    coverage.rows.insert(coverage.rows.end(), rows.begin(), rows.end());
    if (uncertain.empty()) return;
    // Long calls matter most. Among equals, the first has the fewest ranks.
    const Probe& probe =
        *std::ranges::max_element(uncertain, {}, [](const Probe& p) { return p.call.bytes; });
    coverage.gaps.push_back({probe.run, explanations_.best.unknowns()[probe.unknown].name});
  }

 private:
  Box box_of(const Rows& rows) const {
    Box box;
    for (const std::size_t row : rows) box.add(simulator_.call(row));
    return box;
  }

  bool was_timed(const TimedCall& call) const {
    return std::ranges::any_of(rows_, [&](std::size_t row) {
      const TimedCall& timed = simulator_.call(row);
      return timed.op == call.op && timed.ranks == call.ranks && timed.servers == call.servers &&
             timed.bytes <= 2 * call.bytes && call.bytes <= 2 * timed.bytes;
    });
  }

  // The suggested runs isolate each kind of link, so their placements stand for all others.
  std::vector<Probe> untimed_probes() const {
    const Box box = box_of(rows_);
    std::set<std::pair<int, int>> placements;
    for (const TestRun& run : suggested_runs(simulator_.cluster(), engine_)) {
      placements.emplace(run.servers, std::min(run.ranks_per_server, box.ranks / run.servers));
    }
    std::vector<Probe> probes;
    for (const auto& [servers, ranks_per_server] : placements) {
      for (const Op op : box.ops) {
        for (const Bytes bytes : sizes_) {
          const TestRun run{op, servers, ranks_per_server, engine_};
          const TimedCall call{.op = op, .ranks = run.ranks(), .servers = servers, .bytes = bytes};
          if (call.ranks >= 2 && box.holds(call) && !was_timed(call)) probes.push_back({run, call});
        }
      }
    }
    return probes;
  }

  // Nothing if the vendor would run the probe on another engine, or not at all.
  std::optional<Measurement> row_for(const Probe& probe) const try {
    const Bytes aligned = probe.call.ranks * simulator_.product().limits.alignment;
    const Bytes bytes = std::min(probe.call.bytes, longest_probe);
    Measurement row = probe.run.row(bytes < aligned ? bytes : bytes / aligned * aligned);
    row.iterations = simulator_.call(rows_.front()).iterations;
    if (plan_for(simulator_.cluster(), row).groups.front().team.engine() != engine_) return {};
    return row;
  } catch (const InputError&) {
    return std::nullopt;
  }

  std::vector<Probe> uncertain_probes(const Columns& variances) const {
    std::vector<Probe> probes;
    std::vector<Measurement> rows;
    for (const Probe& probe : untimed_probes()) {
      if (const std::optional<Measurement> row = row_for(probe)) {
        probes.push_back(probe);
        rows.push_back(*row);
      }
    }
    if (rows.empty()) return {};
    const MeasurementSimulator simulator(simulator_.cluster(), rows);
    LocalFit at_best(simulator, explanations_.best.point());
    const double limit = std::max(largest_certain_deviation, 3 * explanations_.best.noise());
    // The shares add up to at most 1, so unknowns that are known well need no simulation.
    std::vector<std::size_t> doubtful;
    for (std::size_t j = 0; j < variances.size(); ++j) {
      if (at_best.is_free(j) && std::sqrt(variances[j][j]) > limit / 2) doubtful.push_back(j);
    }
    const Columns shares = at_best.shares_of(doubtful);
    Columns rival_times;
    for (const Rival& rival : explanations_.rivals) {
      rival_times.push_back(simulator.times(at_best.product_at(rival.point)));
    }
    std::vector<Probe> uncertain;
    for (std::size_t row = 0; row < probes.size(); ++row) {
      // Each unknown's part of the variance of this time.
      Vector parts(shares.size());
      for (std::size_t a = 0; a < shares.size(); ++a) {
        for (std::size_t b = 0; b < shares.size(); ++b) {
          parts[a] += shares[a][row] * variances[doubtful[a]][doubtful[b]] * shares[b][row];
        }
      }
      bool is_uncertain = std::reduce(parts.begin(), parts.end()) > limit * limit;
      if (is_uncertain)
        probes[row].unknown = doubtful[std::ranges::max_element(parts) - parts.begin()];
      for (std::size_t at = 0; at < rival_times.size() && !is_uncertain; ++at) {
        is_uncertain = std::abs(std::log(rival_times[at][row] / at_best.times()[row])) > limit;
        probes[row].unknown = explanations_.rivals[at].blamed;
      }
      if (is_uncertain) uncertain.push_back(probes[row]);
    }
    return uncertain;
  }

  // Tries each number of ranks and servers that was timed, between each two of the probed sizes.
  Rows most_rows_without(const std::vector<Probe>& uncertain) const {
    std::set<std::pair<int, int>> extents;
    for (const std::size_t row : rows_) {
      extents.emplace(simulator_.call(row).ranks, simulator_.call(row).servers);
    }
    const std::set<Op> ops = box_of(rows_).ops;
    Rows most;
    for (const auto& [ranks, servers] : extents) {
      for (auto smallest = sizes_.begin(); smallest != sizes_.end(); ++smallest) {
        for (auto largest = smallest; largest != sizes_.end(); ++largest) {
          const Box box{ops, ranks, servers, *smallest, *largest};
          if (std::ranges::any_of(uncertain, [&](const Probe& p) { return box.holds(p.call); }))
            break;
          Rows rows = rows_;
          std::erase_if(rows, [&](std::size_t row) { return !box.holds(simulator_.call(row)); });
          if (rows.size() > most.size()) most = std::move(rows);
        }
      }
    }
    return most;
  }

  const Explanations& explanations_;
  const MeasurementSimulator& simulator_;
  Engine engine_;
  Rows rows_;
  std::vector<Bytes> sizes_;
};

}  // namespace

Coverage coverage_of(const Explanations& explanations, const Columns& variances) {
  Coverage coverage;
  for (const Engine engine : all_engines) {
    EngineCoverage(explanations, engine).add_to(coverage, variances);
  }
  return coverage;
}

}  // namespace plait::calibrate
