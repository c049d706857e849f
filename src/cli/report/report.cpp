#include "cli/report/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "cli/report/chart.hpp"
#include "cli/report/drawing.hpp"
#include "cli/results.hpp"
#include "core/text/escape.hpp"
#include "core/text/units.hpp"
#include "core/topology/summary.hpp"

namespace plait::cli {
namespace {

using text::escape_html;

constexpr const char* page_style = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1f2328; background: #fff;
       max-width: 1100px; margin: 24px auto; padding: 0 16px; overflow-wrap: anywhere }
h1 { font-size: 24px; margin: 0 } h2 { font-size: 18px; margin: 28px 0 8px }
h3 { font-size: 14px; margin: 8px 0 } p { margin: 4px 0; color: #59636e }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr));
        gap: 0 24px }
.chart text { font-size: 12px; fill: #59636e } .grid { stroke: #e3e7eb }
.chart .title { font-size: 14px; font-weight: 600; fill: #1f2328 }
.key { display: inline-block; margin-right: 16px; font-size: 13px; color: #1f2328 }
.key i { display: inline-block; width: 11px; height: 11px; border-radius: 2px; margin-right: 5px }
table { border-collapse: collapse; font-size: 13px; width: 100%; white-space: nowrap }
th, td { text-align: left; padding: 3px 12px 3px 0; border-bottom: 1px solid #e3e7eb }
meter { width: 56px; margin-right: 6px }
.path { width: 100%; height: 28px; shape-rendering: crispEdges }
pre, .wide { overflow-x: auto; font-size: 13px } .topology svg { max-width: 100%; height: auto }
)";

std::string duration_of(double us) { return text::format_duration(us / microseconds); }
std::string size_of_row(const Json& row) {
  return text::format_size(static_cast<Bytes>(row["bytes"].number()));
}
std::string legend_key(const std::string& colour, std::string_view name) {
  return fmt::format(R"(<span class="key"><i style="background:{}"></i>{}</span>)", colour,
                     escape_html(name));
}

/// A series for each requested algorithm, and one for the bound. `value` takes a row and a time.
std::vector<Series> series_of(std::span<const Json> rows, double (*value)(const Json&, double us)) {
  std::vector<Series> all;
  Series bound{"bound", "#59636e", true};
  for (const Json& row : rows) {
    const std::string& requested = row["requested"].text();
    auto series = std::ranges::find(all, requested, &Series::name);
    if (series == all.end()) series = all.insert(series, {requested, palette(all.size())});
    const double bytes = row["bytes"].number();
    const double us = row["time_us"].number();
    series->samples.push_back(
        {bytes, value(row, us),
         fmt::format("{} ({}), {}: {}, {:.2f} GB/s", row["algorithm"].text(), row["library"].text(),
                     size_of_row(row), duration_of(us), row["busbw_GBps"].number())});
    const double least = row["bound_us"].number();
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
    return row["busbw_GBps"].number() * row["time_us"].number() / us;
  });
  std::string legend;
  for (const Series& series : times) legend += legend_key(series.colour, series.name);
  const auto plain = [](double value) { return fmt::format("{:g}", value); };
  return fmt::format(R"(<div class="pair">{}{}</div><p>{}</p>)",
                     chart(times, {"Time", true, duration_of}),
                     chart(rates, {"Bus bandwidth, GB/s", false, plain}), legend);
}

std::string links_of(const Json& inspection) {
  const auto gauge = [](const Json& share) {
    return fmt::format(R"(<meter value="{:.3f}"></meter>{:.0f}%)", share.number(),
                       share.number() * 100);
  };
  std::string html = "<table><tr><th>Links<th>In use<th>Mean<th colspan=2>Busiest";
  for (const Json& level : inspection["links"].array()) {
    html += fmt::format(R"(<tr><td>{}<td>{} of {}<td>{}<td>{}<td>{})",
                        escape_html(level["name"].text()), level["used"].number(),
                        level["count"].number(), gauge(level["mean"]), gauge(level["peak"]),
                        escape_html(level["busiest"].text()));
  }
  return html + "</table>";
}

/// Gives each kind of leg one colour throughout the page.
class PathPainter {
 public:
  std::string paint(const Json& inspection) {
    if (inspection["path"].is_null()) return "<p>There are too many tasks to follow.</p>";
    const Json::Array& legs = inspection["path"].array();
    if (legs.empty()) return "<p>No time passes.</p>";
    const double total = legs.back()["end_us"].number();
    std::map<std::string, double> spent;
    std::string bars;
    // A long path has thousands of legs too thin to see, so the longest of a stretch stands for it.
    double drawn = 0;
    const Json* longest = nullptr;
    for (const Json& leg : legs) {
      spent[leg["kind"].text()] += length_of(leg);
      if (longest == nullptr || length_of(leg) > length_of(*longest)) longest = &leg;
      const double end = leg["end_us"].number();
      if (end - drawn < total / 2000 && &leg != &legs.back()) continue;
      const Json& shown = *std::exchange(longest, nullptr);
      bars += fmt::format(
          R"(<rect x="{:.3f}%" width="{:.3f}%" height="100%" fill="{}"><title>rank {}: {}, {}</title></rect>)",
          100 * drawn / total, 100 * (end - drawn) / total, colour(shown["kind"].text()),
          shown["rank"].number(), escape_html(shown["title"].text()),
          duration_of(length_of(shown)));
      drawn = end;
    }
    std::string legend;
    for (const auto& [kind, us] : spent) {
      legend += legend_key(colour(kind), fmt::format("{} {:.1f}%", kind, 100 * us / total));
    }
    return fmt::format(R"(<svg class="path">{}</svg><p>{}</p>)", bars, legend);
  }

 private:
  static double length_of(const Json& leg) {
    return leg["end_us"].number() - leg["start_us"].number();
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
    const Json& inspection = row["inspection"];
    if (inspection.is_null()) continue;
    std::string title = row["requested"].text();
    if (title != row["algorithm"].text()) title += fmt::format(" ({})", row["algorithm"].text());
    title += " on " + row["engine"].text();
    html += fmt::format(
        R"(<h2>{}, {}: {}</h2><div class="pair"><div class="wide"><h3>Link utilisation</h3>{}</div><div><h3>Critical path</h3>{}</div></div>)",
        escape_html(title), size_of_row(row), duration_of(row["time_us"].number()),
        links_of(inspection), painter.paint(inspection));
  }
  return html;
}

}  // namespace

std::string report(const std::string& topology_name, const Cluster& cluster,
                   std::span<const Json> rows) {
  const Json& first = rows.front();
  const bool alone = first["groups"].is_null();
  const std::string title =
      fmt::format("{} of {} on {} {}", first["op"].text(), first["dtype"].text(),
                  first[alone ? "ranks" : "groups"].number(), alone ? "ranks" : "groups at once");
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{0}</title><style>{1}</style>
<h1>{0}</h1><p>Simulated by Plait from {2}. {3}</p>
{4}
{5}
<h2>Topology</h2><div class="topology">{6}</div>
<h2>Results</h2><pre>{7}</pre></html>
)",
      title, page_style, escape_html(topology_name), escape_html(headline(cluster)),
      charts_of(rows), inspections_of(rows), draw_svg(cluster),
      escape_html(results_table(rows, "table").text()));
}

}  // namespace plait::cli
