#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/node/node.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include "core/text/document_builder.hpp"
#include "core/text/escape.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"

namespace plait::text {
namespace {

class YamlEvents final : public YAML::EventHandler {
 public:
  explicit YamlEvents(Document::Builder& builder) : builder_(builder) {}

  void OnDocumentStart(const YAML::Mark&) override { ++documents_; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // A closing "---" starts a document that holds nothing.
    if (documents_ == 1) add(Node::Kind::null, {}, mark, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) builder_.fail(mark.line + 1, "an alias must refer to a value");
    builder_.repeat(found->second, mark.line + 1);
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                const std::string& value) override {
    if (builder_.wants_key()) {
      builder_.key(value, mark.line + 1);
    } else {
      add(Node::Kind::string, value, mark, anchor);
    }
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    add(Node::Kind::list, {}, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    add(Node::Kind::map, {}, mark, anchor);
  }
  void OnSequenceEnd() override { builder_.close(); }
  void OnMapEnd() override { builder_.close(); }

 private:
  void add(Node::Kind kind, std::string_view value, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (documents_ > 1) builder_.fail(mark.line + 1, "a second document starts here; keep one");
    const std::size_t index = builder_.add(kind, value, mark.line + 1);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = index;
  }

  Document::Builder& builder_;
  std::map<YAML::anchor_t, std::size_t> anchors_;
  int documents_ = 0;
};

/// Checks the limits before parsing, because yaml-cpp holds all of a bracketed list, at some 300
/// bytes for each comma or bracket, before it reports any of it.
void check_size(std::string_view text, Bytes largest, const Document::Builder& builder) {
  if (text.size() > largest) {
    builder.fail(0, fmt::format("the file is larger than the limit of {}", format_size(largest)));
  }
  const auto is_mark = [](char c) {
    return std::string_view(",:?[{").find(c) != std::string::npos;
  };
  const std::size_t most_marks = most_yaml_marks * (largest / largest_yaml);
  if (std::cmp_greater(std::ranges::count_if(text, is_mark), most_marks)) {
    builder.fail(0,
                 fmt::format("the file has more than the limit of {} commas, colons and brackets",
                             most_marks));
  }
  std::size_t depth = 0;
  std::size_t bracketed = 0;
  for (const char c : text) {
    if (c == '[' || c == '{') ++depth;
    if ((c == ']' || c == '}') && depth > 0) --depth;
    bracketed = depth == 0 ? 0 : bracketed + (is_mark(c) ? 1 : 0);
    if (bracketed > most_yaml_marks) {
      builder.fail(0, fmt::format("one pair of brackets holds more than the limit of {} commas, "
                                  "colons and brackets",
                                  most_yaml_marks));
    }
  }
}

/// Reports common typos, for which yaml-cpp would name the wrong line.
void check_lines(std::string_view text, const Document::Builder& builder) {
  std::size_t depth = 0;
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    line = line.substr(0, line.find(" #"));

    if (depth == 0 && line.substr(0, line.find_first_not_of(" \t")).find('\t') != line.npos) {
      builder.fail(number, "YAML does not allow tabs in indentation; use spaces");
    }
    const std::size_t after_key = line.find_first_not_of(" -_abcdefghijklmnopqrstuvwxyz");
    if (after_key != line.npos && line.substr(after_key).starts_with("\uFF1A")) {
      builder.fail(number, "this colon is full-width; write ': '");
    }
    for (const char c : line) {
      if (c == '[' || c == '{') ++depth;
      if ((c == ']' || c == '}') && depth > 0) --depth;
    }
  }
}

}  // namespace

Document Document::from_yaml(std::string_view text, std::string_view name_in_errors,
                             Bytes largest) {
  Builder builder(name_in_errors, most_yaml_values * (largest / largest_yaml));
  check_size(text, largest, builder);
  check_lines(text, builder);
  std::istringstream stream(with_plain_spaces(text));
  YamlEvents events(builder);
  try {
    YAML::Parser parser(stream);
    // At a stray comma yaml-cpp yields empty documents without end.
    for (int documents = 1; parser.HandleNextDocument(events); ++documents) {
      if (documents > 2) builder.fail(0, "this is not valid YAML: stray text follows the document");
    }
  } catch (const YAML::Exception& error) {
    builder.fail(error.mark.line + 1,
                 fmt::format("this is not valid YAML ({}); check the indentation, brackets and "
                             "colons here and on the line before",
                             printable(error.msg.substr(0, 100))));
  }
  return std::move(builder).finish();
}

}  // namespace plait::text
