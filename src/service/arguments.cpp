#include "service/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "core/base/enums.hpp"
#include "core/base/log.hpp"
#include "core/plugin/plugins.hpp"
#include "core/stock/variable_effects.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/link_choice.hpp"
#include "service/groups.hpp"
#include "service/sizes.hpp"

namespace plait {
namespace {

/// Gives `use` the flag's value, or else the variable's, unless both are empty.
template <class Use>
void use_flag_or_variable(const std::string& given, const char* flag, const char* variable,
                          Use use) {
  const char* inherited = std::getenv(variable);
  if (!given.empty()) {
    with_error_prefix(flag, [&] { use(given); });
  } else if (inherited != nullptr && *inherited != '\0') {
    with_error_prefix(variable, [&] { use(inherited); });
  }
}

std::vector<Rank> ranks_listed(const std::string& list, const Cluster& cluster) {
  std::vector<Rank> ranks =
      with_error_prefix("--ranks", [&] { return text::parse_ranks(list, cluster.ranks()); });
  if (ranks.size() == 1 && ranks[0] > 1) {
    log::warn("--ranks {0} is that one rank; for the first {0}, write 0-{1}", ranks[0],
              ranks[0] - 1);
  }
  return ranks;
}

}  // namespace

CollectiveRequest parse_collective(const CollectiveArguments& arguments) {
  const Op op = text::choose_value("operator", arguments.op, all_ops);
  CollectiveRequest request{
      .collective = {.op = op,
                     .type = text::parse_data_type(arguments.dtype),
                     .reduction = text::choose_value("reduction", arguments.reduce, all_reductions),
                     .root = arguments.root}};
  const bool has_counts = arguments.counts || !arguments.counts_file.empty();
  if (reads_counts(op)) {
    if (!has_counts) {
      throw InputError(
          fmt::format("{} needs --counts FILE, a CSV of element counts", arguments.op));
    }
    if (!arguments.bytes.empty()) log::warn("--bytes is ignored: the counts give the size");
    if (arguments.counts) {
      request.counts = *arguments.counts;
    } else {
      request.counts = text::read_counts(arguments.counts_file);
      request.counts_source = arguments.counts_file;
    }
    return request;
  }
  if (has_counts) throw InputError(fmt::format("{} takes --bytes, not --counts", arguments.op));
  if (op == Op::barrier) return request;
  if (arguments.bytes.empty()) {
    throw InputError("--bytes is required, as in --bytes 64MiB or 1KiB:1GiB");
  }
  request.sizes = with_error_prefix("--bytes", [&] { return text::parse_sizes(arguments.bytes); });
  return request;
}

Settings parse_settings(const SettingsArguments& arguments) {
  Settings settings{
      .iterations = arguments.iterations,
      .exact = arguments.exact,
      .simulator = text::choose_value("simulator", arguments.simulator, all_simulators),
      .synchronised = arguments.synchronised,
      .symmetric = arguments.symmetric};
  if (text::same_name(arguments.effort, "unlimited")) {
    settings.effort = never;
  } else if (!arguments.effort.empty()) {
    settings.effort =
        with_error_prefix("--effort", [&] { return text::parse_duration(arguments.effort); });
  }
  if (!arguments.engine.empty())
    settings.engine = text::choose_value("engine", arguments.engine, all_engines);
  use_flag_or_variable(
      arguments.buffsize, "--buffsize", "HCCL_BUFFSIZE", [&](std::string_view mebibytes) {
        settings.buffer_size =
            with_error_prefix("in MiB, with no unit",
                              [&] { return text::parse_whole(mebibytes, 1, 1 << 20); })
            << 20;
      });
  use_flag_or_variable(arguments.deterministic, "--deterministic", "HCCL_DETERMINISTIC",
                       [&](std::string_view level) {
                         settings.determinism = static_cast<Determinism>(
                             text::choose("level", level, {"false", "true", "strict"}));
                       });
  use_flag_or_variable(arguments.hccl_algo, "--hccl-algo", "HCCL_ALGO",
                       [&](std::string_view value) { settings.hccl_algo = value; });
  use_flag_or_variable(arguments.expansion_mode, "--expansion-mode", "HCCL_OP_EXPANSION_MODE",
                       [&](std::string_view mode) { settings.expansion_mode = mode; });
  use_flag_or_variable(arguments.retry_enable, "--retry-enable", "HCCL_OP_RETRY_ENABLE",
                       [&](std::string_view levels) { settings.retry_enable = levels; });
  use_flag_or_variable(arguments.prefer, "--prefer", "PLAIT_ALGO",
                       [&](std::string_view name) { settings.preferred = name; });
  use_flag_or_variable(arguments.tuning_file, "--tuning-file", "PLAIT_TUNING_FILE",
                       [&](std::string_view path) { settings.tuning_file = path; });
  settings.plugins =
      arguments.plugins.empty() ? plugin_paths(std::getenv("PLAIT_PLUGINS")) : arguments.plugins;
  return settings;
}

Cluster apply_vendor_variables(const Cluster& cluster, const SettingsArguments& arguments) {
  VendorVariables variables = read_vendor_variables();
  for (const auto& [name, flag] : {std::pair{"HCCL_ALGO=", arguments.hccl_algo},
                                   {"HCCL_OP_EXPANSION_MODE=", arguments.expansion_mode},
                                   {"HCCL_OP_RETRY_ENABLE=", arguments.retry_enable}}) {
    if (!flag.empty()) variables.push_back(name + flag);
  }
  if (const LinkChoice links = link_choice_of(variables); !links.refusal.empty()) {
    warn_once("HCCL would refuse to start: " + links.refusal);
  }
  Cluster used = with_chosen_links(cluster, variables);
  for (const auto& variable : unmodelled_variables(used, variables)) warn_once(variable.warning);
  return with_unmodelled_variable(used, variables);
}

std::vector<std::vector<Rank>> parse_members(const GroupArguments& arguments,
                                             const Cluster& cluster) {
  if (!arguments.layout.empty()) {
    return with_error_prefix("--groups",
                             [&] { return parse_groups(arguments.layout, cluster.ranks()); });
  }
  std::vector<std::vector<Rank>> listed;
  listed.reserve(arguments.ranks.size());
  for (const std::string& list : arguments.ranks) listed.push_back(ranks_listed(list, cluster));
  return listed;
}

std::vector<std::string> parse_algorithms(std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view word : text::split(list, ',')) {
    std::string name = text::lower(word);
    if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace plait
