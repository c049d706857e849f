#include "replay/step_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>
#include <tuple>

#include "core/base/enums.hpp"
#include "core/base/log.hpp"
#include "core/fabric/call.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/cluster.hpp"
#include "replay/transformer.hpp"
#include "service/groups.hpp"
#include "service/sizes.hpp"

namespace plait::replay {
namespace {

constexpr int step_version = 1;
constexpr Seconds longest_compute = 3600;
/// With every repeat written out: the actions, and the groups and the ranks that take them.
constexpr int most_actions = 1'000'000;
constexpr std::size_t most_group_actions = 20'000'000;
constexpr std::size_t most_rank_actions = 200'000'000;
/// Over all named groups.
constexpr std::size_t most_members = std::size_t{8} * most_ranks;

template <class Values>
auto named_value(const text::Node& node, std::string_view what, const Values& values) {
  return node.as([&](std::string_view word) { return text::choose_value(what, word, values); });
}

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

Transformer transformer_of(const text::Node& root) {
  root.allow_only({"version", "model", "batch", "parallel", "tflops"});
  const text::Node shape = root.require("model");
  const text::Node batch = root.require("batch");
  const text::Node degrees = root.require("parallel");
  shape.allow_only({"layers", "hidden", "kv_hidden", "ffn", "experts", "active_experts", "dtype"});
  batch.allow_only({"sequence", "microbatch", "microbatches"});
  degrees.allow_only({"tensor", "pipeline", "data", "expert"});
  constexpr int widest = 1 << 24;
  const auto optional = [](const text::Node& map, std::string_view key, int most,
                           int otherwise = 1) {
    return map.find(key) ? map.require(key).whole(1, most) : otherwise;
  };
  const int hidden = shape.require("hidden").whole(1, widest);
  const std::optional<text::Node> type = shape.find("dtype");
  const double tflops = root.require("tflops").as(text::parse_number);
  if (tflops < 1e-3) root.require("tflops").fail("tflops must be at least 0.001");
  return {.layers = shape.require("layers").whole(1, 4096),
          .hidden = hidden,
          .kv_hidden = optional(shape, "kv_hidden", widest, hidden),
          .ffn = shape.require("ffn").whole(1, widest),
          .experts = optional(shape, "experts", widest),
          .active_experts = optional(shape, "active_experts", widest),
          .type = type ? type->as(text::parse_data_type) : DataType::bf16,
          .sequence = batch.require("sequence").whole(1, widest),
          .microbatch = optional(batch, "microbatch", widest),
          .microbatches = optional(batch, "microbatches", most_actions),
          .tensor = optional(degrees, "tensor", most_ranks),
          .pipeline = optional(degrees, "pipeline", 64),
          .data = optional(degrees, "data", most_ranks),
          .expert = optional(degrees, "expert", most_ranks),
          .flops = tflops * 1e12};
}

class StepReader {
 public:
  StepReader(const text::Node& root, const std::string& path) : path_(path) {
    root.allow_version(step_version);
    root.allow_only({"version", "ranks", "groups", "steps"});
    step_.file = path;
    step_.ranks = root.require("ranks").whole(1, most_ranks);
    groups_["all"] = std::make_shared<const Groups>(Groups{"all", {all_ranks()}});
    if (const auto groups = root.find("groups")) {
      for (const text::Node& entry : groups->entries()) {
        const std::string name(entry.key());
        groups_[text::lower(name)] =
            std::make_shared<const Groups>(Groups{name, members_of(entry)});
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

  std::vector<std::vector<Rank>> members_of(const text::Node& entry) {
    const bool is_map = entry.kind() == text::Node::Kind::map;
    if (is_map) entry.allow_only({"ranks", "layout"});
    std::vector<Rank> ranks;
    if (const auto listed = is_map ? entry.find("ranks") : std::nullopt) {
      std::string list;
      for (const text::Node& item : one_or_more(*listed)) {
        list.append(list.empty() ? "" : ",").append(item.scalar());
      }
      ranks = listed->blame([&] { return text::parse_ranks(list, step_.ranks); });
    } else {
      ranks = all_ranks();
    }
    members_ += ranks.size();
    if (members_ > most_members) {
      entry.fail(fmt::format("the groups have more than the limit of {} members", most_members));
    }
    const std::optional<text::Node> layout = is_map ? entry.find("layout") : entry;
    if (!layout) return {ranks};
    auto members = layout->as([&](std::string_view written) {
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
    const std::optional<text::Node> compute = node.find("compute");
    if (compute) {
      node.allow_only({"name", "stream", "after", "group", "compute"});
    } else {
      node.allow_only({"name", "stream", "after", "group", "compute", "repeat", "op", "bytes",
                       "counts", "dtype", "reduce", "root", "algo"});
    }
    Action action{.stream = stream_of(node),
                  .after = awaited_by(node),
                  .groups = groups_of(node),
                  .algorithm = text::lower(text_or(node, "algo")),
                  .line = node.line()};
    if (compute) {
      action.compute = compute->as(text::parse_duration);
      if (action.compute > longest_compute) compute->fail("a step computes for at most an hour");
    } else {
      action.collective = collective_of(node, static_cast<int>(action.groups->members[0].size()));
    }
    if (const auto name = node.find("name"))
      action.names = {spelt_as_first(name->scalar(), names_)};
    return action;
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

  std::shared_ptr<const Groups> groups_of(const text::Node& node) const {
    const std::string name = text::lower(text_or(node, "group", "all"));
    if (groups_.contains(name)) return groups_.at(name);
    std::vector<std::string_view> known;
    known.reserve(groups_.size());
    for (const auto& [key, groups] : groups_) known.push_back(groups->name);
    node.require("group").fail(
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

  std::shared_ptr<const Collective> collective_of(const text::Node& node, int ranks) {
    Collective made{.op = named_value(node.require("op"), "operator", all_ops)};
    if (const auto type = node.find("dtype")) made.type = type->as(text::parse_data_type);
    if (const auto reduce = node.find("reduce")) {
      made.reduction = named_value(*reduce, "reduction", all_reductions);
    }
    if (const auto root = node.find("root")) made.root = root->whole(0, ranks - 1);
    const bool counted = reads_counts(made.op);
    if (const auto other = node.find(counted ? "bytes" : "counts")) {
      other->fail(fmt::format("{} takes `{}`", name(made.op), counted ? "counts" : "bytes"));
    }
    const std::string counts(counted ? node.require("counts").scalar() : "");
    const bool sized = !counted && made.op != Op::barrier;
    const Bytes bytes = sized ? node.require("bytes").as(text::parse_size) : 0;

    auto& known =
        collectives_[{made.op, made.type, made.reduction, made.root, ranks, bytes, counts}];
    if (known) return known;
    node.blame([&] {
      made = counted ? with_counts_from(made, std::filesystem::path(path_).parent_path() / counts,
                                        ranks)
                     : with_size(made, bytes, ranks);
      return calls_of(made, ranks);
    });
    return known = std::make_shared<const Collective>(std::move(made));
  }

  std::string path_;
  Step step_;
  std::size_t members_ = 0;
  std::size_t group_actions_ = 0;
  std::size_t rank_actions_ = 0;
  std::map<std::string, std::shared_ptr<const Groups>> groups_;
  Spellings names_;
  Spellings streams_{{"main", "main"}};
  std::map<std::tuple<Op, DataType, ReduceOp, Rank, int, Bytes, std::string>,
           std::shared_ptr<const Collective>>
      collectives_;
};

}  // namespace

std::string expand_model(const std::string& yaml, const std::string& path) {
  const auto document = text::Document::from_yaml(yaml, path);
  const text::Node root = document.root();
  if (!root.find("model") && !root.find("parallel")) return yaml;
  root.allow_version(step_version);
  const Transformer model = transformer_of(root);
  return root.require("parallel").blame([&] { return step_of(model); });
}

Step parse_step(std::string_view yaml, const std::string& path) {
  const auto document = text::Document::from_yaml(yaml, path);
  return StepReader(document.root(), path).step();
}

}  // namespace plait::replay
