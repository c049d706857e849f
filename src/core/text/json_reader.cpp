#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>

#include "core/text/document_builder.hpp"
#include "core/text/escape.hpp"

namespace plait::text {
namespace {

/// The parser's events carry no position, so its input reports how far it has been read.
struct WatchedInput {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char& operator*() const { return *(*last_read = at); }
  WatchedInput& operator++() {
    ++at;
    return *this;
  }
  bool operator==(const WatchedInput&) const = default;

  const char* at;
  const char** last_read;
};

class JsonEvents {
 public:
  JsonEvents(std::string_view text, Document::Builder& builder)
      : builder_(builder), start_(text.data()) {}

  WatchedInput watch(std::size_t offset) { return {start_ + offset, &last_read_}; }

  bool null() { return add(Node::Kind::null); }
  bool boolean(bool value) { return add(Node::Kind::literal, value ? "true" : "false"); }
  bool number_integer(std::int64_t value) {
    return add(Node::Kind::literal, std::to_string(value));
  }
  bool number_unsigned(std::uint64_t value) {
    return add(Node::Kind::literal, std::to_string(value));
  }
  bool number_float(double, const std::string& text) { return add(Node::Kind::literal, text); }
  bool string(const std::string& value) { return add(Node::Kind::string, value); }
  static bool binary(const nlohmann::json::binary_t&) { return false; }
  bool start_object(std::size_t) { return add(Node::Kind::map); }
  bool start_array(std::size_t) { return add(Node::Kind::list); }
  bool end_object() { return end_array(); }
  bool end_array() {
    builder_.close();
    return true;
  }
  bool key(const std::string& key) {
    builder_.key(key, line());
    return true;
  }
  bool parse_error(std::size_t, const std::string&, const std::exception& error) {
    std::string_view cause = error.what();
    if (const std::size_t dash = cause.find(" - "); dash != cause.npos)
      cause.remove_prefix(dash + 3);
    builder_.fail(line(), fmt::format("JSON syntax error: {}", printable(cause.substr(0, 120))));
  }

 private:
  bool add(Node::Kind kind, std::string_view value = {}) {
    builder_.add(kind, value, line());
    return true;
  }
  int line() {
    line_ += static_cast<int>(std::count(counted_, last_read_, '\n'));
    counted_ = last_read_;
    return line_;
  }

  Document::Builder& builder_;
  const char* start_;
  const char* counted_ = start_;
  const char* last_read_ = start_;
  int line_ = 1;
};

/// The position of the quote that closes the string which opens at `at`, or one beyond the text.
std::size_t end_of_string(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\') ++at;
  }
  return at;
}

/// Checks the limits before parsing. That is many times faster, and needs no memory.
void check_json_limits(std::string_view text, const Document::Builder& builder) {
  std::size_t values = 1;
  std::size_t depth = 0;
  int line = 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    switch (text[at]) {
      case '\n': ++line; break;
      case '"': at = end_of_string(text, at); break;
      case ',': builder.check_limits(++values, depth, line); break;
      case '[':
      case '{': builder.check_limits(++values, ++depth, line); break;
      case ']':
      case '}': depth -= depth > 0 ? 1 : 0; break;
      default: break;
    }
  }
}

}  // namespace

Document Document::from_json(std::string_view text, std::string_view name_in_errors) {
  Builder builder(name_in_errors, most_json_values);
  if (text.empty()) builder.fail(0, "the file is empty");
  check_json_limits(text, builder);
  JsonEvents events(text, builder);
  nlohmann::json::sax_parse(events.watch(0), events.watch(text.size()), &events);
  return std::move(builder).finish();
}

std::optional<Blemish> tidy_json(std::string& text) {
  std::optional<Blemish> first;
  const auto blank = [&](std::size_t at, std::string_view what) {
    if (!first) {
      first = {1 + static_cast<int>(std::count(text.data(), text.data() + at, '\n')), what};
    }
    if (text[at] != '\n') text[at] = ' ';
  };
  std::size_t comma = std::string::npos;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == ' ' || c == '\t' || c == '\n') continue;
    if (c == '#' || (c == '/' && text[at + 1] == '/')) {
      for (; at < text.size() && text[at] != '\n'; ++at) blank(at, "comment");
    } else if (c == '/' && text[at + 1] == '*') {
      const std::size_t last = std::min(text.find("*/", at + 2), text.size() - 2) + 1;
      for (; at < last; ++at) blank(at, "comment");
      blank(last, "comment");
    } else {
      if ((c == ']' || c == '}') && comma != std::string::npos) blank(comma, "trailing comma");
      comma = c == ',' ? at : std::string::npos;
      if (c == '"') at = end_of_string(text, at);
    }
  }
  return first;
}

}  // namespace plait::text
