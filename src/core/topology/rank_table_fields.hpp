// Reads the fields of a rank table by HCCL's rules, and decides what a broken rule leads to.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/document.hpp"
#include "core/topology/rank_table.hpp"

namespace plait {

class RankTableFields {
 public:
  using Code = RankTableError::Code;
  using Node = text::Node;

  RankTableFields(std::string_view file, Strictness strictness)
      : file_(file), strictness_(strictness) {}

  /// Throws RankTableError, for a table that cannot be understood even leniently.
  [[noreturn]] void refuse(Code code, int line, std::string_view cause) const;
  /// For a table that can be understood, but that HCCL refuses. A strict reader throws. A lenient
  /// one keeps a warning, once for each `topic`.
  void object(Code code, int line, std::string_view topic, std::string_view cause);
  std::vector<std::string> take_warnings() { return std::move(warnings_); }

  text::Document parse(std::string bytes);

  std::optional<Node> find(const Node& map, std::string_view key);
  Node require(const Node& map, std::string_view key);
  /// For a key that HCCL needs, but a prediction does not: its absence goes to `object`.
  std::optional<Node> expect(const Node& map, std::string_view key);

  std::vector<Node> list(const Node& node) const;
  std::string_view string(const Node& node);
  /// Written as a string before version 2.0, and as a number from then on.
  int whole(const Node& node, int most);
  /// Calls `object` unless the node is absent, or holds `actual`.
  void check_count(const std::optional<Node>& node, std::size_t actual);
  void expect_numbers() { numbers_ = true; }

 private:
  std::string_view scalar(const Node& node) const;

  std::string_view file_;
  Strictness strictness_;
  bool numbers_ = false;
  std::set<std::string, std::less<>> topics_;
  std::vector<std::string> warnings_;
};

}  // namespace plait
