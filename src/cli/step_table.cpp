#include "cli/step_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/results_table.hpp"
#include "core/base/log.hpp"
#include "core/text/escape.hpp"

namespace plait::cli {
namespace {

bool any_has(std::span<const Json> rows, const std::string& key) {
  return std::ranges::any_of(rows, [&](const Json& row) { return row.contains(key); });
}

bool differ_in(std::span<const Json> rows, const std::string& key) {
  return std::ranges::any_of(rows,
                             [&](const Json& row) { return row.at(key) != rows.front().at(key); });
}

/// Where the table is too wide, the columns with a footnote order leave it.
std::vector<Column> columns_for_people(std::span<const Json> rows, std::vector<Column> columns) {
  if (columns.empty()) {
    if (any_has(rows, "job"))
      columns.push_back({.key = "workload", .heading = "workload", .footnote_order = 7});
    columns.push_back({.key = "topology", .heading = "topology", .footnote_order = 6});
    columns.push_back({.key = "algorithm", .heading = "algorithm", .footnote_order = 5});
  }
  const bool uses_vendor =
      std::ranges::any_of(rows, [](const Json& row) { return row.at("vendor_percent") > 0; });
  const bool has_rivals =
      std::ranges::count(rows, 0, [](const Json& row) { return row.value("job", 0); }) > 1;
  Column approximate = approximate_column(rows);
  approximate.footnote_order = 2;
  columns.insert(
      columns.end(),
      {{"step_ms", "step ms"},
       {"low_ms", "low ms"},
       {"high_ms", "high ms"},
       {"ratio", has_rivals ? "ratio" : "", 3},
       {"alone_ms", "alone ms"},
       {"slowdown", "slowdown", 3},
       {"measured_ms", "measured ms"},
       {"tokens_per_s_per_npu", "tokens/s/NPU", 0},
       {"mfu_percent", "MFU %", 1},
       {"memory_GiB", "GiB", 1},
       {.key = "exposed_percent", .heading = "exposed %", .decimals = 1, .footnote_order = 4},
       {.key = "vendor_percent",
        .heading = uses_vendor ? "vendor %" : "",
        .decimals = 1,
        .footnote_order = 3},
       approximate,
       {.key = "confidence", .heading = "confidence", .footnote_order = 1}});
  return columns;
}

/// New columns go last, since programs may rely on the places of the others in CSV.
std::vector<Column> columns_for_programs(std::string_view format, const std::vector<Column>& more) {
  std::vector<Column> columns;
  const auto add = [&](std::initializer_list<const char*> keys) {
    for (const char* key : keys) columns.push_back({key});
  };
  add({"topology", "algorithm", "step_ms", "compute_ms", "exposed_ms", "exposed_percent",
       "approximate"});
  if (format == "json" || std::ranges::count(more, "traffic", &Column::key) > 0) add({"traffic"});
  add({"library",      "vendor_percent",
       "low_ms",       "high_ms",
       "confidence",   "workload",
       "ranks",        "bubble_ms",
       "ratio",        "job",
       "alone_ms",     "slowdown",
       "steps",        "measured_ms",
       "parameters",   "tokens_per_s_per_npu",
       "mfu_percent",  "memory_GiB",
       "capacity_GiB", "fits"});
  if (format == "json") add({"breakdown_ms", "memory_parts_GiB", "notes", "warnings"});
  for (const Column& column : more) {
    if (std::ranges::count(columns, column.key, &Column::key) == 0) columns.push_back(column);
  }
  return columns;
}

std::string short_name(const Json& path) {
  std::filesystem::path name = std::filesystem::path(path.get<std::string>()).lexically_normal();
  return (name.has_filename() ? name : name.parent_path()).stem().string();
}

}  // namespace

Table step_table(std::span<const Json> rows, std::string_view format,
                 const std::vector<Column>& leading) {
  std::vector<Column> columns =
      format == "table" ? columns_for_people(rows, leading) : columns_for_programs(format, leading);
  std::erase_if(columns, [&](const Column& column) { return !any_has(rows, column.key); });
  return {std::move(columns), rows};
}

std::vector<std::string> row_labels(std::span<const Json> rows) {
  std::vector<std::string> labels;
  for (const Json& row : rows) {
    std::string label;
    for (const char* key : {"workload", "topology", "algorithm"}) {
      if (differ_in(rows, key)) label += (label.empty() ? "" : ", ") + short_name(row.at(key));
    }
    labels.push_back(row.value("label", label.empty() ? short_name(row.at("topology")) : label));
  }
  if (std::set(labels.begin(), labels.end()).size() < labels.size()) {
    for (int row = 0; std::string & label : labels) label = fmt::format("{}: {}", ++row, label);
  }
  return labels;
}

std::string part_title(const std::string& part) {
  return part == "compute" || part == "bubble" ? part : part + " traffic";
}

std::string breakdown_text(std::span<const Json> rows) {
  // So many columns, none wider than this, fit into 120 characters.
  constexpr std::size_t most_columns = 4;
  constexpr std::size_t longest_label = 23;
  const std::vector<std::string> labels = row_labels(rows);
  const bool are_short =
      std::ranges::all_of(labels, [](const auto& label) { return label.size() <= longest_label; });
  const bool has_other = std::ranges::any_of(
      rows, [](const Json& row) { return row.at("breakdown_ms").at("other") > 0; });
  std::string text;
  for (std::size_t first = 0; first < rows.size(); first += most_columns) {
    const std::span<const Json> block =
        rows.subspan(first, std::min(most_columns, rows.size() - first));
    std::vector<Column> columns{{"part", "ms of the step"}};
    for (std::size_t row = first; row < first + block.size(); ++row) {
      columns.push_back(
          {"ms", are_short ? text::printable(labels[row]) : fmt::format("row {}", row + 1)});
    }
    Table table(columns);
    for (const auto& part : block.front().at("breakdown_ms").items()) {
      if (part.key() == "other" && !has_other) continue;
      std::vector<Json> cells{part_title(part.key())};
      for (const Json& row : block) cells.push_back(row.at("breakdown_ms").at(part.key()));
      table.add(std::move(cells));
    }
    text += (first == 0 ? "" : "\n") + table.text();
  }
  return text;
}

Remarks remarks_on(std::span<const Json> rows) {
  Remarks remarks;
  const auto add = [](std::vector<std::string>& known, const std::string& remark) {
    if (std::ranges::count(known, remark) == 0) known.push_back(remark);
  };
  for (const Json& row : rows) {
    const auto workload = row.at("workload").get<std::string>();
    const std::string prefix = differ_in(rows, "workload") ? workload + ": " : "";
    for (const Json& note : row.at("notes")) add(remarks.notes, prefix + note.get<std::string>());
    for (const Json& warning : row.at("warnings"))
      add(remarks.warnings, prefix + warning.get<std::string>());
    if (row.value("fits", true)) continue;
    const auto needed = row.at("memory_GiB").get<double>();
    const auto capacity = row.at("capacity_GiB").get<double>();
    add(remarks.warnings, fmt::format("{} does not fit on {}: the fullest NPU needs {:.1f} GiB, "
                                      "which is {:.1f} more than its {:.1f}.",
                                      workload, row.at("topology").get<std::string>(), needed,
                                      needed - capacity, capacity));
  }
  return remarks;
}

void report_remarks(std::span<const Json> rows) { report_remarks(remarks_on(rows)); }

void report_remarks(const Remarks& remarks) {
  std::fflush(stdout);
  for (const std::string& note : remarks.notes)
    fmt::print(stderr, "plait: note: {}\n", text::printable(note));
  for (const std::string& warning : remarks.warnings) log::warn("{}", text::printable(warning));
}

}  // namespace plait::cli
