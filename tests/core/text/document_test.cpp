#include "core/text/document.hpp"

#include "core/text/refusal.hpp"

namespace plait::text {
namespace {

TEST(Document, YamlKeepsLinesAndExpandsAliases) {
  const Document document = Document::from_yaml(
      "---\n# 注释\nFirst-Key: &a [1, \"2\"]\n\nsecond:\u00A0*a\n---\n", "d.yaml");
  const Node root = document.root();
  EXPECT_EQ(root.require("first_key").line(), 3);
  EXPECT_EQ(root.require("second").line(), 5);
  EXPECT_EQ(root.require("second").items().at(1).whole(0, 9), 2);
}

TEST(Document, YamlErrorsNameLineAndFix) {
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 30; ++i) {
    const std::string last = "*a" + std::to_string(i - 1);
    bomb.append("a" + std::to_string(i))
        .append(": &a" + std::to_string(i))
        .append(" [" + last)
        .append(", " + last)
        .append("]\n");
  }
  expect_refusals(
      [](std::string_view text) {
        const Document document = Document::from_yaml(text, "d.yaml");
        document.root().allow_only({"size", "name"});
        document.root().require("size").whole(1, 9);
      },
      {{"size: 1\nSIZE: 2", "d.yaml:2: duplicate key 'SIZE', first given on line 1"},
       {"name: a\nsiez: 2", "d.yaml:2: unknown key 'siez'; did you mean 'size'?"},
       {"name: a", "the file lacks the key 'size'"},
       {"\nsize:\nname: a", "d.yaml:2: 'size' has no value"},
       {"size: [1]", "takes one value"},
       {"size: 10", "d.yaml:1: 'size': '10' is out of range"},
       {"size:1", "with a space after the colon"},
       {"name: a\nsize：1", "d.yaml:2: this colon is full-width"},
       {"name:\n\tsize: 1", "d.yaml:2: YAML does not allow tabs"},
       {"name: a\nsize: [1", "not valid YAML"},
       {"size: 1\n---\nsize: 2", "d.yaml:3: a second document"},
       {",", "not valid YAML"},
       {"[a]: 1", "a key must be a plain word"},
       {"size: &a [*a]", "refers to itself"},
       {bomb, "limit of 500000 values"},
       {repeated("[", 40) + repeated("]", 40), "limit of 32 levels"},
       {"a: &a " + repeated("[", 20) + repeated("]", 20) + "\nb: " + repeated("[", 20) + "*a" +
            repeated("]", 20),
        "d.yaml:2: values nest deeper"},
       {"a: &a " + std::string(100'000, 'x') + "\nb: [" + repeated("*a,", 200) + "]",
        "limit of 16 MiB of text"},
       {repeated("[\"]\",", 100'001), "limit of 200000 commas, colons and brackets"},
       {repeated("- ", 1000), "limit of 32 levels"},
       {std::string(largest_yaml + 1, '#'), "limit of 1 MiB"}});
}

TEST(Document, JsonKeepsLinesAndTypes) {
  const Document document = Document::from_json("{\"a\": [\n1\n, \"1\"],\n\"b\": null}", "d.json");
  const std::vector<Node> items = document.root().require("a").items();
  EXPECT_EQ(items.at(0).kind(), Node::Kind::literal);
  EXPECT_EQ(items.at(0).line(), 2);
  EXPECT_EQ(items.at(1).kind(), Node::Kind::string);
  EXPECT_EQ(document.root().require("b").line(), 4);
  expect_refusals(
      [](std::string_view text) { Document::from_json(text, "d.json"); },
      {{"", "d.json: the file is empty"},
       // It is counted before it is parsed, so the slip on line 1 is never reached.
       {"[x,\n" + repeated("0,", most_json_values), "d.json:2: the file expands to more than"},
       {"[1,\n\n]", "d.json:3: JSON syntax error"},
       {repeated("[", 100'000), "limit of 32 levels"}});
}

TEST(Document, TidyingJsonLeavesStringsAndLinesAlone) {
  std::string json = "[\"a,]\\\"//\", // b\n/* c\n*/]";
  EXPECT_THAT(tidy_json(json), testing::Optional(testing::FieldsAre(1, "comment")));
  EXPECT_FALSE(tidy_json(json));
  EXPECT_EQ(json, "[\"a,]\\\"//\"      \n    \n  ]");
}

}  // namespace
}  // namespace plait::text
