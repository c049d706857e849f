#include "cli/report/step_page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/report/chart.hpp"
#include "cli/step_table.hpp"
#include "core/text/escape.hpp"
#include "core/text/units.hpp"
#include "replay/step_times.hpp"

namespace plait::cli {
namespace {

using replay::Activity;
using text::escape_html;

/// Further rows are in the table only.
constexpr std::size_t most_timelines = 4;

std::string colour_of_part(const std::string& part) {
  static const std::map<std::string, std::string> colours{
      {"compute", "#8fa6bd"}, {"tensor", "#e69f00"}, {"context", "#009e73"},
      {"expert", "#cc79a7"},  {"data", "#0072b2"},   {"pipeline", "#d55e00"},
      {"other", "#6f5499"},   {"bubble", "#e3e7eb"}};
  return colours.at(part);
}

double number(const Json& row, const char* key) { return row.at(key).get<double>(); }
std::string time_text(double ms) { return text::format_duration(ms / 1e3); }

/// Its edges are fractions of the picture's width, and its top and height are percentages.
std::string bar(double from, double to, std::string_view colour, std::string_view tip, int top = 0,
                int height = 100) {
  return fmt::format(
      R"(<rect x="{:.2f}%" width="{:.2f}%" y="{}%" height="{}%" fill="{}"><title>{}</title></rect>)",
      100 * from, 100 * (to - from), top, height, colour, escape_html(tip));
}

/// One line of a `rows` grid.
std::string labelled(std::string_view label, std::string_view shapes, std::string_view value) {
  return fmt::format("<span>{}</span><svg>{}</svg><span>{}</span>", escape_html(label), shapes,
                     value);
}

double largest(std::span<const Json> rows, std::initializer_list<const char*> keys) {
  double most = 1e-12;
  for (const Json& row : rows) {
    for (const char* key : keys) most = std::max(most, row.value(key, 0.0));
  }
  return most;
}

std::string where_the_time_goes(const Json& row) {
  const double step = number(row, "step_ms");
  if (step == 0) return "No time passes.";
  const Json& parts = row.at("breakdown_ms");
  std::string worst = "tensor";
  for (const auto& part : parts.items()) {
    if (part.key() != "compute" && part.key() != "bubble" && part.value() > parts.at(worst))
      worst = part.key();
  }
  const bool names_worst = parts.at(worst) > 0.005 * step && worst != "other";
  return fmt::format(
      "Compute is {:.0f}% of it, communication that compute does not hide {:.0f}%, and the bubble "
      "{:.0f}%.{}",
      100 * number(row, "compute_ms") / step, number(row, "exposed_percent"),
      100 * number(row, "bubble_ms") / step,
      names_worst ? fmt::format(" The costliest traffic is {} parallelism's, at {}.", worst,
                                time_text(parts.at(worst).get<double>()))
                  : "");
}

std::vector<std::string> conclusion_of(std::span<const Json> rows) {
  if (rows.empty()) return {};
  const std::vector<std::string> labels = row_labels(rows);
  const auto label_of = [&](const Json& row) { return labels[&row - rows.data()]; };
  if (rows.front().contains("job")) {
    const Json& worst = *std::ranges::max_element(
        rows, {}, [](const Json& row) { return number(row, "slowdown"); });
    if (number(worst, "slowdown") < 1.005) return {"The jobs do not slow each other down."};
    return {fmt::format("{} suffers most from sharing the cluster: its step goes from {} to {}, "
                        "which is {:.1f}% longer.",
                        label_of(worst), time_text(number(worst, "alone_ms")),
                        time_text(number(worst, "step_ms")), 100 * (number(worst, "slowdown") - 1)),
            where_the_time_goes(worst)};
  }
  const Json& best = *std::ranges::min_element(rows, {}, [](const Json& row) {
    return std::pair(!row.value("fits", true), number(row, "step_ms"));
  });
  const Json& first = rows.front();
  const std::string time =
      fmt::format("{}, within a range of {} to {}", time_text(number(best, "step_ms")),
                  time_text(number(best, "low_ms")), time_text(number(best, "high_ms")));
  std::vector<std::string> sentences{
      rows.size() == 1 ? fmt::format("A step takes {}.", time)
                       : fmt::format("The shortest step is that of {}: {}.", label_of(best), time)};
  if (number(best, "step_ms") < number(first, "step_ms")) {
    sentences.push_back(fmt::format(
        "That is {:.1f}% less than {} takes{}.",
        100 * (1 - number(best, "step_ms") / number(first, "step_ms")), labels.front(),
        number(best, "high_ms") > number(first, "low_ms") ? ", but their ranges overlap" : ""));
  }
  sentences.push_back(where_the_time_goes(best));
  if (best.contains("measured_ms")) {
    sentences.push_back(
        fmt::format("The profiled step took {}.", time_text(number(best, "measured_ms"))));
  }
  if (best.contains("memory_GiB")) {
    sentences.push_back(
        fmt::format("Each NPU trains on {:.0f} tokens a second. The fullest needs {:.1f} GiB{}.",
                    number(best, "tokens_per_s_per_npu"), number(best, "memory_GiB"),
                    best.value("fits", true) ? "" : ", which does not fit"));
  }
  return sentences;
}

std::string breakdown_of(std::span<const Json> rows) {
  const double widest = largest(rows, {"step_ms", "high_ms"});
  const std::vector<std::string> labels = row_labels(rows);
  std::string lines;
  std::string legend;
  std::vector<Column> columns{{"row", "ms"}};
  for (const auto& part : rows.front().at("breakdown_ms").items()) {
    columns.push_back({part.key(), part_title(part.key())});
    const auto has_it = [&](const Json& row) { return row.at("breakdown_ms").at(part.key()) > 0; };
    if (std::ranges::any_of(rows, has_it))
      legend += legend_key(colour_of_part(part.key()), part_title(part.key()));
  }
  Table table(columns);
  for (std::size_t index = 0; const Json& row : rows) {
    std::string shapes;
    std::vector<Json> cells{labels[index]};
    double end = 0;
    for (const auto& part : row.at("breakdown_ms").items()) {
      const auto ms = part.value().get<double>();
      shapes += bar(end / widest, (end + ms) / widest, colour_of_part(part.key()),
                    fmt::format("{}: {}", part_title(part.key()), time_text(ms)));
      end += ms;
      cells.emplace_back(ms);
    }
    shapes += bar(number(row, "low_ms") / widest, number(row, "high_ms") / widest, "#1f2328",
                  "range", 46, 8);
    lines += labelled(labels[index++], shapes, time_text(end));
    table.add(std::move(cells));
  }
  return fmt::format(
      R"(<h2>Where the time goes</h2><div class="rows">{}</div><p>{}</p><p>Traffic counts only where it lengthens the step. In the bubble, the busiest rank waits for other ranks' compute or for its host. The black line is the range in which a measurement is expected.</p>{})",
      lines, legend, html_table(table));
}

std::string track_of(const std::string& instants, int top, int height,
                     std::map<std::string, std::string>& legend) {
  std::string shapes;
  const auto fraction = [&](std::size_t at) {
    return static_cast<double>(at) / static_cast<double>(instants.size());
  };
  for (std::size_t first = 0, end = 0; first < instants.size(); first = end) {
    const char symbol = instants[first];
    end = std::min(instants.find_first_not_of(symbol, first), instants.size());
    if (symbol == Activity::nothing) continue;
    const auto* const kind =
        std::ranges::find(replay::all_parallelisms, symbol, Activity::symbol_of);
    const std::string part(kind == replay::all_parallelisms.end() ? "compute" : name(*kind));
    shapes += bar(fraction(first), fraction(end), legend[part] = colour_of_part(part),
                  part_title(part), top, height);
  }
  return shapes;
}

std::string axis_to(double ms) {
  std::string ticks;
  for (const int percent : {0, 25, 50, 75, 100}) {
    const char* inner = percent == 100 ? "end" : "middle";
    ticks += fmt::format(R"(<text x="{}%" y="14" text-anchor="{}">{}</text>)", percent,
                         percent == 0 ? "start" : inner,
                         percent == 0 ? "0" : time_text(ms * percent / 100));
  }
  return labelled("", ticks, "");
}

std::string timelines_of(std::span<const Json> rows) {
  const std::vector<std::string> labels = row_labels(rows);
  std::map<std::string, std::string> colours;
  std::string html;
  for (std::size_t index = 0; index < std::min(rows.size(), most_timelines); ++index) {
    const Json& row = rows[index];
    if (!row.contains("timeline") || row.at("timeline").empty()) continue;
    std::string lines;
    for (const Json& rank : row.at("timeline")) {
      lines += labelled(fmt::format("rank {}", rank.at("rank").get<int>()),
                        bar(0, 1, "#f6f8fa", "idle") +
                            track_of(rank.at("compute").get<std::string>(), 0, 55, colours) +
                            track_of(rank.at("traffic").get<std::string>(), 55, 45, colours),
                        "");
    }
    if (rows.size() > 1) html += fmt::format("<h3>{}</h3>", escape_html(labels[index]));
    html += fmt::format(R"(<div class="rows timeline">{}{}</div>)", lines,
                        axis_to(number(row, "step_ms")));
  }
  if (html.empty()) return "";
  std::string legend;
  for (const auto& [part, colour] : colours) legend += legend_key(colour, part_title(part));
  return fmt::format(
      "<h2>Timeline</h2><p>Each rank has its compute above and its traffic below, sampled at {} "
      "instants.</p><p>{}</p>{}",
      Activity::instants, legend, html);
}

std::string memory_of(std::span<const Json> rows) {
  const double widest = largest(rows, {"memory_GiB", "capacity_GiB"});
  const std::vector<std::string> labels = row_labels(rows);
  std::map<std::string, std::string> colours;
  std::string lines;
  std::string legend;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Json& row = rows[index];
    if (!row.contains("memory_parts_GiB")) continue;
    std::string shapes;
    double end = 0;
    for (const auto& part : row.at("memory_parts_GiB").items()) {
      const auto [entry, is_new] = colours.try_emplace(part.key(), palette(colours.size()));
      if (is_new) legend += legend_key(entry->second, part.key());
      const auto size = part.value().get<double>();
      shapes += bar(end / widest, (end + size) / widest, entry->second,
                    fmt::format("{}: {:.1f} GiB", part.key(), size), 12, 76);
      end += size;
    }
    std::string value = fmt::format("{:.1f} GiB", end);
    if (const double capacity = row.value("capacity_GiB", 0.0); capacity > 0) {
      shapes += bar(capacity / widest - 0.003, capacity / widest, "#1f2328", "capacity");
      value += fmt::format(" of {:.1f}", capacity);
    }
    if (!row.value("fits", true)) value += R"(: <span class="alert">does not fit</span>)";
    lines += labelled(labels[index], shapes, value);
  }
  if (lines.empty()) return "";
  return fmt::format(
      R"(<h2>Memory of the fullest NPU</h2><div class="rows">{}</div><p>{}The black mark is the NPU's capacity.</p>)",
      lines, legend);
}

std::string comparison_of(std::span<const Json> rows) {
  std::vector<Json> named(rows.begin(), rows.end());
  for (std::size_t index = 0; const std::string& label : row_labels(rows))
    named[index++]["label"] = label;
  return fmt::format("<h2>{}</h2>{}", rows.size() > 1 ? "Comparison" : "Result",
                     html_table(step_table(named, "table", {{"label", "row"}})));
}

std::string remarks_of(std::span<const Json> rows) {
  const Remarks remarks = remarks_on(rows);
  std::string items;
  for (const std::string& warning : remarks.warnings) {
    items += fmt::format(R"(<li><span class="alert">Warning:</span> {})", escape_html(warning));
  }
  for (const std::string& note : remarks.notes) items += "<li>" + escape_html(note);
  return items.empty() ? "" : fmt::format("<h2>What was assumed</h2><ul>{}</ul>", items);
}

}  // namespace

std::string step_page(const StepPage& content, std::span<const Json> rows) {
  std::string body = R"(<div class="conclusion">)";
  for (const std::string& sentence :
       content.conclusion.empty() ? conclusion_of(rows) : content.conclusion) {
    body += fmt::format("<p>{}</p>", escape_html(sentence));
  }
  body += "</div>\n";
  for (const auto& [heading, html] : content.sections) {
    body += fmt::format("<h2>{}</h2>{}\n", escape_html(heading), html);
  }
  if (!rows.empty()) {
    for (const auto section : {breakdown_of, timelines_of, memory_of, comparison_of, remarks_of}) {
      body += section(rows) + "\n";
    }
  }
  return page(content.title, content.origin, body);
}

}  // namespace plait::cli
