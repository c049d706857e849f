#include "replay/step_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "core/base/enums.hpp"
#include "core/base/log.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/cluster.hpp"
#include "replay/collective_reader.hpp"
#include "service/groups.hpp"

namespace plait::replay {
namespace {

constexpr int step_version = 1;
constexpr Seconds longest_compute = 3600;
/// With every repeat written out: the groups and the ranks that take the actions.
constexpr std::size_t most_group_actions = 20'000'000;
constexpr std::size_t most_rank_actions = 200'000'000;
/// Over all named groups.
constexpr std::size_t most_members = std::size_t{8} * most_ranks;

std::string text_or(const text::Node& map, std::string_view key, std::string_view otherwise = {}) {
  const std::optional<text::Node> value = map.find(key);
  return std::string(value ? value->scalar() : otherwise);
}

/// The items of a list, or a lone value.
std::vector<text::Node> one_or_more(const text::Node& node) {
  return node.kind() == text::Node::Kind::list ? node.items() : std::vector{node};
}

/// From users' names in lower case to the way in which each was first written.
using Spellings = std::map<std::string, std::string>;

const std::string& spelt_as_first(std::string_view name, Spellings& known) {
  return known.try_emplace(text::lower(name), name).first->second;
}

std::vector<std::string_view> spellings_in(const Spellings& known) {
  std::vector<std::string_view> names;
  names.reserve(known.size());
  for (const auto& [lower, name] : known) names.emplace_back(name);
  return names;
}

Seconds time_of(const text::Node& node) {
  const Seconds time = node.as(text::parse_duration);
  if (time > longest_compute) node.fail("a step computes for at most an hour");
  return time;
}

Figures figures_of(const text::Node& root) {
  Figures figures{.algorithm = text::lower(text_or(root, "algo"))};
  if (const auto size = root.find("buffsize")) {
    figures.buffer_size = size->as(text::parse_size);
    if (*figures.buffer_size < MiB || *figures.buffer_size > 1024 * GiB)
      size->fail("buffsize is a size from 1MiB, as 200MiB");
  }
  if (const auto time = root.find("measured")) figures.measured = time->as(text::parse_duration);
  if (const auto range = root.find("compute_range")) {
    const std::vector<text::Node> ends = range->items();
    if (ends.size() == 2) {
      figures.compute_low = ends[0].as(text::parse_number);
      figures.compute_high = ends[1].as(text::parse_number);
    }
    if (ends.size() != 2 || figures.compute_low < 0 || figures.compute_low > 1 ||
        figures.compute_high < 1) {
      range->fail("compute_range is two factors around 1, as [0.9, 1.2]");
    }
  }
  return figures;
}

class StepReader {
 public:
  StepReader(const text::Node& root, const std::string& path) : path_(path) {
    root.allow_version(step_version);
    root.allow_only(
        {"version", "ranks", "algo", "buffsize", "compute_range", "measured", "groups", "steps"});
    step_.file = path;
    step_.ranks = root.require("ranks").whole(1, most_ranks);
    groups_["all"] = std::make_shared<const Groups>(Groups{"all", {all_ranks()}});
    if (const auto groups = root.find("groups")) {
      for (const text::Node& entry : groups->entries()) {
        groups_[text::lower(entry.key())] =
            std::make_shared<const Groups>(groups_defined_by(entry));
      }
    }
    read_list(root.require("steps"));
  }

  Step step() && { return std::move(step_); }

 private:
  std::vector<Rank> all_ranks() const {
    std::vector<Rank> ranks(step_.ranks);
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
  }

  /// From a list such as "0-3,8", or from a YAML list of its parts.
  std::vector<Rank> ranks_of(const text::Node& node) {
    std::string list;
    for (const text::Node& item : one_or_more(node)) {
      list.append(list.empty() ? "" : ",").append(item.scalar());
    }
    return counted(node, node.blame([&] { return text::parse_ranks(list, step_.ranks); }));
  }

  std::vector<Rank> counted(const text::Node& node, std::vector<Rank> ranks) {
    members_ += ranks.size();
    if (members_ > most_members) {
      node.fail(fmt::format("the groups have more than the limit of {} members", most_members));
    }
    return ranks;
  }

