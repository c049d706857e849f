#include "core/topology/rank_table_fields.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"

namespace plait {

void RankTableFields::refuse(Code code, int line, std::string_view cause) const {
  throw RankTableError(code, text::located(file_, line, cause));
}

void RankTableFields::object(Code code, int line, std::string_view topic, std::string_view cause) {
  if (strictness_ == Strictness::vendor) refuse(code, line, cause);
  if (!topics_.emplace(topic).second) return;
  warnings_.push_back(
      text::located(file_, line, fmt::format("HCCL would reject this table: {}", cause)));
}

text::Document RankTableFields::parse(std::string bytes) try {
  if (strictness_ == Strictness::lenient) {
    bool converted = false;
    bytes = text::decode(std::move(bytes), file_, &converted);
    if (converted) object(Code::para, 0, "encoding", "it is not UTF-8");
    if (const auto blemish = text::tidy_json(bytes)) {
      object(Code::para, blemish->line, "syntax",
             fmt::format("JSON syntax error: remove this {}", blemish->what));
    }
  }
  if (text::count_word(bytes, "\"device_id\"") > most_ranks) {
    refuse(Code::para, 0,
           fmt::format("the table lists more than the limit of {} ranks", most_ranks));
  }
  return text::Document::from_json(bytes, file_);
} catch (const InputError& error) {
  throw RankTableError(Code::para, error.what());
}

std::optional<text::Node> RankTableFields::find(const Node& map, std::string_view key) {
  if (map.kind() != Node::Kind::map) {
    refuse(Code::para, map.line(), fmt::format("expected an object with the key '{}'", key));
  }
  // HCCL matches keys exactly, and takes the last of equal ones.
  const bool lenient = strictness_ == Strictness::lenient;
  std::optional<Node> found;
  for (const Node& node : map.children()) {
    const std::string_view written = node.key();
    const bool other_case = lenient && written.size() == key.size() && text::lower(written) == key;
    if (written != key && !other_case) continue;
    if (found && lenient) {
      refuse(Code::para, node.line(),
             fmt::format("duplicate key '{}', first given on line {}; remove one", key,
                         found->line()));
    }
    found = node;
  }
  if (found && found->key() != key) {
    object(Code::not_found, found->line(), "case",
           fmt::format("{} must be written '{}'", text::quote(found->key()), key));
  }
  return found;
}

text::Node RankTableFields::require(const Node& map, std::string_view key) {
  if (const std::optional<Node> node = find(map, key)) return *node;
  for (const Node& node : map.children()) {
    // "device_ip" resembles "device_id", but is a key of its own and not a misspelling.
    if (node.key() != "device_ip" && text::closest(node.key(), {key}) &&
        node.key().size() + 3 > key.size()) {
      refuse(Code::not_found, node.line(),
             fmt::format("unknown key {}; did you mean '{}'?", text::quote(node.key()), key));
    }
  }
  refuse(Code::not_found, map.line(), fmt::format("the key '{}' is missing from this object", key));
}

std::optional<text::Node> RankTableFields::expect(const Node& map, std::string_view key) {
  const std::optional<Node> node = find(map, key);
  if (!node)
    object(Code::not_found, map.line(), key,
           fmt::format("the key '{}' is missing from this object", key));
  return node;
}

std::vector<text::Node> RankTableFields::list(const Node& node) const {
  if (node.kind() != Node::Kind::list) {
    refuse(Code::para, node.line(), fmt::format("{} must be a list", text::quote(node.key())));
  }
  return node.children();
}

std::string_view RankTableFields::scalar(const Node& node) const {
  if (node.kind() != Node::Kind::string && node.kind() != Node::Kind::literal) {
    refuse(
        Code::para, node.line(),
        fmt::format("{} {}", text::quote(node.key()),
                    node.kind() == Node::Kind::null ? "has no value" : "must be a single value"));
  }
  return node.scalar();
}

std::string_view RankTableFields::string(const Node& node) {
  const std::string_view value = scalar(node);
  if (node.kind() != Node::Kind::string) {
    object(Code::para, node.line(), "types",
           fmt::format("{} is not a string; write \"{}\"", node.key(), value.substr(0, 30)));
  }
  return value;
}

int RankTableFields::whole(const Node& node, int most) {
  const std::string_view written = numbers_ ? scalar(node) : string(node);
  int value = 0;
  try {
    value = static_cast<int>(text::parse_whole(written, 0, most));
  } catch (const InputError& error) {
    refuse(Code::para, node.line(), fmt::format("{}: {}", node.key(), error.what()));
  }
  if (numbers_ && node.kind() == Node::Kind::string) {
    object(Code::para, node.line(), "types",
           fmt::format("{} is not a number; write {} without quotes", node.key(), value));
  } else if (written.find_first_not_of("0123456789") != std::string_view::npos) {
    object(Code::para, node.line(), "digits",
           fmt::format("{} must be plain digits; write {}", node.key(), value));
  }
  return value;
}

void RankTableFields::check_count(const std::optional<Node>& node, std::size_t actual) {
  if (!node) return;
  if (const std::size_t stated = whole(*node, std::numeric_limits<int>::max()); stated != actual) {
    object(Code::para, node->line(), node->key(),
           fmt::format("{} is {}, but the table lists {}", node->key(), stated, actual));
  }
}

}  // namespace plait
