#include "core/planner/tuning_table.hpp"

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "core/base/enums.hpp"
#include "core/fabric/call.hpp"
#include "core/forest/forest.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"

namespace plait {
namespace {

bool is_set(const text::Node& node, std::string_view key) {
  const auto value = node.find(key);
  return value &&
         value->as([](auto word) { return text::choose("value", word, {"false", "true"}); }) == 1;
}

TuningTable::Row parse_row(const text::Node& node) {
  node.allow_only({"op", "from", "to", "algorithm", "vendor", "schedule"});
  TuningTable::Row row{.op = node.require("op").as(
                           [](auto word) { return text::choose_value("operator", word, all_ops); }),
                       .from = node.require("from").as(text::parse_size),
                       .to = node.require("to").as(text::parse_size),
                       .algorithm = std::string(node.require("algorithm").scalar()),
                       .line = node.line()};
  row.vendor = is_set(node, "vendor");
  if (const auto schedule = node.find("schedule")) row.schedule = schedule->whole(0, 1'000'000);
  if (row.from > row.to) node.fail("'from' is above 'to'; swap them");
  if (takes_counts(row.op) || is_point_to_point(row.op)) {
    node.fail(
        fmt::format("the ranks of a {} know no common size, so it cannot be tuned", name(row.op)));
  }
  return row;
}

std::vector<int> parse_numbers(const text::Node& list, int least, int most) {
  std::vector<int> numbers;
  for (const text::Node& item : list.items()) numbers.push_back(item.whole(least, most));
  return numbers;
}

int ranks_on(const std::vector<int>& servers) {
  return static_cast<int>(std::min<std::int64_t>(
      std::reduce(servers.begin(), servers.end(), std::int64_t{0}), most_ranks + 1));
}

void parse_schedules(const text::Node& node, TuningTable::Section& section) {
  const auto schedules = node.find("schedules");
  if (!schedules) return;
  const int ranks = ranks_on(section.servers);
  section.has_dead_parts = is_set(node, "dead_parts");
  const text::Node npus = node.require("npus");
  section.npus = parse_numbers(npus, 0, forest::most_ranks * largest_server);
  if (std::ssize(section.npus) != ranks) {
    npus.fail(fmt::format("'npus' must have an entry for each of the {} ranks", ranks));
  }
  for (const text::Node& entry : schedules->items()) {
    const int made_for = section.schedules.emplace_back(entry.as(forest::decode)).ranks;
    if (made_for == ranks) continue;
    entry.fail(fmt::format("this schedule is for {} ranks, but 'servers' has {}", made_for, ranks));
  }
}

void check_schedule(const text::Node& node, const TuningTable::Row& row,
                    const TuningTable::Section& section) {
  if (!row.schedule) return;
  if (!text::same_name(row.algorithm, forest::algorithm_name)) {
    node.fail("only the algorithm 'forest' takes a schedule");
  }
  if (*row.schedule >= std::ssize(section.schedules)) {
    node.fail(
        fmt::format("schedule {} is missing; the file may have been cut short", *row.schedule));
  }
  if (const Op op = section.schedules[*row.schedule].op; op != row.op) {
    node.fail(fmt::format("schedule {} is for {}, and not for {}", *row.schedule, name(op),
                          name(row.op)));
  }
}

TuningTable::Section parse_section(const text::Node& node) {
  node.allow_only({"product", "servers", "rows", "npus", "dead_parts", "schedules"});
  TuningTable::Section section{std::string(node.require("product").scalar()),
                               parse_numbers(node.require("servers"), 1, most_ranks)};
  parse_schedules(node, section);
  for (const text::Node& entry : node.require("rows").items()) {
    TuningTable::Row row = parse_row(entry);
    check_schedule(entry, row, section);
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
  if (row.schedule) yaml << "schedule" << *row.schedule;
  yaml << YAML::EndMap;
}

void emit_numbers(YAML::Emitter& yaml, const char* key, const std::vector<int>& numbers) {
  yaml << key << YAML::Flow << YAML::BeginSeq;
  for (const int number : numbers) yaml << number;
  yaml << YAML::EndSeq;
}

void emit_section(YAML::Emitter& yaml, const TuningTable::Section& section) {
  yaml << YAML::BeginMap << "product" << YAML::DoubleQuoted << section.product;
  emit_numbers(yaml, "servers", section.servers);
  yaml << "rows" << YAML::BeginSeq;
  for (const TuningTable::Row& row : section.rows) emit_row(yaml, row);
  yaml << YAML::EndSeq;
  if (!section.schedules.empty()) {
    emit_numbers(yaml, "npus", section.npus);
    if (section.has_dead_parts) yaml << "dead_parts" << true;
    yaml << "schedules" << YAML::BeginSeq;
    for (const auto& schedule : section.schedules) yaml << forest::encode(schedule);
    yaml << YAML::EndSeq;
  }
  yaml << YAML::EndMap;
}

[[noreturn]] void refuse_other_cluster(const TuningTable& table,
                                       const TuningTable::Section& present) {
  text::fail_at(
      table.file, 0,
      fmt::format("its schedules were made for {} ranks on {} servers of {}, and do not fit these "
                  "{} ranks on {} of {} as they are placed; run 'plait tune' for this cluster",
                  ranks_on(table.cluster_servers), table.cluster_servers.size(),
                  text::quote(table.sections.front().product), ranks_on(present.servers),
                  present.servers.size(), text::quote(present.product)));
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

std::vector<int> npus_of(const Team& team) {
  std::map<int, int> servers;
  std::vector<int> npus;
  for (const Rank member : team.members()) {
    const Place& place = team.cluster().place(member);
    const int server = servers.try_emplace(place.server, servers.size()).first->second;
    npus.push_back(server * team.cluster().product().npus_per_server + place.device);
  }
  return npus;
}

TuningTable TuningTable::parse(std::string_view text, std::string_view name_in_errors) {
  const auto document = text::Document::from_yaml(text, name_in_errors, largest_file);
  const text::Node root = document.root();
  const text::Node stated = root.require("version");
  if (stated.whole(1, 1'000'000) > version) {
    stated.fail(
        fmt::format("this Plait reads tuning tables up to version {}; upgrade it, or run "
                    "'plait tune' again",
                    version));
  }
  root.allow_only({"version", "cluster", "communicators"});
  TuningTable table{.file = std::string(name_in_errors)};
  for (const text::Node& node : root.require("communicators").items()) {
    Section section = parse_section(node);
    if (std::ranges::any_of(table.sections, std::bind_front(same_shape, section))) {
      node.fail("an earlier entry has the same product and servers; merge their rows");
    }
    table.sections.push_back(std::move(section));
  }
  if (table.has_schedules()) {
    table.cluster_servers = parse_numbers(root.require("cluster"), 1, most_ranks);
  }
  return table;
}

std::string TuningTable::write() const {
  YAML::Emitter yaml;
  yaml << YAML::BeginMap << "version" << (has_schedules() ? version : 1);
  if (has_schedules()) emit_numbers(yaml, "cluster", cluster_servers);
  yaml << "communicators" << YAML::BeginSeq;
  for (const Section& section : sections) emit_section(yaml, section);
  yaml << YAML::EndSeq << YAML::EndMap;
  return std::string(yaml.c_str()) + '\n';
}

bool TuningTable::has_schedules() const {
  return std::ranges::any_of(sections, [](const Section& one) { return !one.schedules.empty(); });
}

void TuningTable::require_made_for(const Cluster& cluster) const {
  if (!has_schedules()) return;
  const Team all(cluster);
  if (all.size() != ranks_on(cluster_servers)) refuse_other_cluster(*this, section_for(all));
  find(all);
}

const TuningTable::Section* TuningTable::find(const Team& team) const {
  const Section shape = section_for(team);
  const auto found = std::ranges::find_if(sections, std::bind_front(same_shape, shape));
  const Section* section = found == sections.end() ? nullptr : &*found;
  if (!has_schedules()) return section;
  const bool sits_elsewhere =
      section != nullptr && !section->schedules.empty() && section->npus != npus_of(team);
  const bool is_whole = team.size() >= ranks_on(cluster_servers);
  if (!text::same_name(shape.product, sections.front().product) ||
      (is_whole && (shape.servers != cluster_servers || sits_elsewhere))) {
    refuse_other_cluster(*this, shape);
  }
  return section;
}

const TuningTable::Row* row_for(const TuningTable::Section& section, const Call& call) {
  const Bytes bytes = std::max(call.input.total(), call.output.total());
  const auto found = std::ranges::find_if(section.rows, [&](const TuningTable::Row& row) {
    return row.op == call.op && row.from <= bytes && bytes <= row.to;
  });
  if (found != section.rows.end()) return &*found;
  const TuningTable::Row* nearest = nullptr;
  const auto distance = [&](const TuningTable::Row& row) {
    return bytes < row.from ? row.from - bytes : bytes - std::min(bytes, row.to);
  };
  for (const TuningTable::Row& row : section.rows) {
    // Ranks know an AllGatherV's or ReduceScatterV's size alike, and its schedule takes any shares.
    if (!section.has_dead_parts || !row.schedule || row.op != forest::tabled_op(call.op)) continue;
    if (nearest == nullptr || distance(row) < distance(*nearest)) nearest = &row;
  }
  return nearest;
}

}  // namespace plait
