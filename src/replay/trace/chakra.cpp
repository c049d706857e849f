#include "replay/trace/chakra.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/progress.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "replay/replicas.hpp"
#include "replay/trace/chakra_rank.hpp"
#include "service/arguments.hpp"
#include "service/sizes.hpp"

namespace plait::replay {
namespace {

using Type = ChakraNode::Type;

/// In the order of CollectiveCommType. A gather is sends to the first rank.
constexpr std::array chakra_ops{
    Op::allreduce, Op::reduce,   Op::allgather,      Op::batch_sendrecv, Op::scatter,
    Op::broadcast, Op::alltoall, Op::reduce_scatter, Op::reduce_scatter, Op::barrier};
constexpr Bytes largest_call = Bytes{1} << 48;

/// Chakra has no data types, so the widest float that divides the size is taken. The size of a
/// gather or an allgather is one rank's input, and any other is the whole buffer.
Collective collective_of(Op op, Bytes bytes, int ranks) {
  const DataType narrow = bytes % 2 == 0 ? DataType::fp16 : DataType::int8;
  Collective made{.op = op, .type = bytes % 4 == 0 ? DataType::fp32 : narrow};
  if (op == Op::batch_sendrecv) {
    for (Rank from = 1; from < ranks; ++from)
      made.messages.push_back({from, 0, bytes / size_of(made.type)});
    return made;
  }
  return op == Op::barrier ? Collective{op}
                           : with_size(made, op == Op::allgather ? bytes * ranks : bytes, ranks);
}

class ChakraImporter {
 public:
  ChakraImporter(const std::string& name, const SourceOptions& options)
      : name_(name), options_(options) {}

  void read(const ChakraInput& input) {
    const std::unique_ptr<std::istream> stream = input.open();
    ChakraFile file(*stream, input.name);
    traced_.push_back(rank_ = input.rank);
    ranks_ = std::max(ranks_, rank_ + 1);
    ChakraRank nodes;
    for (ChakraNode node; file.next(node);) {
      nodes.add(node, work_of(node, file));
      report_progress(static_cast<double>(file.position()) / static_cast<double>(input.size + 1));
    }
    const auto first = static_cast<EventId>(graph_.events.size());
    unknown_dependencies_ += std::move(nodes).append_to(graph_, rank_, file);
    for (EventId id = first; id < graph_.events.size(); ++id) {
      if (const std::uint32_t end = graph_.events[id].call; end != no_index) {
        ends_[end].channel->events[rank_].at(ends_[end].side).push_back(id);
      }
    }
  }

  Source finish() && {
    if (graph_.events.empty()) text::fail_at(name_, 0, "the trace has no nodes");
    for (auto& [group, channel] : groups_) join_collectives(group, channel);
    for (auto& [key, channel] : pairs_) join_messages(std::get<0>(key), std::get<1>(key), channel);
    Source source{join_ranks(graph_, ranks_, name_).step, figures(), uses_product_};
    if (!uses_product_ || !options_.data) return source;
    return with_error_prefix(name_,
                             [&] { return with_replicas(std::move(source), *options_.data); });
  }

 private:
  /// The calls of a group, or the messages of one tag between two ranks. They match in order.
  struct Channel {
    /// For each rank, its sends or collectives, and its receives.
    std::map<Rank, std::array<std::vector<EventId>, 2>> events;
  };
  /// One rank's part in a call. Until the calls are joined, an event's `call` is one of these.
  struct End {
    Channel* channel = nullptr;
    Op op = Op::sendrecv;
    Bytes bytes = 0;
    std::size_t side = 0;
  };

