#include "cli/plan_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/report/step_page.hpp"
#include "cli/step_table.hpp"
#include "replay/model/formats/megatron.hpp"

namespace plait::cli {
namespace {

using FlagList = std::vector<std::string>;

/// As many as fit side by side.
constexpr std::size_t rows_in_breakdown = 4;
constexpr std::size_t line_width = 118;

std::string recomputation_text(const replay::model::Recomputation& rules) {
  using enum replay::model::Recomputation::Method;
  if (rules.method == uniform) return "all";
  if (rules.method == block)
    return fmt::format("{} layer{}", rules.layers, rules.layers > 1 ? "s" : "");
  return rules.activation_layers > 0 ? "activation" : "none";
}

std::vector<Column> layout_columns(std::span<const Json> rows, bool for_people) {
  std::vector<Column> columns;
  if (for_people) columns.push_back({"place", "#", 0});
  for (const Column& column : std::initializer_list<Column>{{"tensor", "TP", 0},
                                                            {"context", "CP", 0},
                                                            {"expert", "EP", 0},
                                                            {"data", "DP", 0},
                                                            {"pipeline", "PP", 0},
                                                            {"virtual_stages", "VPP", 0},
                                                            {"microbatch", "micro", 0}}) {
    const bool is_used =
        std::ranges::any_of(rows, [&](const Json& row) { return row.at(column.key) != 1; });
    if (is_used || !for_people) columns.push_back(column);
  }
  columns.push_back({"recomputation", "recompute"});
  if (!for_people) columns.insert(columns.end(), {{"global_batch"}, {"estimate_ms"}, {"flags"}});
  return columns;
}

/// Each flag with its value.
FlagList flags_in(const Json& row) {
  const auto line = row.at("flags").get<std::string>();
  FlagList flags;
  for (std::size_t start = 0; start < line.size();) {
    const std::size_t end = std::min(line.size(), line.find(" --", start));
    flags.push_back(line.substr(start, end - start));
    start = end + 1;
  }
  return flags;
}

/// As indented lines that a shell joins.
std::string wrapped(const FlagList& flags) {
  std::string text;
  std::string line = " ";
  for (const std::string& flag : flags) {
    if (line.size() + 1 + flag.size() > line_width) text += std::exchange(line, " ") + " \\\n";
    line += " " + flag;
  }
  return text + line + "\n";
}

void print_flags(std::span<const Json> rows) {
  FlagList common = flags_in(rows.front());
  const auto holds = [](const FlagList& flags, const std::string& flag) {
    return std::ranges::find(flags, flag) != flags.end();
  };
  for (const Json& row : rows) {
    const FlagList flags = flags_in(row);
    std::erase_if(common, [&](const std::string& flag) { return !holds(flags, flag); });
  }
  fmt::print("\nFlags{}:\n{}", rows.size() > 1 ? " for every layout" : "", wrapped(common));
  if (rows.size() == 1) return;
  for (const Json& row : rows) {
    FlagList own = flags_in(row);
    std::erase_if(own, [&](const std::string& flag) { return holds(common, flag); });
    fmt::print("and for {}, {}:\n{}", row.at("place").get<int>(),
               row.at("label").get<std::string>(), wrapped(own));
  }
}

std::vector<Json> numbered(std::span<const Json> rows) {
  std::vector<Json> result(rows.begin(), rows.end());
  for (int place = 0; Json & row : result) row["place"] = ++place;
  return result;
}

}  // namespace

std::string layout_label(const replay::model::Training& training) {
  const replay::model::Layout& layout = training.layout;
  std::vector<std::string> parts;
  for (const auto& [name, degree] :
       {std::pair("TP", layout.tensor), std::pair("CP", layout.context),
        std::pair("EP", layout.expert), std::pair("DP", layout.data),
        std::pair("PP", layout.pipeline)}) {
    if (degree > 1) parts.push_back(fmt::format("{}{}", name, degree));
  }
  return parts.empty() ? "one NPU" : fmt::format("{}", fmt::join(parts, " "));
}

void add_layout(Json& row, const replay::model::Training& training) {
  const replay::model::Layout& layout = training.layout;
  row.update({{"label", layout_label(training)},
              {"tensor", layout.tensor},
              {"context", layout.context},
              {"expert", layout.expert},
              {"data", layout.data},
              {"pipeline", layout.pipeline},
              {"virtual_stages", layout.chunks_per_stage},
              {"microbatch", training.batch.microbatch},
              {"global_batch", training.batch.global},
              {"recomputation", recomputation_text(training.recomputation)},
              {"flags", replay::model::flags_of(training)}});
}

void print_plan(std::span<const Json> rows, std::string_view format) {
  const bool for_people = format == "table";
  const std::vector<Json> shown = numbered(rows);
  print(step_table(shown, format, layout_columns(shown, for_people)), format);
  if (!for_people) return;
  fmt::print("\n{}", breakdown_text(rows.first(std::min(rows.size(), rows_in_breakdown))));
  print_flags(shown);
}

std::string plan_page(const std::string& model, const std::string& topology,
                      const std::string& summary, std::span<const Json> rows) {
  const std::vector<Json> shown = numbered(rows);
  std::vector<Column> columns = layout_columns(shown, true);
  columns.push_back({"flags", "flags"});
  return step_page({.title = "Layouts of " + model,
                    .origin = fmt::format("Simulated by Plait on {}. {}", topology, summary),
                    .sections = {{"Layouts", html_table(Table(columns, shown))}}},
                   rows);
}

}  // namespace plait::cli