  Groups groups_defined_by(const text::Node& entry) {
    Groups groups{std::string(entry.key()), {}};
    if (entry.kind() != text::Node::Kind::map) {
      groups.members = laid_out(counted(entry, all_ranks()), entry);
      return groups;
    }
    entry.allow_only({"ranks", "layout", "members", "kind"});
    if (const auto kind = entry.find("kind"))
      groups.kind = named_value(*kind, "kind", all_parallelisms);
    if (const auto members = entry.find("members")) {
      if (entry.find("ranks") || entry.find("layout"))
        members->fail("`members` takes the place of `ranks` and `layout`");
      groups.members = listed_members(*members);
      return groups;
    }
    const std::optional<text::Node> listed = entry.find("ranks");
    const std::vector<Rank> ranks = listed ? ranks_of(*listed) : counted(entry, all_ranks());
    const std::optional<text::Node> layout = entry.find("layout");
    groups.members = layout ? laid_out(ranks, *layout) : std::vector<std::vector<Rank>>{ranks};
    return groups;
  }

  std::vector<std::vector<Rank>> listed_members(const text::Node& list) {
    std::vector<std::vector<Rank>> members;
    std::set<Rank> seen;
    for (const text::Node& item : list.items()) {
      for (const Rank rank : members.emplace_back(ranks_of(item))) {
        if (!seen.insert(rank).second)
          item.fail(fmt::format("rank {} is in two of these groups", rank));
      }
      if (members.back().size() != members.front().size()) {
        item.fail("groups of one name must be equally large");
      }
    }
    if (members.empty()) list.fail("there must be at least one group");
    return members;
  }

  static std::vector<std::vector<Rank>> laid_out(const std::vector<Rank>& ranks,
                                                 const text::Node& layout) {
    auto members = layout.as([&](std::string_view written) {
      return parse_groups(written, static_cast<int>(ranks.size()));
    });
    for (std::vector<Rank>& group : members) {
      for (Rank& member : group) member = ranks[member];
    }
    return members;
  }

  void read_list(const text::Node& list) {
    if (list.items().empty()) list.fail("there must be at least one step");
    for (const text::Node& item : list.items()) {
      if (item.find("repeat")) {
        read_repeat(item);
      } else {
        append(item, std::make_shared<const Action>(action_of(item)));
      }
    }
  }

  /// Its first action waits for its `after`, and its last gets its `name`.
  void read_repeat(const text::Node& node) {
    node.allow_only({"repeat", "steps", "name", "after"});
    const int times = node.require("repeat").whole(1, most_actions);
    const std::vector<std::string> after = awaited_by(node);
    auto& actions = step_.actions;
    const std::size_t first = actions.size();
    read_list(node.require("steps"));
    const std::size_t copies = (times - 1) * (actions.size() - first);
    for (std::size_t copy = 0; copy < copies; ++copy) append(node, actions[first + copy]);
    if (!after.empty()) {
      std::vector<std::string>& awaited = own_copy(actions[first]).after;
      awaited.insert(awaited.end(), after.begin(), after.end());
    }
    if (const auto name = node.find("name")) {
      own_copy(actions.back()).names.push_back(spelt_as_first(name->scalar(), names_));
    }
  }

  /// Repetitions share one object, so an action is copied before it is changed.
  static Action& own_copy(std::shared_ptr<const Action>& action) {
    const auto copy = std::make_shared<Action>(*action);
    action = copy;
    return *copy;
  }

  void append(const text::Node& node, std::shared_ptr<const Action> action) {
    const auto check = [&](std::size_t count, std::size_t most, std::string_view what) {
      if (count > most) node.fail(fmt::format("written out, this exceeds {} {}", most, what));
    };
    const auto& groups = action->groups->members;
    group_actions_ += action->collective ? groups.size() : 0;
    rank_actions_ +=
        groups.size() * groups.front().size() * std::max<std::size_t>(action->after.size(), 1);
    check(step_.actions.size() + 1, most_actions, "steps");
    check(group_actions_, most_group_actions, "collectives over all groups");
    check(rank_actions_, most_rank_actions, "steps over all ranks");
    step_.actions.push_back(std::move(action));
  }

