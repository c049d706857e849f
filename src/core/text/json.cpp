#include "core/text/json.hpp"

#include <nlohmann/json.hpp>

namespace plait::text {

std::string compact_json(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string indented_json(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace plait::text
