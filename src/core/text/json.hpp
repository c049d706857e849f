// JSON that Plait writes, or passes between its own parts. Users' files are read through
// document.hpp instead, which limits their size and names the line of an error.
//
// nlohmann's full header is slow to compile, so this one only declares the type. A source file that
// builds or reads values includes <nlohmann/json.hpp> itself.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace plait {

/// The members of an object keep the order in which they were added.
using Json = nlohmann::ordered_json;

namespace text {

/// On one line, without spaces. A number that is not finite becomes null, and a byte that is not
/// UTF-8, as in a user's file name, becomes U+FFFD.
std::string compact_json(const Json& json);
/// The same with a line for each value, indented by two spaces for each level.
std::string indented_json(const Json& json);

}  // namespace text
}  // namespace plait