  Action action_of(const text::Node& node) {
    const bool idle = node.find("idle").has_value();
    const char* const time_key = idle ? "idle" : "compute";
    const std::optional<text::Node> time = node.find(time_key);
    if (time) {
      node.allow_only({"name", "stream", "after", "group", time_key});
    } else {
      node.allow_only({"name", "stream", "after", "group", "compute", "idle", "repeat", "op",
                       "bytes", "counts", "messages", "dtype", "reduce", "root", "algo", "engine",
                       "calls", "at_once", "head_start"});
    }
    Action action{.stream = stream_of(node),
                  .after = awaited_by(node),
                  .groups = groups_named(node, "group"),
                  .algorithm = text::lower(text_or(node, "algo")),
                  .line = node.line(),
                  .idle = idle};
    if (time) {
      read_times(*time, action);
    } else {
      action.collective =
          collectives_.read(node, static_cast<int>(action.groups->members[0].size()));
      if (const auto engine = node.find("engine"))
        action.engine = named_value(*engine, "engine", all_engines);
      if (const auto gain = node.find("head_start")) action.head_start = time_of(*gain);
      if (node.find("calls") || node.find("at_once"))
        action.folded = folded_of(node, action.groups);
    }
    if (const auto names = node.find("name")) {
      for (const text::Node& name : one_or_more(*names))
        action.names.push_back(spelt_as_first(name.scalar(), names_));
    }
    return action;
  }

  static void read_times(const text::Node& node, Action& action) {
    std::vector<Seconds> times;
    for (const text::Node& item : one_or_more(node)) times.push_back(time_of(item));
    const auto& groups = action.groups->members;
    const std::size_t ranks = groups.size() * groups.front().size();
    if (times.size() == 1) {
      action.compute = times.front();
    } else if (times.size() == ranks) {
      action.compute_by_rank = std::move(times);
    } else {
      node.fail(fmt::format("there are {} times for {} ranks; give one, or one for each",
                            times.size(), ranks));
    }
  }

  Folded folded_of(const text::Node& node, const std::shared_ptr<const Groups>& own) {
    Folded folded{.calls = node.require("calls").whole(1, most_actions)};
    if (!node.find("at_once")) return folded;
    folded.at_once = groups_named(node, "at_once");
    if (!checked_folds_.emplace(own.get(), folded.at_once.get()).second) return folded;
    const std::set all(folded.at_once->members.begin(), folded.at_once->members.end());
    if (!std::ranges::all_of(own->members,
                             [&](const auto& group) { return all.contains(group); })) {
      node.require("at_once").fail("`at_once` must include the entry's own groups");
    }
    return folded;
  }

  /// Streams are not declared, so a slip makes a new one, and work that should wait does not.
  std::string stream_of(const text::Node& node) {
    const std::string name = text_or(node, "stream", "main");
    const bool numbered = name.find_first_of("0123456789") != std::string::npos;
    if (!numbered && streams_.size() < 100 && !streams_.contains(text::lower(name))) {
      if (const auto meant = text::closest(name, spellings_in(streams_))) {
        log::warn("{}", text::located(path_, node.line(),
                                      fmt::format("{} is a new stream; did you mean {}?",
                                                  text::quote(name), text::quote(*meant))));
      }
    }
    return spelt_as_first(name, streams_);
  }

  std::shared_ptr<const Groups> groups_named(const text::Node& node, std::string_view key) const {
    const std::string name = text::lower(text_or(node, key, "all"));
    if (groups_.contains(name)) return groups_.at(name);
    std::vector<std::string_view> known;
    known.reserve(groups_.size());
    for (const auto& [lower, groups] : groups_) known.push_back(groups->name);
    node.require(key).fail(
        fmt::format("unknown group {}; {}", text::quote(name), text::suggest(name, known)));
  }

  std::vector<std::string> awaited_by(const text::Node& node) const {
    std::vector<std::string> names;
    if (const auto after = node.find("after")) {
      for (const text::Node& item : one_or_more(*after)) names.push_back(earlier_name(item));
    }
    return names;
  }

  std::string earlier_name(const text::Node& node) const {
    const std::string_view name = node.scalar();
    if (const auto known = names_.find(text::lower(name)); known != names_.end()) {
      return known->second;
    }
    node.fail(fmt::format(
        "no earlier step is named {}; {}", text::quote(name),
        names_.empty() ? "give one a `name`" : text::suggest(name, spellings_in(names_))));
  }

  std::string path_;
  Step step_;
  std::size_t members_ = 0;
  std::size_t group_actions_ = 0;
  std::size_t rank_actions_ = 0;
  std::map<std::string, std::shared_ptr<const Groups>> groups_;
  Spellings names_;
  Spellings streams_{{"main", "main"}};
  std::set<std::pair<const Groups*, const Groups*>> checked_folds_;
  CollectiveReader collectives_{path_};
};

}  // namespace

Source read_step(std::string_view yaml, const std::string& path) {
  const auto document = text::Document::from_yaml(yaml, path, largest_step_file);
  return {StepReader(document.root(), path).step(), figures_of(document.root())};
}

}  // namespace plait::replay
