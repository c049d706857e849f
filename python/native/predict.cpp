// The C entry point under plait.predict. It reads and answers as `plait predict` does.
#include <fmt/core.h>

#include <atomic>
#include <string>
#include <vector>

#include "cli/flags.hpp"
#include "cli/host.hpp"
#include "cli/results.hpp"
#include "core/topology/load.hpp"

namespace plait::cli {
namespace {

std::vector<std::string> texts_of(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& element : list.array()) texts.push_back(element.text());
  return texts;
}

Cluster cluster_asked(const Json& asked) {
  if (!asked["yaml"].is_null()) return parse_cluster(asked["yaml"].text(), "topology");
  return load_cluster(asked["topology"].text(), asked["product"].text());
}

Settings settings_asked(const Json& asked) {
  const SettingsFlags flags{.engine = asked["engine"].text(),
                            .buffsize = asked["buffsize"].text(),
                            .deterministic = asked["deterministic"].text(),
                            .hccl_algo = asked["hccl_algo"].text(),
                            .tuning_file = asked["tuning_file"].text(),
                            .plugins = texts_of(asked["plugins"]),
                            .expansion_mode = asked["expansion_mode"].text()};
  Settings settings = flags.settings();
  settings.iterations = static_cast<int>(asked["iters"].number());
  settings.exact = std::get<bool>(asked["exact"].value);
  return settings;
}

// Running out of memory would end the interpreter, and a notebook's state with it.
void require_memory(const Request& request) {
  constexpr double gibibyte = 1 << 30;
  const double needed = request.cost.memory;
  const double available = available_memory();
  if (needed <= available) return;
  throw InputError(fmt::format("{} would need about {:.1f} GiB of memory, and {:.1f} is available",
                               request.label(), needed / gibibyte, available / gibibyte));
}

Json::Array rows_for(const Json& asked, const std::atomic<bool>* cancel) {
  const Cluster cluster = cluster_asked(asked);
  const GroupFlags groups{texts_of(asked["ranks"]), asked["groups"].text()};
  const Predictor predictor(cluster, settings_asked(asked), groups.members(cluster));
  const CollectiveFlags collective{.op = asked["op"].text(),
                                   .bytes = asked["bytes"].text(),
                                   .counts = asked["counts"].text(),
                                   .dtype = asked["dtype"].text(),
                                   .reduce = asked["reduce"].text(),
                                   .root = static_cast<int>(asked["root"].number())};
  const bool check = std::get<bool>(asked["check"].value);
  // It may take as long as it likes, since Ctrl-C cancels it.
  std::vector<Request> requests =
      requests_for(predictor, collective.collectives(predictor.ranks()),
                   AlgorithmFlag{asked["algorithm"].text()}.names(), Budget({.force = true}),
                   [check](std::span<const Plan> plans) { return cost_of_row(plans, check); });

  for (const Request& request : requests) require_memory(request);
  Json::Array rows;
  for (Request& request : requests) {
    for (Plan& plan : request.plans) plan.cancel = cancel;
    rows.push_back(simulated_row(request, fastest(request.plans), {.check = check}));
  }
  return rows;
}

Json answer_to(const char* asked, const std::atomic<bool>* cancel) {
  const auto failure = [](const char* kind, const std::exception& error) {
    return Json::Object{{"error", kind}, {"message", error.what()}};
  };
  try {
    return Json::Object{{"results", rows_for(parse_json(asked), cancel)}};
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
}  // namespace plait::cli

/// JSON in, JSON out. The answer lasts until the thread's next call, and is null without memory.
extern "C" const char* PlaitPredict(const char* asked, const std::atomic<bool>* cancel) noexcept {
  thread_local std::string answer;
  try {
    answer = dump(plait::cli::answer_to(asked, cancel), -1);
    return answer.c_str();
  } catch (const std::exception&) {
    return nullptr;
  }
}
