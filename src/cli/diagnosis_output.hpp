// What `plait diagnose` prints, and its page. Both are made from one JSON object.
#pragma once

#include <string>
#include <string_view>

#include "diagnose/diagnose.hpp"
#include "replay/step_rows.hpp"

namespace plait::cli {

/// docs/profiles.md lists the members. `row` is there too, for the page, and is never printed.
Json diagnosis_json(const diagnose::Profile& profile, const diagnose::Diagnosis& diagnosis,
                    const replay::RowNames& names);

void print_diagnosis(Json diagnosis, std::string_view format, bool lists_calls);
std::string diagnosis_page(const Json& diagnosis);

}  // namespace plait::cli
