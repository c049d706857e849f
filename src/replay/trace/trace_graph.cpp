#include "replay/trace/trace_graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/base/progress.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "replay/workload.hpp"

namespace plait::replay {
namespace {

/// An action that other streams wait for has a name until the last of them has been written. Then
/// the name is used again, so that a loop's iterations come out equal.
class NamePool {
 public:
  using Id = std::uint32_t;

  Id take(const std::string& stream, std::vector<Rank> ranks, std::size_t uses) {
    Stream& own = streams_[stream];
    if (own.free.empty()) {
      own.free.insert(static_cast<Id>(names_.size()));
      names_.push_back({fmt::format("{} #{}", stream, ++own.made), &own});
    }
    const Id id = own.free.extract(own.free.begin()).value();
    std::ranges::sort(ranks);
    names_[id].ranks = std::move(ranks);
    names_[id].uses = uses;
    return id;
  }
  void use(Id id) {
    if (--names_[id].uses == 0) names_[id].stream->free.insert(id);
  }
  const std::string& text(Id id) const { return names_[id].text; }
  bool covers(Id id, Rank rank) const { return std::ranges::binary_search(names_[id].ranks, rank); }

 private:
  struct Stream {
    std::set<Id> free;
    int made = 0;
  };
  struct Name {
    std::string text;
    Stream* stream = nullptr;
    std::vector<Rank> ranks{};
    std::size_t uses = 0;
  };

  std::map<std::string, Stream> streams_;
  std::vector<Name> names_;
};

/// Writes the events in rounds. Each round takes all that have nothing left to wait for, which for
/// ranks that run one program are the same events on each.
class Joiner {
 public:
  Joiner(TraceGraph& graph, int ranks, const std::string& file)
      : graph_(graph),
        events_(graph.events),
        joined_{{.ranks = ranks, .file = file}, {}},
        followers_(events_),
        awaited_(events_.size()),
        name_of_(events_.size()),
        members_(graph.calls.size()),
        arrived_(graph.calls.size()) {
    for (EventId id = 0; id < events_.size(); ++id) {
      awaited_[id] = events_[id].after.size();
      if (events_[id].call != no_index) members_[events_[id].call].push_back(id);
    }
    for (std::size_t call = 0; call < members_.size(); ++call) agree_on_stream(call);
    for (EventId id = 0; id < events_.size(); ++id) {
      if (awaited_[id] == 0) note_ready(id);
    }
  }

  JoinedTrace join() && {
    while (!work_.empty() || !calls_.empty() || !idle_.empty()) {
      // A host runs far ahead of its device. Its time is written only when it is needed, so that
      // few names are in use at once.
      write_times(std::exchange(work_.empty() && calls_.empty() ? idle_ : work_, {}));
      write_calls(std::exchange(calls_, {}));
      report_progress(static_cast<double>(joined_.order.size()) /
                      static_cast<double>(events_.size()));
    }
    if (joined_.order.size() < events_.size()) fail_for_cycle();
    return std::move(joined_);
  }

 private:
  using Names = std::vector<NamePool::Id>;

  void agree_on_stream(std::size_t call) {
    const std::vector<EventId>& members = members_[call];
    const auto differs = [&](EventId id) {
      return events_[id].stream != events_[members.front()].stream;
    };
    if (std::ranges::none_of(members, differs)) return;
    const std::uint32_t own = graph_.stream("calls on " + graph_.calls[call].group->name);
    for (const EventId id : members) events_[id].stream = own;
  }

  void note_ready(EventId id) {
    const TraceEvent& event = events_[id];
    if (event.call == no_index) {
      (event.idle ? idle_ : work_).push_back(id);
    } else if (++arrived_[event.call] == members_[event.call].size()) {
      calls_.push_back(event.call);
    }
  }

  /// What comes before it on its own stream needs no name.
  Names names_awaited_by(std::span<const EventId> ids) const {
    Names names;
    for (const EventId id : ids) {
      for (const EventId before : events_[id].after) {
        if (events_[before].stream != events_[id].stream) names.push_back(name_of_[before]);
      }
    }
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
  }

