#include "replay/profile/files/json_stream.hpp"

#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>

#include "core/text/document.hpp"
#include "core/text/units.hpp"
#include "plait/error.hpp"

namespace plait::replay::profile {
namespace {

/// Has the members that nlohmann's SAX parser calls.
class PathTracker {
 public:
  PathTracker(std::istream& input, JsonVisitor& visitor) : input_(input), visitor_(visitor) {}

  static bool null() { return true; }
  static bool boolean(bool /*value*/) { return true; }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return true; }
  bool number_integer(std::int64_t number) {
    return pass({.literal = static_cast<double>(number)});
  }
  bool number_unsigned(std::uint64_t number) {
    return pass({.literal = static_cast<double>(number)});
  }
  bool number_float(double number, const std::string& /*text*/) {
    return pass({.literal = number});
  }
  bool string(std::string& text) { return pass({.text = text, .is_string = true}); }

  bool key(std::string& key) {
    keys_[depth_ - 1] = key;
    return true;
  }
  bool start_object(std::size_t /*size*/) { return open(); }
  bool start_array(std::size_t /*size*/) { return open(); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) {
    if (position <= 1 && input_.eof()) throw InputError("it is empty");
    if (depth_ > 0 && input_.eof()) {
      throw InputError(fmt::format(
          "it is cut short: the JSON stops unfinished after {} bytes; copy or export it again",
          position - 1));
    }
    throw InputError(fmt::format("it is not JSON, or is damaged, at byte {}", position));
  }

 private:
  bool pass(const JsonScalar& value) {
    visitor_.on_value({keys_.data(), depth_}, value);
    return true;
  }
  bool open() {
    if (depth_ == keys_.size()) throw InputError("it nests more deeply than any profile");
    keys_[depth_++].clear();
    return true;
  }
  bool close() {
    visitor_.on_end({keys_.data(), --depth_});
    return true;
  }

  std::istream& input_;
  JsonVisitor& visitor_;
  std::array<std::string, text::deepest_nesting> keys_;
  std::size_t depth_ = 0;
};

}  // namespace

double JsonScalar::number() const { return is_string ? text::parse_number(text) : literal; }

void stream_json(std::istream& input, JsonVisitor& visitor) {
  PathTracker tracker(input, visitor);
  nlohmann::json::sax_parse(input, &tracker);
}

}  // namespace plait::replay::profile
