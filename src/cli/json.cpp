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

Json from_nlohmann(const nlohmann::ordered_json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array()) {
    Json::Array elements;
    for (const auto& element : json) elements.push_back(from_nlohmann(element));
    return elements;
  }
  if (!json.is_object()) return {};
  Json::Object members;
  for (const auto& [key, member] : json.items()) members.emplace_back(key, from_nlohmann(member));
  return members;
}

}  // namespace

const Json& Json::operator[](std::string_view key) const {
  static const Json null;
  for (const auto& [name, member] : std::get<Object>(value)) {
    if (name == key) return member;
  }
  return null;
}

void Json::set(std::string key, Json member) {
  std::get<Object>(value).emplace_back(std::move(key), std::move(member));
}

double Json::number() const {
  const auto* integer = std::get_if<std::int64_t>(&value);
  return integer != nullptr ? static_cast<double>(*integer) : std::get<double>(value);
}

Json parse_json(std::string_view text) {
  return from_nlohmann(nlohmann::ordered_json::parse(text));
}

std::string dump(const Json& json, int indent) {
  return std::visit(ToNlohmann{}, json.value)
      .dump(indent, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace plait::cli
