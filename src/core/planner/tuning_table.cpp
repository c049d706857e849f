#include "core/planner/tuning_table.hpp"

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <functional>
#include <map>

#include "core/base/enums.hpp"
#include "core/fabric/call.hpp"
#include "core/text/document.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"

namespace plait {
namespace {

TuningTable::Row parse_row(const text::Node& node) {
  node.allow_only({"op", "from", "to", "algorithm", "vendor"});
  TuningTable::Row row{.op = node.require("op").as(
                           [](auto word) { return text::choose_value("operator", word, all_ops); }),
                       .from = node.require("from").as(text::parse_size),
                       .to = node.require("to").as(text::parse_size),
                       .algorithm = std::string(node.require("algorithm").scalar()),
                       .line = node.line()};
  if (const auto vendor = node.find("vendor")) {
    row.vendor =
        vendor->as([](auto word) { return text::choose("value", word, {"false", "true"}); }) == 1;
  }
  if (row.from > row.to) node.fail("'from' is above 'to'; swap them");
  if (takes_counts(row.op) || is_point_to_point(row.op)) {
    node.fail(
        fmt::format("the ranks of a {} know no common size, so it cannot be tuned", name(row.op)));
  }
  return row;
}

TuningTable::Section parse_section(const text::Node& node) {
  node.allow_only({"product", "servers", "rows"});
  TuningTable::Section section{std::string(node.require("product").scalar())};
  for (const text::Node& server : node.require("servers").items()) {
    section.servers.push_back(server.whole(1, most_ranks));
  }
  for (const text::Node& entry : node.require("rows").items()) {
    TuningTable::Row row = parse_row(entry);
    for (const TuningTable::Row& earlier : section.rows) {
      if (earlier.op == row.op && earlier.from <= row.to && row.from <= earlier.to) {
        entry.fail(fmt::format("its sizes overlap those of line {}", earlier.line));
      }
    }
    section.rows.push_back(std::move(row));
  }
  return section;
}

// Products and plugins can have any name, so names are always quoted.
void emit_row(YAML::Emitter& yaml, const TuningTable::Row& row) {
  yaml << YAML::Flow << YAML::BeginMap;
  yaml << "op" << std::string(name(row.op));
  yaml << "from" << text::format_size(row.from);
  yaml << "to" << text::format_size(row.to);
  yaml << "algorithm" << YAML::DoubleQuoted << row.algorithm;
  if (row.vendor) yaml << "vendor" << true;
  yaml << YAML::EndMap;
}

void emit_section(YAML::Emitter& yaml, const TuningTable::Section& section) {
  yaml << YAML::BeginMap << "product" << YAML::DoubleQuoted << section.product;
  yaml << "servers" << YAML::Flow << YAML::BeginSeq;
  for (const int ranks : section.servers) yaml << ranks;
  yaml << YAML::EndSeq << "rows" << YAML::BeginSeq;
  for (const TuningTable::Row& row : section.rows) emit_row(yaml, row);
  yaml << YAML::EndSeq << YAML::EndMap;
}

bool same_shape(const TuningTable::Section& a, const TuningTable::Section& b) {
  return text::same_name(a.product, b.product) && a.servers == b.servers;
}

}  // namespace

TuningTable::Section TuningTable::section_for(const Team& team) {
  std::map<int, int> ranks_on;
  for (const Rank member : team.members()) ++ranks_on[team.cluster().place(member).server];
  Section section{team.cluster().product().name};
  for (const auto& [_, ranks] : ranks_on) section.servers.push_back(ranks);
  return section;
}

TuningTable TuningTable::parse(std::string_view text, std::string_view name_in_errors) {
  const auto document = text::Document::from_yaml(text, name_in_errors);
  const text::Node root = document.root();
  const text::Node stated = root.require("version");
  if (stated.whole(1, 1'000'000) > version) {
    stated.fail(
        fmt::format("this Plait reads tuning tables up to version {}; upgrade it, or run "
                    "'plait tune' again",
                    version));
  }
  root.allow_only({"version", "communicators"});
  TuningTable table;
  for (const text::Node& node : root.require("communicators").items()) {
    Section section = parse_section(node);
    if (std::ranges::any_of(table.sections, std::bind_front(same_shape, section))) {
      node.fail("an earlier entry has the same product and servers; merge their rows");
    }
    table.sections.push_back(std::move(section));
  }
  return table;
}

std::string TuningTable::write() const {
  YAML::Emitter yaml;
  yaml << YAML::BeginMap << "version" << version << "communicators" << YAML::BeginSeq;
  for (const Section& section : sections) emit_section(yaml, section);
  yaml << YAML::EndSeq << YAML::EndMap;
  return std::string(yaml.c_str()) + '\n';
}

const TuningTable::Section* TuningTable::find(const Team& team) const {
  const auto found = std::ranges::find_if(sections, std::bind_front(same_shape, section_for(team)));
  return found == sections.end() ? nullptr : &*found;
}

const TuningTable::Row* row_for(const TuningTable::Section& section, const Call& call) {
  const Bytes bytes = std::max(call.input.total(), call.output.total());
  const auto found = std::ranges::find_if(section.rows, [&](const TuningTable::Row& row) {
    return row.op == call.op && row.from <= bytes && bytes <= row.to;
  });
  return found == section.rows.end() ? nullptr : &*found;
}

}  // namespace plait
