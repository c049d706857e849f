// The C entry point under plait.predict. It takes that function's arguments as a JSON object, and
// answers with the rows that `plait predict --format json` prints.
#include <fmt/core.h>

#include <atomic>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "core/topology/load.hpp"
#include "service/arguments.hpp"
#include "service/host_resources.hpp"
#include "service/result_rows.hpp"

namespace plait {
namespace {

Cluster cluster_from(const Json& arguments) {
  if (arguments.contains("yaml")) {
    return parse_cluster(arguments.at("yaml").get<std::string>(), "topology");
  }
  return load_cluster(arguments.at("topology").get<std::string>(),
                      arguments.at("product").get<std::string>());
}

SettingsArguments settings_from(const Json& arguments) {
  SettingsArguments settings;
  arguments.at("engine").get_to(settings.engine);
  arguments.at("simulator").get_to(settings.simulator);
  arguments.at("iters").get_to(settings.iterations);
  arguments.at("sync").get_to(settings.synchronised);
  arguments.at("symmetric").get_to(settings.symmetric);
  arguments.at("exact").get_to(settings.exact);
  arguments.at("effort").get_to(settings.effort);
  arguments.at("buffsize").get_to(settings.buffsize);
  arguments.at("deterministic").get_to(settings.deterministic);
  arguments.at("hccl_algo").get_to(settings.hccl_algo);
  arguments.at("tuning_file").get_to(settings.tuning_file);
  arguments.at("plugins").get_to(settings.plugins);
  arguments.at("expansion_mode").get_to(settings.expansion_mode);
  return settings;
}

/// From a list of rows of numbers.
text::Counts counts_from(const Json& rows) {
  text::Counts counts{.rows = rows.size(), .columns = rows.empty() ? 0 : rows.front().size()};
  for (const Json& row : rows) {
    if (row.size() != counts.columns) {
      throw InputError(fmt::format("counts: one row has {} counts, but the first has {}",
                                   row.size(), counts.columns));
    }
    for (const Json& count : row) counts.values.push_back(count.get<Count>());
  }
  return counts;
}

CollectiveRequest collective_from(const Json& arguments) {
  CollectiveArguments collective;
  arguments.at("op").get_to(collective.op);
  arguments.at("bytes").get_to(collective.bytes);
  arguments.at("dtype").get_to(collective.dtype);
  arguments.at("reduce").get_to(collective.reduce);
  arguments.at("root").get_to(collective.root);
  if (const Json& counts = arguments.at("counts"); counts.is_array()) {
    collective.counts = counts_from(counts);
  } else {
    counts.get_to(collective.counts_file);
  }
  return parse_collective(collective);
}

PredictionRequest request_from(const Json& arguments, const Cluster& cluster) {
  GroupArguments groups;
  arguments.at("ranks").get_to(groups.ranks);
  arguments.at("groups").get_to(groups.layout);
  return {.settings = parse_settings(settings_from(arguments)),
          .groups = parse_members(groups, cluster),
          .collective = collective_from(arguments),
          .algorithms = parse_algorithms(arguments.at("algorithm").get<std::string>())};
}

// Running out of memory would end the interpreter, and a notebook's state with it.
void require_memory(const PlannedRow& row) {
  const double needed = row.cost.memory;
  const double available = available_memory();
  if (needed <= available) return;
  throw InputError(fmt::format("{} would need about {:.1f} GiB of memory, and {:.1f} is available",
                               row.label(), needed / gibibyte, available / gibibyte));
}

Json results_for(const Json& arguments, const std::atomic<bool>* cancel) {
  const Cluster cluster = apply_vendor_variables(cluster_from(arguments), settings_from(arguments));
  const bool check = arguments.at("check").get<bool>();
  // The budget's limit on time does not apply, since Ctrl-C cancels a simulation.
  PlannedRequest planned = plan_request(
      cluster, request_from(arguments, cluster), Budget({.force = true}),
      [check](std::span<const Plan> plans) { return host_usage_of_row(plans, check); });

  for (const PlannedRow& row : planned.rows) require_memory(row);
  Json results = Json::array();
  for (PlannedRow& row : planned.rows) {
    for (Plan& plan : row.plans) plan.cancel = cancel;
    results.push_back(simulated_row(row, fastest(row.plans), {.check = check}));
  }
  return results;
}

/// An object with `results`, or with the name of an exception in plait.errors and its message.
Json answer_to(const char* arguments, const std::atomic<bool>* cancel) {
  const auto failure = [](const char* kind, const std::exception& error) -> Json {
    return {{"error", kind}, {"message", error.what()}};
  };
  try {
    return {{"results", results_for(Json::parse(arguments), cancel)}};
  } catch (const Unsupported& error) {
    return failure("Unsupported", error);
  } catch (const InputError& error) {
    return failure("InputError", error);
  } catch (const JobFailure& error) {
    return failure("JobFailure", error);
  } catch (const std::exception& error) {
    return failure("Error", error);
  }
}

}  // namespace
}  // namespace plait

/// JSON in, JSON out. The answer is valid until the thread's next call, and is null if memory ran
/// out. Setting `*cancel` from another thread ends the simulation.
extern "C" const char* PlaitPredict(const char* arguments,
                                    const std::atomic<bool>* cancel) noexcept {
  thread_local std::string answer;
  try {
    answer = plait::text::compact_json(plait::answer_to(arguments, cancel));
    return answer.c_str();
  } catch (const std::exception&) {
    return nullptr;
  }
}
