// A value to print: a cell of a table, or a JSON document. nlohmann-json stays in json.cpp.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace plait::cli {

/// As `Json::Object{{"ranks", 8}, {"levels", Json::Array{"hccs", "roce"}}}`.
struct Json {
  using Array = std::vector<Json>;
  /// Members keep their order.
  using Object = std::vector<std::pair<std::string, Json>>;

  Json() = default;
  Json(bool truth) : value(truth) {}
  template <std::integral Integer>
  Json(Integer number) : value(static_cast<std::int64_t>(number)) {}
  Json(double number) : value(number) {}
  Json(const char* text) : value(std::string(text)) {}
  Json(std::string_view text) : value(std::string(text)) {}
  Json(std::string text) : value(std::move(text)) {}
  Json(Array elements) : value(std::move(elements)) {}
  Json(Object members) : value(std::move(members)) {}

  bool is_null() const { return value.index() == 0; }
  /// An object's member, or null if it has none.
  const Json& operator[](std::string_view key) const;
  /// Adds a member to an object.
  void set(std::string key, Json member);
  /// These throw if it holds something else.
  double number() const;
  const std::string& text() const { return std::get<std::string>(value); }
  const Array& array() const { return std::get<Array>(value); }

  std::variant<std::monostate, bool, std::int64_t, double, std::string, Array, Object> value;
};

/// A number that is not finite becomes null, and a byte that is not UTF-8 becomes U+FFFD. A
/// negative `indent` gives one line.
std::string dump(const Json& json, int indent = 2);
/// Reads back what `dump` wrote. Users' files go through core/text, which explains their errors.
Json parse_json(std::string_view text);

}  // namespace plait::cli
