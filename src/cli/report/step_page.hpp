// The `--report` of a training step: one HTML page that needs no other file and runs no script.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/report/page.hpp"

namespace plait::cli {

struct PageSection {
  /// Plain text.
  std::string heading;
  /// Users' text in it must have gone through escape_html.
  std::string html;
};

/// All members but the sections' HTML are plain text.
struct StepPage {
  std::string title;
  /// Where the figures come from, as "Simulated by Plait on ...".
  std::string origin;
  /// The first thing that a reader sees, in a few sentences. By default it is drawn from the rows.
  std::vector<std::string> conclusion{};
  /// They follow the conclusion.
  std::vector<PageSection> sections{};
};

/// The page, with the breakdown, timeline, memory, comparison and notes of these rows of
/// replay/step_rows.hpp. A row's `label`, if it has one, names it. There may be no rows.
std::string step_page(const StepPage& content, std::span<const Json> rows);

}  // namespace plait::cli