  ChakraRank::Work work_of(const ChakraNode& node, const ChakraFile& file) {
    if (node.type == Type::metadata || node.name.starts_with("## process_group:init"))
      read_groups(node);
    if (node.bytes > largest_call)
      file.fail(fmt::format("node {} has the impossible size {}", node.id, node.bytes));
    const Seconds recorded = static_cast<double>(node.microseconds) * 1e-6;
    if (node.is_on_host || node.type <= Type::metadata) {
      return {.time = node.type <= Type::metadata ? 0 : recorded,
              .stream = graph_.stream("host"),
              .idle = true};
    }
    if (node.type == Type::collective) return collective_work(node, file);
    if (node.type != Type::send && node.type != Type::receive) {
      const std::string stream = node.stream == 0 ? "main" : fmt::format("stream {}", node.stream);
      return {.time = recorded > 0 ? recorded : modelled_time(node),
              .stream = graph_.stream(stream)};
    }
    const std::optional<std::uint64_t> peer =
        node.type == Type::send ? node.destination : node.source;
    if (!peer || std::cmp_equal(*peer, rank_)) {
      ++messages_without_peer_;
      return {.time = recorded, .stream = graph_.stream("messages"), .idle = true};
    }
    if (*peer >= most_ranks)
      file.fail(fmt::format("node {} names the impossible rank {}", node.id, *peer));
    const auto other = static_cast<Rank>(*peer);
    ranks_ = std::max(ranks_, other + 1);
    const auto [from, to] =
        node.type == Type::send ? std::pair(rank_, other) : std::pair(other, rank_);
    ends_.push_back({&pairs_[{from, to, node.tag}], Op::sendrecv, node.bytes,
                     node.type == Type::send ? 0U : 1U});
    return {
        .stream = graph_.stream_of_messages(from, to), .call = last_end(), .is_in_order = false};
  }

  ChakraRank::Work collective_work(const ChakraNode& node, const ChakraFile& file) {
    if (!node.collective || *node.collective >= chakra_ops.size()) {
      file.fail(fmt::format("the collective {}, node {}, has no known comm_type",
                            text::quote(node.name), node.id));
    }
    skips_dimensions_ |= node.skips_dimensions;
    const std::string group = node.group.empty() ? "all" : fmt::format("group {}", node.group);
    ends_.push_back({&groups_[group], chakra_ops.at(*node.collective), node.bytes});
    return {.stream = graph_.stream("calls on " + group), .call = last_end()};
  }

  std::uint32_t last_end() const { return static_cast<std::uint32_t>(ends_.size() - 1); }

  /// Generated traces give the work of a node in place of its time.
  Seconds modelled_time(const ChakraNode& node) {
    if (node.operations == 0 && node.tensor_bytes == 0) return 0;
    if (!options_.cluster)
      text::fail_at(name_, 0,
                    "its nodes give operations and no times, so timing them needs a topology, as "
                    "in -t cluster.yaml");
    uses_product_ = true;
    return options_.cluster->product().compute.duration(static_cast<double>(node.operations), 0,
                                                        static_cast<double>(node.tensor_bytes));
  }

  /// PyTorch lists its process groups as JSON, in the Python text of a list of one string.
  void read_groups(const ChakraNode& node) {
    const std::string_view values = node.input_values;
    if (!values.starts_with("['[") || !values.ends_with("]']")) return;
    const auto document = text::Document::from_json(values.substr(2, values.size() - 4),
                                                    name_ + ", its process groups");
    for (const text::Node& group : document.root().items()) {
      const std::optional<text::Node> name = group.find("pg_name");
      const std::optional<text::Node> listed = group.find("ranks");
      if (!name || !listed || listed->kind() != text::Node::Kind::list) continue;
      std::set<Rank> members;
      for (const text::Node& rank : listed->items()) members.insert(rank.whole(0, most_ranks - 1));
      if (const auto size = group.find("group_size"); size && members.empty()) {
        ranks_ = std::max(ranks_, size->whole(0, most_ranks));
      }
      if (!members.empty()) ranks_ = std::max(ranks_, *members.rbegin() + 1);
      stated_members_[fmt::format("group {}", name->scalar())] = {members.begin(), members.end()};
    }
  }

  /// A list without ranks means all. Without a list, they are the ranks that use the group.
  std::vector<Rank> members_of(const std::string& group, const Channel& channel) const {
    std::set<Rank> members;
    for (const auto& [rank, events] : channel.events) members.insert(rank);
    const auto stated = stated_members_.find(group);
    if (stated != stated_members_.end())
      members.insert(stated->second.begin(), stated->second.end());
    if (stated != stated_members_.end() ? stated->second.empty() : group == "all") {
      for (Rank rank = 0; rank < ranks_; ++rank) members.insert(rank);
    }
    return {members.begin(), members.end()};
  }

  void join_collectives(const std::string& name, Channel& channel) {
    const auto group = std::make_shared<const Groups>(Groups{name, {members_of(name, channel)}});
    std::vector<const std::vector<EventId>*> lists;
    for (const Rank rank : group->members.front()) {
      if (std::ranges::binary_search(traced_, rank)) lists.push_back(channel.events[rank].data());
    }
    join_calls(group, lists, fmt::format("calls on {}", text::quote(name)));
  }

