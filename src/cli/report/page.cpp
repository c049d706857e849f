#include "cli/report/page.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text/escape.hpp"

namespace plait::cli {
namespace {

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
.conclusion { background: #f3f6fa; border-left: 4px solid #0072b2; margin: 16px 0; padding: 8px 16px }
.conclusion p { color: #1f2328; font-size: 16px } .conclusion p:first-child { font-weight: 600 }
.rows { display: grid; grid-template-columns: fit-content(30%) 1fr max-content; gap: 6px 12px;
        align-items: center; font-size: 13px; margin: 8px 0 }
.rows svg { width: 100%; height: 24px; display: block; overflow: visible }
.rows text { font-size: 12px; fill: #59636e } .timeline { row-gap: 4px }
.number { text-align: right } .prose { white-space: normal; min-width: 12em }
td { vertical-align: top } li { margin: 2px 0 } .alert { color: #b3261e; font-weight: 600 }
)";

/// A column with a longer cell than this wraps.
constexpr std::size_t longest_unwrapped = 40;

}  // namespace

std::string page(std::string_view title, std::string_view origin, std::string_view body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{0}</title><style>{1}</style>
<h1>{0}</h1><p>{2}</p>
{3}</html>
)",
                     text::escape_html(title), page_style, text::escape_html(origin), body);
}

std::string legend_key(std::string_view colour, std::string_view name) {
  return fmt::format(R"(<span class="key"><i style="background:{}"></i>{}</span>)", colour,
                     text::escape_html(name));
}

std::string html_table(const Table& table) {
  std::vector<std::string> rows;
  for (const auto& [cells, is_text, order] : table.for_people()) {
    const bool wraps = std::ranges::max(cells, {}, &std::string::size).size() > longest_unwrapped;
    const char* text_class = wraps ? R"( class="prose")" : "";
    rows.resize(cells.size(), "<tr>");
    for (std::size_t row = 0; row < cells.size(); ++row) {
      rows[row] +=
          fmt::format("<{}{}>{}", row == 0 ? "th" : "td",
                      is_text ? text_class : R"( class="number")", text::escape_html(cells[row]));
    }
  }
  std::string html = R"(<div class="wide"><table>)";
  for (const std::string& row : rows) html += row;
  return html + "</table></div>";
}

}  // namespace plait::cli
