// What all pages of `--report` share. A page needs no other file and runs no script.
#pragma once

#include <string>
#include <string_view>

#include "cli/table.hpp"

namespace plait::cli {

/// The title and the line under it are plain text, and the body is HTML.
std::string page(std::string_view title, std::string_view origin, std::string_view body);

std::string legend_key(std::string_view colour, std::string_view name);

/// The columns that have a heading. Long text wraps.
std::string html_table(const Table& table);

}  // namespace plait::cli