  void write_times(std::vector<EventId> ids) {
    std::ranges::sort(ids, {}, [this](EventId id) { return events_[id].rank; });
    std::map<std::tuple<std::uint32_t, bool, Names>, std::vector<EventId>> alike;
    for (const EventId& id : ids) {
      alike[{events_[id].stream, events_[id].idle, names_awaited_by({&id, 1})}].push_back(id);
    }
    for (const auto& [key, members] : alike) {
      Action action{.groups = group_of(members), .idle = std::get<bool>(key)};
      for (const EventId id : members) action.compute_by_rank.push_back(events_[id].time);
      const std::vector<Seconds>& times = action.compute_by_rank;
      if (std::ranges::count(times, times.front()) == std::ssize(times)) {
        action.compute = std::exchange(action.compute_by_rank, {}).front();
      }
      write(std::move(action), members, std::get<Names>(key));
    }
  }

  /// An action waits for a name on all ranks that the two share. If a member must not, then each
  /// waits by itself, in an action that takes no time.
  Names wait_before_call(std::span<const EventId> members) {
    Names all = names_awaited_by(members);
    std::map<Names, std::vector<EventId>> by_names;
    bool waits_too_much = false;
    for (const EventId& id : members) {
      const Names own = names_awaited_by({&id, 1});
      for (const NamePool::Id name : all) {
        waits_too_much |=
            !std::ranges::binary_search(own, name) && names_.covers(name, events_[id].rank);
      }
      if (!own.empty()) by_names[own].push_back(id);
    }
    if (!waits_too_much) return all;
    for (const auto& [names, ids] : by_names) {
      append({.groups = group_of(ids), .idle = true}, events_[ids.front()].stream, names);
    }
    return {};
  }

  void write_calls(const std::vector<std::uint32_t>& calls) {
    struct SideBySide {
      const TraceCall* first = nullptr;
      Names after;
      std::vector<std::uint32_t> calls{};
      std::set<Rank> ranks{};
    };
    using Key = std::tuple<std::string, const Collective*, std::optional<Engine>, Seconds,
                           std::uint32_t, Names>;
    std::map<Key, std::size_t> latest;
    std::deque<SideBySide> actions;
    for (const std::uint32_t index : calls) {
      const TraceCall& call = graph_.calls[index];
      const std::vector<Rank>& ranks = call.group->members.front();
      const Names after = wait_before_call(members_[index]);
      const auto [entry, is_new] = latest.try_emplace(
          {call.group->name, call.action.collective.get(), call.action.engine,
           call.action.head_start, events_[members_[index].front()].stream, after});
      const auto is_taken = [&, at = entry->second](Rank rank) {
        return actions[at].ranks.contains(rank);
      };
      if (is_new || std::ranges::any_of(ranks, is_taken)) {
        entry->second = actions.size();
        actions.push_back({&call, after});
      }
      actions[entry->second].calls.push_back(index);
      actions[entry->second].ranks.insert(ranks.begin(), ranks.end());
    }
    for (SideBySide& alike : actions) {
      std::ranges::sort(alike.calls, {}, [this](std::uint32_t call) {
        return graph_.calls[call].group->members.front().front();
      });
      Groups groups{alike.first->group->name, {}, alike.first->group->kind};
      std::vector<EventId> ids;
      for (const std::uint32_t call : alike.calls) {
        groups.members.push_back(graph_.calls[call].group->members.front());
        ids.insert(ids.end(), members_[call].begin(), members_[call].end());
      }
      Action action = alike.first->action;
      action.groups = shared(std::move(groups));
      write(std::move(action), ids, alike.after);
    }
  }

  void write(Action action, std::span<const EventId> ids, const Names& after) {
    const std::uint32_t stream = events_[ids.front()].stream;
    std::size_t uses = 0;
    for (const EventId id : ids) {
      for (const EventId next : followers_.of(id)) uses += events_[next].stream != stream ? 1 : 0;
    }
    if (uses > 0) {
      std::vector<Rank> ranks;
      for (const auto& group : action.groups->members)
        ranks.insert(ranks.end(), group.begin(), group.end());
      const NamePool::Id name = names_.take(graph_.stream_name(stream), std::move(ranks), uses);
      action.names = {names_.text(name)};
      for (const EventId id : ids) name_of_[id] = name;
    }
    append(std::move(action), stream, after);
    for (const EventId id : ids) {
      joined_.order.push_back(id);
      for (const EventId before : events_[id].after) {
        if (events_[before].stream != stream) names_.use(name_of_[before]);
      }
      for (const EventId next : followers_.of(id)) {
        if (--awaited_[next] == 0) note_ready(next);
      }
    }
  }

