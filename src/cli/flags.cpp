#include "cli/flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "core/base/enums.hpp"
#include "core/base/log.hpp"
#include "core/plugin/plugins.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/load.hpp"
#include "service/groups.hpp"
#include "service/sizes.hpp"

namespace plait::cli {
namespace {

/// Gives `use` the flag's value, or else the variable's, unless both are empty.
template <class Use>
void use_flag_or_variable(const std::string& given, const char* flag, const char* variable,
                          Use use) {
  const char* inherited = std::getenv(variable);
  if (!given.empty()) {
    reading(flag, [&] { use(given); });
  } else if (inherited != nullptr && *inherited != '\0') {
    reading(variable, [&] { use(inherited); });
  }
}

std::vector<Rank> ranks_listed(const std::string& list, const Cluster& cluster) {
  std::vector<Rank> ranks =
      reading("--ranks", [&] { return text::parse_ranks(list, cluster.ranks()); });
  if (ranks.size() == 1 && ranks[0] > 1) {
    log::warn("--ranks {0} is that one rank; for the first {0}, write 0-{1}", ranks[0],
              ranks[0] - 1);
  }
  return ranks;
}

}  // namespace

void TopologyFlags::declare(Options& options) {
  options.add("-t,--topology", topology, "A YAML file, an HCCL rank table, or a product's name")
      .takes("TOPOLOGY")
      .required();
  options.add("--product", product, "What a rank table's servers are; by default, atlas-800t-a2")
      .takes("NAME");
}

Cluster TopologyFlags::load() const { return load_cluster(topology, product); }

void CollectiveFlags::declare(Options& options) {
  options
      .add("--op", op,
           "allreduce, allgather, reduce_scatter, broadcast, reduce, scatter, alltoall, sendrecv, "
           "barrier; with --counts: allgatherv, reduce_scatterv, alltoallv, alltoallvc, "
           "batch_sendrecv")
      .takes("OP")
      .required();
  options.add("--bytes", bytes, "The whole buffer: 64MiB, a comma list, or a range as 1KiB:1GiB")
      .takes("SIZES");
  options.add("--counts", counts, "A CSV of element counts: one row, or a row for each sender")
      .takes("FILE");
  options.add("--dtype", dtype, "The data type, as fp16, bf16 or int32").takes("TYPE");
  options.add("--reduce", reduce, "sum, prod, max or min").takes("OP");
  options.add("--root", root, "The root's place in the group").at_least(0);
}

std::vector<Collectives> CollectiveFlags::collectives(const std::vector<int>& ranks) const {
  Collective common{.op = text::choose_value("operator", op, all_ops),
                    .type = text::parse_data_type(dtype),
                    .reduction = text::choose_value("reduction", reduce, all_reductions),
                    .root = root};
  if (reads_counts(common.op)) {
    if (counts.empty()) {
      throw InputError(fmt::format("{} needs --counts FILE, a CSV of element counts", op));
    }
    if (!bytes.empty()) log::warn("--bytes is ignored: the counts give the size");
    if (const auto [least, most] = std::ranges::minmax(ranks); least != most) {
      throw InputError(
          fmt::format("one file of counts cannot fit groups of {} and of {} ranks; "
                      "`plait replay` takes a file for each",
                      least, most));
    }
    return {Collectives(ranks.size(), with_counts_from(common, counts, ranks.front()))};
  }
  if (!counts.empty()) throw InputError(fmt::format("{} takes --bytes, not --counts", op));
  if (common.op == Op::barrier) return {Collectives(ranks.size(), common)};
  if (bytes.empty()) throw InputError("--bytes is required, as in --bytes 64MiB or 1KiB:1GiB");
  std::vector<Collectives> sized;
  for (const Bytes size : reading("--bytes", [&] { return text::parse_sizes(bytes); })) {
    Collectives& of_size = sized.emplace_back();
    for (const int group : ranks) of_size.push_back(with_size(common, size, group));
    if (size > 0 && std::ranges::count(of_size, 0, &Collective::count) > 0) {
      log::warn("--bytes {} rounds down to nothing: it is the whole buffer, not one rank's share",
                size);
    }
  }
  return sized;
}

void SettingsFlags::declare(Options& options) {
  options.add("--engine", engine, "host, host_ts, aicpu or aiv; by default, each library's own")
      .takes("ENGINE");
  options.add("--buffsize", buffsize, "As HCCL_BUFFSIZE").takes("MiB");
  options.add("--deterministic", deterministic, "As HCCL_DETERMINISTIC").takes("false|true|strict");
  options.add("--hccl-algo", hccl_algo, "As HCCL_ALGO");
  options.add("--expansion-mode", expansion_mode, "As HCCL_OP_EXPANSION_MODE").takes("MODE");
  options.add("--retry-enable", retry_enable, "As HCCL_OP_RETRY_ENABLE").takes("LEVELS");
  options.add("--prefer", prefer, "As PLAIT_ALGO").takes("NAME");
  options.add("--tuning-file", tuning_file, "As PLAIT_TUNING_FILE").takes("FILE");
  options.add("--plugin", plugins, "As PLAIT_PLUGINS; repeat it for more").takes("FILE.so");
}

Settings SettingsFlags::settings() const {
  Settings settings;
  if (!engine.empty()) settings.engine = text::choose_value("engine", engine, all_engines);
  use_flag_or_variable(buffsize, "--buffsize", "HCCL_BUFFSIZE", [&](std::string_view mebibytes) {
    settings.buffer_size =
        reading("in MiB, with no unit", [&] { return text::parse_whole(mebibytes, 1, 1 << 20); })
        << 20;
  });
  use_flag_or_variable(
      deterministic, "--deterministic", "HCCL_DETERMINISTIC", [&](std::string_view level) {
        settings.determinism =
            static_cast<Determinism>(text::choose("level", level, {"false", "true", "strict"}));
      });
  use_flag_or_variable(hccl_algo, "--hccl-algo", "HCCL_ALGO",
                       [&](std::string_view value) { settings.hccl_algo = value; });
  use_flag_or_variable(expansion_mode, "--expansion-mode", "HCCL_OP_EXPANSION_MODE",
                       [&](std::string_view mode) { settings.expansion_mode = mode; });
  use_flag_or_variable(retry_enable, "--retry-enable", "HCCL_OP_RETRY_ENABLE",
                       [&](std::string_view levels) { settings.retry_enable = levels; });
  use_flag_or_variable(prefer, "--prefer", "PLAIT_ALGO",
                       [&](std::string_view name) { settings.preferred = name; });
  use_flag_or_variable(tuning_file, "--tuning-file", "PLAIT_TUNING_FILE",
                       [&](std::string_view path) { settings.tuning_file = path; });
  settings.plugins = plugins.empty() ? plugin_paths(std::getenv("PLAIT_PLUGINS")) : plugins;
  return settings;
}

void TeamFlags::declare(Options& options) {
  options.add("--ranks", ranks, "The ranks that take part, as 0-3,8; by default, all")
      .takes("LIST");
  SettingsFlags::declare(options);
}

Settings TeamFlags::settings(const Cluster& cluster) const {
  Settings settings = SettingsFlags::settings();
  if (!ranks.empty()) {
    settings.ranks = ranks_listed(ranks, cluster);
  }
  return settings;
}

Team TeamFlags::team(const Cluster& cluster, std::string_view algorithm) const {
  Settings chosen = settings(cluster);
  chosen.algorithm = algorithm;
  return team_for(cluster, chosen);
}

PlannerOptions TeamFlags::planner_options() const {
  return planner_options_for(SettingsFlags::settings());
}

void GroupFlags::declare(Options& options) {
  const Option listed =
      options.add("--ranks", ranks, "The ranks that take part, as 0-3,8; repeat it for more groups")
          .takes("LIST");
  options
      .add("--groups", groups,
           "Groups that run at once: consecutive:SIZE, strided:STRIDE or strided:STRIDE:SIZE")
      .takes("LAYOUT")
      .excludes(listed);
}

std::vector<std::vector<Rank>> GroupFlags::members(const Cluster& cluster) const {
  if (!groups.empty()) {
    return reading("--groups", [&] { return parse_groups(groups, cluster.ranks()); });
  }
  std::vector<std::vector<Rank>> listed;
  listed.reserve(ranks.size());
  for (const std::string& list : ranks) {
    listed.push_back(ranks_listed(list, cluster));
  }
  return listed;
}

void AlgorithmFlag::declare(Options& options) {
  options
      .add("--algo", algo, "A comma list of algorithms' names, auto, stock, deployed, best or all")
      .takes("NAMES");
}

std::vector<std::string> AlgorithmFlag::names() const {
  std::vector<std::string> names;
  for (const std::string_view word : text::split(algo, ',')) {
    std::string name = text::lower(word);
    if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace plait::cli
