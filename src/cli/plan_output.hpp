// Shows the layouts that `plait plan` has simulated.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/text/json.hpp"
#include "replay/model/training.hpp"

namespace plait::cli {

/// As "TP8 DP16 PP4". It leaves out the degrees that are 1.
std::string layout_label(const replay::model::Training& training);

/// Adds the degrees, the other choices and the flags to a row of replay/step_rows.hpp.
void add_layout(Json& row, const replay::model::Training& training);

/// To standard output, in this --format.
void print_plan(std::span<const Json> rows, std::string_view format);

std::string plan_page(const std::string& model, const std::string& topology,
                      const std::string& summary, std::span<const Json> rows);

}  // namespace plait::cli