  void join_messages(Rank from, Rank to, Channel& channel) {
    std::vector<const std::vector<EventId>*> lists;
    if (std::ranges::binary_search(traced_, from)) lists.push_back(channel.events[from].data());
    if (std::ranges::binary_search(traced_, to)) lists.push_back(&channel.events[to][1]);
    join_calls(std::make_shared<const Groups>(Groups{"pipeline", {{from, to}}}), lists,
               fmt::format("messages of one tag from rank {} to rank {}", from, to));
  }

  /// There is a list of events for each member that has a trace.
  void join_calls(const std::shared_ptr<const Groups>& group,
                  const std::vector<const std::vector<EventId>*>& lists, const std::string& what) {
    const auto [fewest, most] = std::ranges::minmax(lists, {}, &std::vector<EventId>::size);
    if (fewest->size() != most->size()) {
      text::fail_at(
          name_, 0,
          fmt::format("rank {} has {} {}, and another rank has {}; a trace may be cut short",
                      graph_.events[most->front()].rank, most->size(), what, fewest->size()));
    }
    const auto size = static_cast<int>(group->members.front().size());
    for (std::size_t turn = 0; turn < most->size(); ++turn) {
      const Op op = ends_[graph_.events[lists.front()->at(turn)].call].op;
      Bytes bytes = 0;
      for (const std::vector<EventId>* list : lists) {
        TraceEvent& event = graph_.events[list->at(turn)];
        const End& end = ends_[std::exchange(event.call, graph_.calls.size())];
        if (end.op != op) {
          text::fail_at(name_, 0,
                        fmt::format("number {} of the {} is {} on rank {}, and {} on another",
                                    turn + 1, what, name(end.op), event.rank, name(op)));
        }
        bytes = std::max(bytes, end.bytes);
      }
      const auto share = [&] { return pool_.share(collective_of(op, bytes, size), size); };
      graph_.calls.push_back({{.collective = with_error_prefix(name_, share)}, group});
    }
  }

  Figures figures() const {
    Figures figures;
    if (uses_product_) {
      figures.notes.emplace_back(
          "Nodes without a time were timed from their operations and bytes, as 16-bit work on this "
          "product.");
      figures.extrapolates = "compute comes from counts of operations";
    }
    const auto warn = [&](bool is_needed, const std::string& warning) {
      if (is_needed) figures.warnings.push_back(warning);
    };
    warn(std::ssize(traced_) < ranks_,
         fmt::format(
             "Only {} of {} ranks have a trace. The others join their calls, and do nothing else.",
             traced_.size(), ranks_));
    warn(messages_without_peer_ > 0,
         fmt::format("{} sends and receives name no peer, so they take their recorded time.",
                     messages_without_peer_));
    warn(unknown_dependencies_ > 0,
         fmt::format("{} dependencies name nodes that the trace lacks, and were left out.",
                     unknown_dependencies_));
    warn(skips_dimensions_,
         "involved_dim refers to ASTRA-sim's network, so those collectives were given all ranks of "
         "their group.");
    return figures;
  }

  const std::string& name_;
  const SourceOptions& options_;
  TraceGraph graph_;
  CollectivePool pool_;
  int ranks_ = 0;
  /// The ranks that have a file, and the one that is being read.
  std::vector<Rank> traced_;
  Rank rank_ = 0;

  std::deque<End> ends_;
  std::map<std::string, Channel> groups_;
  std::map<std::tuple<Rank, Rank, std::uint64_t>, Channel> pairs_;
  std::map<std::string, std::vector<Rank>> stated_members_;

  bool uses_product_ = false;
  bool skips_dimensions_ = false;
  std::size_t messages_without_peer_ = 0;
  std::size_t unknown_dependencies_ = 0;
};

}  // namespace

Source read_chakra(const std::vector<ChakraInput>& inputs, const std::string& name,
                   const SourceOptions& options) {
  constexpr double part_for_files = 0.8;
  double all = 1;
  for (const ChakraInput& input : inputs) all += static_cast<double>(input.size);
  ChakraImporter importer(name, options);
  double done = 0;
  for (const ChakraInput& input : inputs) {
    const double next = done + part_for_files * static_cast<double>(input.size) / all;
    const ProgressPart part(std::exchange(done, next), next);
    importer.read(input);
  }
  const ProgressPart part(part_for_files, 1);
  return std::move(importer).finish();
}

}  // namespace plait::replay
