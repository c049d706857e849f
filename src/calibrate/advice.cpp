#include "calibrate/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "calibrate/mismatch.hpp"
#include "core/text/file.hpp"
#include "core/topology/parameters.hpp"
#include "plait/error.hpp"

namespace plait::calibrate {
namespace {

std::string request_for(const TestRun& run, const Product& product) try {
  return fmt::format("add a run on {}: {}", describe(run), command_for(run, product));
} catch (const InputError&) {
  // A CSV file may name an engine that hccl_test cannot select.
  return fmt::format("add timings of {} on {}", name(run.op), describe(run));
}

std::string about_ambiguity(const Ambiguity& ambiguity, const Product& fitted) {
  const std::string facts = fmt::format(
      "these rows cannot tell {0} from {1}: they fit {0} = {2}, as written, and also {1} = {3}. "
      "The spreads of both include either",
      ambiguity.parameter, ambiguity.alternative, value_of(fitted, ambiguity.parameter),
      value_of(ambiguity.product, ambiguity.alternative));
  if (!ambiguity.deciding_run) return facts + ", and no suggested run would tell them apart";
  return facts + ". To tell them apart, " + request_for(*ambiguity.deciding_run, fitted);
}

std::string about_gap(const Gap& gap, const Product& fitted) {
  const Engine engine = gap.run.engine.value_or(fitted.vendor_engine);
  const bool has_range = !fitted.validated[static_cast<int>(engine)].ops.empty();
  return fmt::format(
      "{} on the engine {} validated, since the range of these rows includes calls that depend "
      "on {}, which they do not determine. To validate them all, {}",
      has_range ? "only some calls" : "no call",
      std::string(name(engine)) + (has_range ? " are" : " is"), gap.parameter,
      request_for(gap.run, fitted));
}

}  // namespace

std::string value_of(Product product, const std::string& parameter) {
  const std::vector<Parameter> parameters = parameters_of(product);
  return std::ranges::find(parameters, parameter, &Parameter::name)->get();
}

std::vector<std::string> warnings_about_rows(std::span<const Measurement> rows,
                                             const Product& product) {
  std::set<std::string> warnings;
  for (const Measurement& row : rows) {
    if (!row.settings) continue;
    if (!row.settings->unmodelled.empty()) {
      warnings.insert(text::located(
          row.file, 0,
          fmt::format("Plait has no model of hccl_test's {}, so the parameters are only estimates "
                      "and no call is validated",
                      row.settings->unmodelled)));
    }
    if (!row.engine && row.settings->expansion_mode.empty() && tests_default_to_ccu(product)) {
      warnings.insert(text::located(
          row.file, 0,
          fmt::format("it shows no expansion mode, so it is fitted as {}; but on {} hccl_test "
                      "then uses CCU_SCHED. If another mode was set, give --engine",
                      name(product.vendor_engine), product.name)));
    }
  }
  return {warnings.begin(), warnings.end()};
}

std::vector<std::string> warnings_about_fit(const Fit& fit, const MeasurementSimulator& simulator,
                                            std::span<const Measurement> rows) {
  std::vector<std::string> warnings;
  warnings.reserve(fit.ambiguities.size() + fit.gaps.size());
  for (const Ambiguity& ambiguity : fit.ambiguities) {
    warnings.push_back(about_ambiguity(ambiguity, fit.product));
  }
  for (const Gap& gap : fit.gaps) warnings.push_back(about_gap(gap, fit.product));
  std::vector<std::string> moves;
  for (const std::string& parameter : fit.moved_far) {
    const std::string move =
        fmt::format("{} moved from {} to {}", parameter, value_of(simulator.product(), parameter),
                    value_of(fit.product, parameter));
    if (parameter.starts_with("network.")) {
      warnings.push_back(
          move +
          "; unless the network differs that much from the product's, look for a fault in it");
    } else {
      moves.push_back(move);
    }
  }
  if (!moves.empty()) {
    warnings.push_back(fmt::format("{}, so the product or the engine is probably wrong. {}",
                                   fmt::join(moves, ", and "), likely_causes(simulator, rows)));
  }
  return warnings;
}

std::string likely_causes(const MeasurementSimulator& simulator,
                          std::span<const Measurement> rows) {
  std::string causes = fmt::format(
      "Check that the hardware is {}, and that --engine, --iters, --op, --ranks and --servers "
      "match "
      "the runs",
      simulator.product().name);
  const std::vector<std::string> better = better_assumptions(simulator, rows);
  if (better.empty()) return causes;
  return fmt::format("{}. Without any fit, the rows match {}", causes, fmt::join(better, " or "));
}

}  // namespace plait::calibrate
