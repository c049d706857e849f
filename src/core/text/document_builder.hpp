// What the YAML and JSON readers share: building a Document from a parser's events, within limits.
#pragma once

#include "core/text/document.hpp"

namespace plait::text {

class Document::Builder {
 public:
  Builder(std::string_view name, std::size_t most_values);

  /// Whether a map is open, and its next event must be a key.
  bool wants_key() const;
  void key(std::string_view key, int line);
  /// Returns the new node's index. A list or map stays open until close().
  std::size_t add(Node::Kind kind, std::string_view value, int line);
  void close();
  /// Repeats an earlier node, as an alias does.
  void repeat(std::size_t index, int line);

  Document finish() &&;
  [[noreturn]] void fail(int line, std::string_view cause) const;
  [[noreturn]] void refuse_depth(int line) const;
  /// Fails unless that many more values are within the limit.
  void require_room(std::size_t values, int line) const;

 private:
  Span store(std::string_view text);
  void append(Entry entry);

  Document document_;
  std::size_t most_values_;
  std::vector<std::size_t> open_;
  std::optional<Span> key_;
  int key_line_ = 0;
};

}  // namespace plait::text