  /// Equal actions are one object, which is most of the memory that a long trace needs.
  void append(Action action, std::uint32_t stream, const Names& after) {
    action.stream = graph_.stream_name(stream);
    for (const NamePool::Id name : after) action.after.push_back(names_.text(name));
    joined_.step.actions.push_back(
        *actions_.insert(std::make_shared<const Action>(std::move(action))).first);
  }

  std::shared_ptr<const Groups> group_of(std::span<const EventId> ids) {
    std::vector<Rank> ranks;
    for (const EventId id : ids) ranks.push_back(events_[id].rank);
    const bool is_all = std::ssize(ranks) == joined_.step.ranks;
    std::string name = is_all ? "everyone"
                              : fmt::format("{} {:.24}", ranks.size() == 1 ? "rank" : "ranks",
                                            text::format_ranks(ranks));
    return shared({std::move(name), {std::move(ranks)}});
  }

  std::shared_ptr<const Groups> shared(Groups groups) {
    std::shared_ptr<const Groups>& known = groups_[{groups.name, groups.members}];
    if (!known) known = std::make_shared<const Groups>(std::move(groups));
    return known;
  }

  [[noreturn]] void fail_for_cycle() const {
    for (std::size_t call = 0; call < members_.size(); ++call) {
      if (arrived_[call] == 0 || arrived_[call] == members_[call].size()) continue;
      std::vector<Rank> absent;
      for (const EventId id : members_[call]) {
        if (awaited_[id] > 0) absent.push_back(events_[id].rank);
      }
      const TraceCall& stuck = graph_.calls[call];
      text::fail_at(
          joined_.step.file, 0,
          fmt::format(
              "the ranks wait for each other: a {} on the group {} is never reached on rank {}",
              name(stuck.action.collective->op), text::quote(stuck.group->name),
              text::format_ranks(absent)));
    }
    text::fail_at(joined_.step.file, 0, "the events wait for each other in a cycle");
  }

  struct ByContent {
    static auto content_of(const Action& action) {
      return std::tie(action.compute, action.groups, action.collective, action.idle, action.engine,
                      action.head_start, action.compute_by_rank, action.stream, action.names,
                      action.after);
    }
    bool operator()(const std::shared_ptr<const Action>& a,
                    const std::shared_ptr<const Action>& b) const {
      return content_of(*a) < content_of(*b);
    }
  };

  TraceGraph& graph_;
  std::deque<TraceEvent>& events_;
  JoinedTrace joined_;
  Followers followers_;
  /// For each event: how many before it are unwritten, and once it is written, its action's name.
  std::vector<std::uint32_t> awaited_;
  std::vector<NamePool::Id> name_of_;
  /// For each call: its events, and how many of them have nothing left to wait for.
  std::vector<std::vector<EventId>> members_;
  std::vector<std::size_t> arrived_;

  /// What is ready to be written.
  std::vector<EventId> work_;
  std::vector<EventId> idle_;
  std::vector<std::uint32_t> calls_;

  NamePool names_;
  std::set<std::shared_ptr<const Action>, ByContent> actions_;
  std::map<std::pair<std::string, std::vector<std::vector<Rank>>>, std::shared_ptr<const Groups>>
      groups_;
};

}  // namespace

std::uint32_t TraceGraph::stream(const std::string& name) {
  const auto [entry, is_new] = streams_.try_emplace(name, stream_names_.size());
  if (is_new) stream_names_.push_back(name);
  return entry->second;
}

std::uint32_t TraceGraph::stream_of_messages(Rank from, Rank to) {
  // Along a chain, a rank receives on one of the two streams and sends on the other.
  const bool is_even = from / std::abs(to - from) % 2 == 0;
  return stream(fmt::format("sends {:+} {}", to - from, is_even ? "even" : "odd"));
}

JoinedTrace join_ranks(TraceGraph& graph, int ranks, const std::string& file) {
  return Joiner(graph, ranks, file).join();
}

}  // namespace plait::replay
