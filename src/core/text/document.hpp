// YAML and JSON as one small tree whose nodes know their lines. Reading is bounded in size, depth
// and aliases, and every error is an InputError that names file and line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/error.hpp"
#include "plait/types.hpp"

namespace plait::text {

inline constexpr Bytes largest_yaml = Bytes{1} << 20;
inline constexpr std::size_t deepest_nesting = 32;
/// With every alias expanded.
inline constexpr std::size_t most_yaml_values = 500'000;
inline constexpr Bytes most_yaml_text = Bytes{16} << 20;
/// Commas, colons, question marks and opening brackets.
inline constexpr std::size_t most_yaml_marks = 200'000;
inline constexpr std::size_t most_json_values = 4'000'000;

class Document;

/// A view into a Document.
class Node {
 public:
  /// In YAML every scalar is a string, so that quotes change nothing.
  enum class Kind : std::uint8_t { null, string, literal, list, map };

  Kind kind() const;
  /// In a map, the line of its key.
  int line() const;
  /// Empty unless it is in a map.
  std::string_view key() const;
  std::vector<Node> children() const;

  /// Each fails unless the node is of that shape. A null is an empty list or map.
  std::string_view scalar() const;
  std::vector<Node> items() const;
  /// Fails for a key that stands twice, however it is spelt.
  std::vector<Node> entries() const;

  /// Fails for any other key, with a suggestion, and as entries() does. Keys match as same_name
  /// does.
  void allow_only(const std::vector<std::string_view>& keys) const;
  std::optional<Node> find(std::string_view key) const;
  Node require(std::string_view key) const;

  /// Gives the scalar to a parser such as parse_size, and adds file, line and key to its error.
  template <class Parse>
  auto as(const Parse& parse) const {
    const std::string_view written = scalar();
    try {
      return parse(written);
    } catch (const InputError& error) {
      fail(key().empty() ? error.what() : label() + ": " + error.what());
    }
  }
  int whole(int least, int most) const;
  /// Returns what `action` does, and gives its InputError this node's file and line.
  template <class Action>
  auto blame(const Action& action) const {
    try {
      return action();
    } catch (const InputError& error) {
      fail(error.what());
    }
  }
  /// Fails if the map states another `version`. Call it first: a newer format may have new keys.
  void allow_version(int version) const;

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  friend class Document;
  Node(const Document& document, std::size_t index) : document_(&document), index_(index) {}
  std::string label() const;
  void require_map() const;

  const Document* document_;
  std::size_t index_;
};

class Document {
 public:
  /// Both take decoded text. For YAML that programs write, `largest` may be a multiple of the usual
  /// limit, and the limits on values and marks then grow with it.
  static Document from_yaml(std::string_view text, std::string_view name_in_errors,
                            Bytes largest = largest_yaml);
  static Document from_json(std::string_view text, std::string_view name_in_errors);

  Node root() const& { return {*this, 0}; }
  Node root() && = delete;

  class Builder;

 private:
  friend class Node;

  struct Span {
    std::uint32_t start = 0;
    std::uint32_t length = 0;
  };
  /// Entries lie in document order, each followed by its descendants.
  struct Entry {
    Node::Kind kind = Node::Kind::null;
    /// The lists and maps around it, and itself if it is one.
    std::uint8_t depth = 0;
    int line = 0;
    Span key;
    Span value;
    /// Itself and its descendants.
    std::uint32_t size = 1;
  };

  std::string_view view(Span span) const;

  std::string name_;
  std::string characters_;
  std::vector<Entry> entries_;
};

/// A comment or a trailing comma, which people leave in JSON.
struct Blemish {
  int line = 0;
  std::string_view what;
};
/// Blanks out every blemish, and returns the first. Lines stay in place.
std::optional<Blemish> tidy_json(std::string& text);

}  // namespace plait::text
