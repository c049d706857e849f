#include "cli/report/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "cli/report/chart.hpp"
#include "cli/report/drawing.hpp"
#include "cli/report/page.hpp"
#include "cli/results_table.hpp"
#include "core/text/escape.hpp"
#include "core/text/units.hpp"
#include "core/topology/summary.hpp"
#include "service/result_rows.hpp"

namespace plait::cli {
namespace {

using text::escape_html;

std::string duration_of(double us) { return text::format_duration(us / microseconds_per_second); }
std::string size_of_row(const Json& row) { return text::format_size(row.at("bytes").get<Bytes>()); }

/// A series for each requested algorithm, and one for the bound. `value` takes a row and a time.
std::vector<Series> series_of(std::span<const Json> rows, double (*value)(const Json&, double us)) {
  std::vector<Series> all;
  Series bound{"bound", "#59636e", true};
  for (const Json& row : rows) {
    const auto requested = row.at("requested").get<std::string>();
    auto series = std::ranges::find(all, requested, &Series::name);
    if (series == all.end()) series = all.insert(series, {requested, palette(all.size())});
    const double bytes = row.at("bytes").get<double>();
    const double us = row.at("time_us").get<double>();
    const double low_us = row.at("low_us").get<double>();
    const double high_us = row.at("high_us").get<double>();
    const auto [low, high] = std::minmax({value(row, low_us), value(row, high_us)});
    series->samples.push_back(
        {bytes, value(row, us),
         fmt::format("{} ({}), {}: {} ({} to {}, {}), {:.2f} GB/s",
                     row.at("algorithm").get<std::string>(), row.at("library").get<std::string>(),
                     size_of_row(row), duration_of(us), duration_of(low_us), duration_of(high_us),
                     row.at("confidence").get<std::string>(), row.at("busbw_GBps").get<double>()),
         low, high});
    const double least = row.at("bound_us").get<double>();
    if (least > 0 && (bound.samples.empty() || bound.samples.back().bytes != bytes)) {
      bound.samples.push_back({bytes, value(row, least), "lower bound: " + duration_of(least)});
    }
  }
  all.push_back(std::move(bound));
  return all;
}

std::string charts_of(std::span<const Json> rows) {
  const auto times = series_of(rows, [](const Json&, double us) { return us; });
  const auto rates = series_of(rows, [](const Json& row, double us) {
    return row.at("busbw_GBps").get<double>() * row.at("time_us").get<double>() / us;
  });
  std::string legend;
  for (const Series& series : times) legend += legend_key(series.colour, series.name);
  const auto plain = [](double value) { return fmt::format("{:g}", value); };
  return fmt::format(
      R"(<div class="pair">{}{}</div><p>{}Each band is the range in which a measurement is expected.</p>)",
      chart(times, {"Time", true, duration_of}),
      chart(rates, {"Bus bandwidth, GB/s", false, plain}), legend);
}

std::string links_of(const Json& inspection) {
  const auto gauge = [](const Json& share) {
    return fmt::format(R"(<meter value="{:.3f}"></meter>{:.0f}%)", share.get<double>(),
                       share.get<double>() * 100);
  };
  std::string html = "<table><tr><th>Links<th>In use<th>Mean<th colspan=2>Busiest";
  for (const Json& level : inspection.at("links")) {
    html +=
        fmt::format(R"(<tr><td>{}<td>{} of {}<td>{}<td>{}<td>{})",
                    escape_html(level.at("name").get<std::string>()), level.at("used").get<int>(),
                    level.at("count").get<int>(), gauge(level.at("mean")), gauge(level.at("peak")),
                    escape_html(level.at("busiest").get<std::string>()));
  }
  return html + "</table>";
}

/// Gives each kind of segment one colour throughout the page.
class PathPainter {
 public:
  std::string paint(const Json& inspection) {
    if (!inspection.contains("path")) return "<p>There are too many tasks to follow.</p>";
    const Json& segments = inspection.at("path");
    if (segments.empty()) return "<p>No time passes.</p>";
    const double total = segments.back().at("end_us").get<double>();
    std::map<std::string, double> spent;
    std::string bars;
    // A long path has thousands of segments too thin to see. They are merged into one bar, which
    // takes the colour and title of the longest.
    double drawn = 0;
    const Json* longest = nullptr;
    for (const Json& segment : segments) {
      spent[segment.at("kind").get<std::string>()] += length_of(segment);
      if (longest == nullptr || length_of(segment) > length_of(*longest)) longest = &segment;
      const double end = segment.at("end_us").get<double>();
      if (end - drawn < total / 2000 && &segment != &segments.back()) continue;
      const Json& shown = *std::exchange(longest, nullptr);
      bars += fmt::format(
          R"(<rect x="{:.3f}%" width="{:.3f}%" height="100%" fill="{}"><title>rank {}: {}, {}</title></rect>)",
          100 * drawn / total, 100 * (end - drawn) / total,
          colour(shown.at("kind").get<std::string>()), shown.at("rank").get<Rank>(),
          escape_html(shown.at("title").get<std::string>()), duration_of(length_of(shown)));
      drawn = end;
    }
    std::string legend;
    for (const auto& [kind, us] : spent) {
      legend += legend_key(colour(kind), fmt::format("{} {:.1f}%", kind, 100 * us / total));
    }
    return fmt::format(R"(<svg class="path">{}</svg><p>{}</p>)", bars, legend);
  }

 private:
  static double length_of(const Json& segment) {
    return segment.at("end_us").get<double>() - segment.at("start_us").get<double>();
  }
  const std::string& colour(const std::string& kind) {
    return colours_.try_emplace(kind, palette(colours_.size())).first->second;
  }

  std::map<std::string, std::string> colours_;
};

std::string inspections_of(std::span<const Json> rows) {
  std::string html;
  PathPainter painter;
  for (const Json& row : rows) {
    if (!row.contains("inspection")) continue;
    const Json& inspection = row.at("inspection");
    std::string title = row.at("requested").get<std::string>();
    if (title != row.at("algorithm").get<std::string>())
      title += fmt::format(" ({})", row.at("algorithm").get<std::string>());
    title += " on " + row.at("engine").get<std::string>();
    html += fmt::format(
        R"(<h2>{}, {}: {}</h2><div class="pair"><div class="wide"><h3>Link utilisation</h3>{}</div><div><h3>Critical path</h3>{}</div></div>)",
        escape_html(title), size_of_row(row), duration_of(row.at("time_us").get<double>()),
        links_of(inspection), painter.paint(inspection));
  }
  return html;
}

}  // namespace

std::string report(const std::string& topology_name, const Cluster& cluster,
                   std::span<const Json> rows) {
  const Json& first = rows.front();
  const bool alone = !first.contains("groups");
  const std::string title = fmt::format(
      "{} of {} on {} {}", first.at("op").get<std::string>(), first.at("dtype").get<std::string>(),
      first.at(alone ? "ranks" : "groups").get<int>(), alone ? "ranks" : "groups at once");
  return page(title,
              fmt::format("Simulated by Plait from {}. {}", topology_name, headline(cluster)),
              fmt::format(R"({}
{}
<h2>Topology</h2><div class="topology">{}</div>
<h2>Results</h2><pre>{}</pre>)",
                          charts_of(rows), inspections_of(rows), draw_svg(cluster),
                          escape_html(results_table(rows, "table").text())));
}

}  // namespace plait::cli
