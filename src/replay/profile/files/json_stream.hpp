// Reads JSON of any length in constant memory, and hands over each value with the keys above it.
#pragma once

#include <istream>
#include <span>
#include <string>
#include <string_view>

namespace plait::replay::profile {

/// From the outermost key inwards. An item of a list has an empty key.
using JsonPath = std::span<const std::string>;

struct JsonScalar {
  std::string_view text{};
  double literal = 0;
  bool is_string = false;

  /// The profiler writes some numbers as strings. Throws InputError for any other string.
  double number() const;
};

class JsonVisitor {
 public:
  virtual ~JsonVisitor() = default;
  /// For each string and number. Nulls and booleans are left out.
  virtual void on_value(JsonPath path, const JsonScalar& value) = 0;
  /// When the object or list at this path is over.
  virtual void on_end(JsonPath /*path*/) {}
};

/// Throws InputError, without the file's name, if the text is cut short or is no JSON.
void stream_json(std::istream& input, JsonVisitor& visitor);

}  // namespace plait::replay::profile
