#include "replay/step_writer.hpp"

#include <fmt/format.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emittermanip.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/base/log.hpp"
#include "core/text/escape.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "replay/repeats.hpp"
#include "replay/step_file.hpp"
#include "service/groups.hpp"

namespace plait::replay {
namespace {

/// As it must be written between braces.
std::string yaml_scalar(const std::string& value) {
  YAML::Emitter yaml;
  yaml << YAML::Flow << YAML::BeginSeq << value << YAML::EndSeq;
  return {yaml.c_str() + 1, yaml.size() - 2};
}

std::string one_or_list(const std::vector<std::string>& values) {
  return values.size() == 1 ? values.front() : fmt::format("[{}]", fmt::join(values, ", "));
}

std::string duration_text(Seconds time) {
  if (time == 0) return "0";
  return time < 1e-3 ? fmt::format("{:.12g}us", time * 1e6) : fmt::format("{:.12g}ms", time * 1e3);
}

/// The reader ignores letter case, and in keys also '-' and '_'.
class DistinctNames {
 public:
  std::string fresh(const std::string& wanted) {
    const std::string base = wanted.empty() ? "unnamed" : text::printable(wanted);
    std::string name = base;
    for (int& copies = copies_[base]; !taken_.insert(text::bare_name(name)).second;) {
      name = fmt::format("{}.{}", base, ++copies + 1);
    }
    return yaml_scalar(name);
  }

  const std::string& of(const std::string& name) {
    std::string& written = written_[name];
    if (written.empty()) written = fresh(name);
    return written;
  }

 private:
  std::set<std::string> taken_;
  std::unordered_map<std::string, int> copies_;
  std::unordered_map<std::string, std::string> written_;
};

std::string members_text(const std::vector<std::vector<Rank>>& members) {
  const auto listed = [](const std::vector<Rank>& ranks) {
    return yaml_scalar(text::format_ranks(ranks));
  };
  if (members.size() == 1) return "ranks: " + listed(members.front());
  std::vector<Rank> all;
  for (const std::vector<Rank>& group : members) all.insert(all.end(), group.begin(), group.end());
  std::ranges::sort(all);
  const auto size = static_cast<int>(members.front().size());
  const auto second = size == 1 ? all.begin() + 1 : std::ranges::find(all, members.front()[1]);
  const auto stride = static_cast<int>(second - all.begin());
  if (stride > 0 && all.size() % (static_cast<std::size_t>(size) * stride) == 0) {
    auto tiles = tile_groups(static_cast<int>(all.size()), size, stride);
    for (std::vector<Rank>& tile : tiles) {
      for (Rank& member : tile) member = all[member];
    }
    if (tiles == members) {
      return fmt::format("ranks: {}, layout: \"{}:{}\"", listed(all),
                         stride == 1 ? "consecutive" : fmt::format("strided:{}", stride), size);
    }
  }
  std::vector<std::string> lists(members.size());
  std::ranges::transform(members, lists.begin(), listed);
  return fmt::format("members: [{}]", fmt::join(lists, ", "));
}

std::string size_text(const Collective& collective, std::size_t ranks) {
  std::vector<std::string> rows;
  if (!collective.messages.empty() || collective.op == Op::batch_sendrecv) {
    for (const auto& [from, to, count] : collective.messages) {
      rows.push_back(fmt::format("[{}, {}, {}]", from, to, count));
    }
    return fmt::format(", messages: [{}]", fmt::join(rows, ", "));
  }
  if (!collective.counts.empty()) {
    // Rows are strings, since a table of numbers would exceed the limits on YAML much sooner.
    for (std::size_t first = 0; first < collective.counts.size(); first += ranks) {
      rows.push_back(
          fmt::format("{}", fmt::join(std::span(collective.counts).subspan(first, ranks), " ")));
    }
    if (std::ranges::count(rows, rows.front()) == std::ssize(rows)) rows.resize(1);
    return fmt::format(", counts: [{}]", fmt::join(rows, ", "));
  }
  if (collective.op == Op::barrier) return "";
  std::string size = text::format_size(whole_bytes(collective, static_cast<int>(ranks)));
  std::erase(size, ' ');
  return ", bytes: " + size;
}

class StepFileWriter {
 public:
  explicit StepFileWriter(const Step& step) {
    streams_.of("main");
    std::unordered_map<const Action*, int> item_of_action;
    std::unordered_map<std::string, int> item_of_entry;
    std::vector<int> items;
    items.reserve(step.actions.size());
    for (const auto& action : step.actions) {
      const auto [item, is_new] = item_of_action.try_emplace(action.get());
      if (is_new) {
        const auto [entry, is_first] =
            item_of_entry.try_emplace(entry_of(*action), entries_.size());
        if (is_first) entries_.push_back(entry->first);
        item->second = entry->second;
      }
      items.push_back(item->second);
    }
    sequence_ = find_repeats(std::move(items));
  }

