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
  void check_limits(std::size_t values, std::size_t depth, int line) const;

 private:
  Span store(std::string_view text);
  /// Under the key that waits for it, if any.
  void append(Entry entry, std::size_t depth);
  void push(Entry entry, std::size_t depth, int line);

  Document document_;
  std::size_t most_values_;
  Bytes repeated_text_ = 0;
  std::vector<std::size_t> open_;
  std::optional<Span> key_;
  int key_line_ = 0;
};

}  // namespace plait::text
