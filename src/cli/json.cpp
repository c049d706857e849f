#include "cli/json.hpp"

#include <nlohmann/json.hpp>

namespace plait::cli {
namespace {

struct ToNlohmann {
  using Result = nlohmann::ordered_json;

  Result operator()(std::monostate) const { return nullptr; }
  Result operator()(const Json::Array& elements) const {
    Result array = Result::array();
    for (const Json& element : elements) array.push_back(std::visit(*this, element.value));
    return array;
  }
  Result operator()(const Json::Object& members) const {
    Result object = Result::object();
    for (const auto& [key, member] : members) object[key] = std::visit(*this, member.value);
    return object;
  }
  Result operator()(const auto& scalar) const { return scalar; }
};

}  // namespace

std::string dump(const Json& json, int indent) {
  return std::visit(ToNlohmann{}, json.value)
      .dump(indent, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace plait::cli
