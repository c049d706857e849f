#include "core/text/document.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/text/document_builder.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"

namespace plait::text {

Node::Kind Node::kind() const { return document_->entries_[index_].kind; }
int Node::line() const { return document_->entries_[index_].line; }
std::string_view Node::key() const { return document_->view(document_->entries_[index_].key); }

std::string Node::label() const {
  if (index_ == 0) return "the file";
  return key().empty() ? "this item" : quote(key());
}

std::vector<Node> Node::children() const {
  const auto& entries = document_->entries_;
  std::vector<Node> nodes;
  for (std::size_t at = index_ + 1; at < index_ + entries[index_].size; at += entries[at].size) {
    nodes.push_back({*document_, at});
  }
  return nodes;
}

std::string_view Node::scalar() const {
  if (kind() == Kind::null) fail(label() + " has no value");
  if (kind() == Kind::list) fail(label() + " takes one value, not a list");
  if (kind() == Kind::map) fail(label() + " takes one value, not keys; check the indentation");
  return document_->view(document_->entries_[index_].value);
}

std::vector<Node> Node::items() const {
  if (kind() != Kind::list && kind() != Kind::null) {
    fail(label() + " must be a list: write [a, b], or start each item with '- '");
  }
  return children();
}

void Node::require_map() const {
  if (kind() == Kind::map || kind() == Kind::null) return;
  fail(label() + " must hold keys, each written as 'key: value' with a space after the colon");
}

std::vector<Node> Node::entries() const {
  require_map();
  std::vector<Node> nodes = children();
  std::map<std::string, int> lines;
  for (const Node& node : nodes) {
    const auto [first, fresh] = lines.emplace(bare_name(node.key()), node.line());
    if (!fresh) {
      node.fail(fmt::format("duplicate key {}, first given on line {}; remove one",
                            quote(node.key()), first->second));
    }
  }
  return nodes;
}

void Node::allow_only(const std::vector<std::string_view>& keys) const {
  for (const Node& node : entries()) node.blame([&] { choose("key", node.key(), keys); });
}

void Node::allow_version(int version) const {
  const std::optional<Node> stated = find("version");
  if (!stated || stated->whole(0, 1'000'000) == version) return;
  stated->fail(fmt::format("this Plait reads version {}, not {}", version, stated->scalar()));
}

std::optional<Node> Node::find(std::string_view key) const {
  require_map();
  for (const Node& node : children()) {
    if (same_name(node.key(), key)) return node;
  }
  return std::nullopt;
}

Node Node::require(std::string_view key) const {
  const std::optional<Node> node = find(key);
  if (!node) fail(fmt::format("{} lacks the key '{}'", label(), key));
  return *node;
}

int Node::whole(int least, int most) const {
  return static_cast<int>(as([&](std::string_view t) { return parse_whole(t, least, most); }));
}

void Node::fail(std::string_view cause) const { fail_at(document_->name_, line(), cause); }

std::string_view Document::view(Span span) const {
  return std::string_view(characters_).substr(span.start, span.length);
}

Document::Builder::Builder(std::string_view name, std::size_t most_values)
    : most_values_(most_values) {
  document_.name_ = name;
}

bool Document::Builder::wants_key() const {
  return !key_ && !open_.empty() && document_.entries_[open_.back()].kind == Node::Kind::map;
}

void Document::Builder::key(std::string_view key, int line) {
  key_ = store(key);
  key_line_ = line;
}

std::size_t Document::Builder::add(Node::Kind kind, std::string_view value, int line) {
  const std::size_t index = document_.entries_.size();
  const bool opens = kind == Node::Kind::list || kind == Node::Kind::map;
  append({.kind = kind, .line = line, .value = store(value)}, open_.size() + (opens ? 1 : 0));
  if (opens) open_.push_back(index);
  return index;
}

void Document::Builder::close() {
  auto& entries = document_.entries_;
  entries[open_.back()].size = static_cast<std::uint32_t>(entries.size() - open_.back());
  open_.pop_back();
}

void Document::Builder::repeat(std::size_t index, int line) {
  if (std::ranges::find(open_, index) != open_.end()) fail(line, "an alias refers to itself");
  auto& entries = document_.entries_;
  Entry first = entries[index];
  first.line = line;
  const bool opens = first.kind == Node::Kind::list || first.kind == Node::Kind::map;
  const std::size_t depth = open_.size() + (opens ? 1 : 0);
  append(first, depth);
  repeated_text_ += first.value.length;
  for (std::size_t at = index + 1; at < index + first.size; ++at) {
    Entry entry = entries[at];
    repeated_text_ += entry.key.length + entry.value.length;
    push(entry, depth + entry.depth - first.depth, line);
  }
  if (repeated_text_ > most_yaml_text) {
    fail(line, fmt::format("aliases expand to more than the limit of {} of text",
                           format_size(most_yaml_text)));
  }
}

Document Document::Builder::finish() && {
  if (document_.entries_.empty()) add(Node::Kind::null, {}, 1);
  return std::move(document_);
}

void Document::Builder::fail(int line, std::string_view cause) const {
  fail_at(document_.name_, line, cause);
}

void Document::Builder::check_limits(std::size_t values, std::size_t depth, int line) const {
  if (depth > deepest_nesting) {
    fail(line, fmt::format("values nest deeper than the limit of {} levels", deepest_nesting));
  }
  if (values > most_values_) {
    fail(line, fmt::format("the file expands to more than the limit of {} values", most_values_));
  }
}

Document::Span Document::Builder::store(std::string_view text) {
  const auto start = static_cast<std::uint32_t>(document_.characters_.size());
  document_.characters_ += text;
  return {start, static_cast<std::uint32_t>(text.size())};
}

void Document::Builder::append(Entry entry, std::size_t depth) {
  if (wants_key()) fail(entry.line, "a key must be a plain word");
  entry.key = key_.value_or(Span{});
  if (key_) entry.line = key_line_;
  key_.reset();
  push(entry, depth, entry.line);
}

void Document::Builder::push(Entry entry, std::size_t depth, int line) {
  check_limits(document_.entries_.size() + 1, depth, line);
  entry.depth = static_cast<std::uint8_t>(depth);
  document_.entries_.push_back(entry);
}

}  // namespace plait::text