  std::string write() const {
    std::string yaml = fmt::format("groups:\n{}steps:\n", groups_text_);
    write_items(sequence_.items, "  ", yaml);
    return yaml;
  }

 private:
  void write_items(std::span<const int> items, const std::string& indent, std::string& yaml) const {
    for (const int item : items) {
      if (item >= 0) {
        yaml += fmt::format("{}- {{{}}}\n", indent, entries_[item]);
        continue;
      }
      const Repeat& repeat = sequence_.repeat_of(item);
      yaml += fmt::format("{0}- repeat: {1}\n{0}  steps:\n", indent, repeat.times);
      write_items(repeat.body, indent + "    ", yaml);
    }
  }

  std::string entry_of(const Action& action) {
    std::string entry = action.collective ? call_text(action) : compute_text(action);
    entry += ", group: " + name_of(*action.groups);
    if (action.stream != "main") entry += ", stream: " + streams_.of(action.stream);
    for (const auto& [key, names] : {std::pair("after", &action.after), {"name", &action.names}}) {
      std::vector<std::string> written;
      for (const std::string& name : *names) written.push_back(names_.of(name));
      if (!written.empty()) entry += fmt::format(", {}: {}", key, one_or_list(written));
    }
    return entry;
  }

  static std::string compute_text(const Action& action) {
    std::vector<std::string> times;
    times.reserve(action.compute_by_rank.size());
    for (const Seconds time : action.compute_by_rank) times.push_back(duration_text(time));
    if (times.empty()) times.push_back(duration_text(action.compute));
    if (std::ranges::count(times, times.front()) == std::ssize(times)) times.resize(1);
    return fmt::format("{}: {}", action.idle ? "idle" : "compute", one_or_list(times));
  }

  std::string call_text(const Action& action) {
    const Collective& collective = *action.collective;
    std::string call = fmt::format("op: {}{}", name(collective.op),
                                   size_text(collective, action.groups->members.front().size()));
    const auto add = [&](bool is_needed, std::string_view key, const auto& value) {
      if (is_needed) call += fmt::format(", {}: {}", key, value);
    };
    add(collective.type != DataType::fp32, "dtype", name(collective.type));
    add(collective.reduction != ReduceOp::sum, "reduce", name(collective.reduction));
    add(collective.root != 0, "root", collective.root);
    if (!action.algorithm.empty()) call += ", algo: " + yaml_scalar(action.algorithm);
    if (action.engine) add(true, "engine", name(*action.engine));
    add(action.head_start > 0, "head_start", duration_text(action.head_start));
    if (action.folded) {
      add(true, "calls", action.folded->calls);
      if (action.folded->at_once) add(true, "at_once", name_of(*action.folded->at_once));
    }
    return call;
  }

  const std::string& name_of(const Groups& groups) {
    std::string& known = name_of_groups_[&groups];
    if (!known.empty()) return known;
    std::string definition = members_text(groups.members);
    if (groups.parallelism() != parallelism_named(groups.name)) {
      definition += fmt::format(", kind: {}", name(groups.parallelism()));
    }
    std::string& written = name_of_definition_[{groups.name, definition}];
    if (written.empty()) {
      written = group_names_.fresh(groups.name);
      groups_text_ += fmt::format("  {}: {{{}}}\n", written, definition);
    }
    return known = written;
  }

  std::vector<std::string> entries_;
  RepeatedSequence sequence_{};
  std::string groups_text_;
  std::unordered_map<const Groups*, std::string> name_of_groups_;
  std::map<std::pair<std::string, std::string>, std::string> name_of_definition_;
  DistinctNames group_names_;
  DistinctNames streams_;
  DistinctNames names_;
};

}  // namespace

std::string write_step(const Source& source) {
  const Figures& figures = source.figures;
  std::string yaml;
  for (const std::string& note : figures.notes)
    yaml += fmt::format("# {}\n", text::printable(note));
  yaml += fmt::format("version: 1\nranks: {}\n", source.step.ranks);
  if (!figures.algorithm.empty()) yaml += fmt::format("algo: {}\n", yaml_scalar(figures.algorithm));
  if (figures.buffer_size)
    yaml += fmt::format("buffsize: {}\n", text::format_size(*figures.buffer_size));
  if (figures.measured) yaml += fmt::format("measured: {}\n", duration_text(*figures.measured));
  if (figures.compute_low != 1 || figures.compute_high != 1) {
    yaml += fmt::format("compute_range: [{}, {}]\n", figures.compute_low, figures.compute_high);
  }
  yaml += StepFileWriter(source.step).write();
  if (yaml.size() > largest_step_file || source.step.actions.size() > std::size_t{most_actions}) {
    log::warn("this step is too long to be read back; the limits are {} and {} entries",
              text::format_size(largest_step_file), most_actions);
  }
  return yaml;
}

}  // namespace plait::replay
