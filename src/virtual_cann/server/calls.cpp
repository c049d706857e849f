#include "virtual_cann/server/calls.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/algorithms/realign.hpp"
#include "core/algorithms/support.hpp"
#include "core/fabric/call.hpp"
#include "virtual_cann/server/descriptions.hpp"

namespace plait::cann {
namespace {

using Participant = Meeting::Participant;

struct Parameter {
  std::string_view name;
  std::string (*value)(const Participant&);
};

std::string library_of(const Participant& participant) {
  return participant.call->vendor_settings.empty() ? "Plait" : "the vendor's";
}

std::string reduction_of(const Participant& participant) {
  const Signature& signature = participant.call->signature;
  return reduces(signature.op) ? std::string(name(signature.reduction)) : "";
}

std::string windows_of(const Participant& participant) {
  const std::string& windows = participant.call->signature.windows;
  return windows.empty() ? "none" : windows;
}

// A framework may have HCCL only move the operands, so HCCL's own arguments can agree by accident.
constexpr Parameter asked_reduction{"reduction", [](const Participant& at) {
                                      const std::string& reduction = at.call->description.reduction;
                                      return reduction.empty() ? "none" : reduction;
                                    }};

constexpr std::array<Parameter, 10> collective_parameters{{
    {"operator", [](const Participant& at) { return std::string(name(at.call->signature.op)); }},
    {"data type", [](const Participant& at) { return std::string(name(at.call->signature.type)); }},
    {"count", [](const Participant& at) { return std::to_string(at.call->signature.count); }},
    {"reduction", reduction_of},
    {"root", [](const Participant& at) { return std::to_string(at.call->signature.root); }},
    {"counts", [](const Participant& at) { return fmt::format("{}", at.call->signature.counts); }},
    {"symmetric memory", windows_of},
    {"library", library_of},
    {"settings", [](const Participant& at) { return at.call->vendor_settings; }},
    asked_reduction,
}};

constexpr Parameter source_line{"lines",
                                [](const Participant& at) { return at.call->description.line; }};

constexpr std::array<Parameter, 4> message_parameters{{
    {"data type", [](const Participant& at) { return std::string(name(at.item.type)); }},
    {"count", [](const Participant& at) { return std::to_string(at.item.count); }},
    {"library", library_of},
    {"settings", [](const Participant& at) { return at.call->vendor_settings; }},
}};

// As "the count: 8 on rank 0; 16 on ranks 1-7".
std::optional<std::string> difference(const Meeting& meeting, const Parameter& parameter) {
  constexpr std::size_t longest_value = 200;
  std::vector<std::pair<std::string, std::vector<Rank>>> ranks_by_value;
  for (const Participant& participant : meeting.participants) {
    if (!participant.call) continue;
    const std::string value = parameter.value(participant);
    auto same =
        std::ranges::find_if(ranks_by_value, [&](const auto& one) { return one.first == value; });
    if (same == ranks_by_value.end()) same = ranks_by_value.insert(same, {value, {}});
    same->second.push_back(participant.rank);
  }
  if (ranks_by_value.size() < 2) return std::nullopt;
  std::vector<std::string> parts;
  parts.reserve(ranks_by_value.size());
  for (const auto& [value, ranks] : ranks_by_value) {
    parts.push_back(fmt::format("{:.{}} on {}", value, longest_value, describe_ranks(ranks)));
  }
  return fmt::format("the {}: {}", parameter.name, fmt::join(parts, "; "));
}

std::optional<std::string> unmatched_blocks(const Meeting& meeting) {
  for (const Participant& from : meeting.participants) {
    if (!from.call || from.call->signature.op != Op::alltoallv) continue;
    for (const Participant& to : meeting.participants) {
      if (!to.call) continue;
      const Bytes sent = from.call->signature.sent[to.rank];
      const Bytes expected = to.call->signature.received[from.rank];
      if (sent == expected) continue;
      return fmt::format("the counts: rank {} sends {} bytes to rank {}, which expects {}",
                         from.rank, sent, to.rank, expected);
    }
  }
  return std::nullopt;
}

void join_meeting(const std::shared_ptr<Meeting>& meeting, std::size_t participant,
                  const std::shared_ptr<LiveCall>& call, const Item& item = {}) {
  meeting->participants[participant].call = call;
  meeting->participants[participant].item = item;
  ++meeting->arrived;
  call->meetings.push_back(meeting);
}

void meet_in_collective(const std::shared_ptr<LiveCall>& call) {
  Communicator& comm = *call->comm;
  Member& member = comm.members[call->rank];
  if (!call->set_up) call->number = ++member.numbered;
  const auto [entry, first] = comm.collectives.try_emplace(member.collectives++);
  if (first) {
    entry->second = std::make_shared<Meeting>();
    for (Rank rank = 0; rank < comm.size(); ++rank) entry->second->participants.push_back({rank});
  }
  join_meeting(entry->second, call->rank, call);
  if (entry->second->arrived == comm.members.size()) comm.collectives.erase(entry);
}

void meet_in_message(const std::shared_ptr<LiveCall>& call, const Item& item) {
  const Rank from = item.sends ? call->rank : item.peer;
  const Rank to = item.sends ? item.peer : call->rank;
  const std::size_t participant = item.sends ? 0 : 1;
  auto& unmatched = call->comm->messages[{from, to}];
  if (!unmatched.empty() && !unmatched.front()->participants[participant].call) {
    join_meeting(unmatched.front(), participant, call, item);
    unmatched.pop_front();
  } else {
    unmatched.push_back(std::make_shared<Meeting>(Meeting{{{from}, {to}}, true}));
    join_meeting(unmatched.back(), participant, call, item);
  }
}

void meet(World& world, const std::shared_ptr<LiveCall>& call) {
  if (is_point_to_point(call->signature.op)) {
    for (const Item& item : call->signature.items) meet_in_message(call, item);
  } else {
    meet_in_collective(call);
  }
  for (const auto& meeting : call->meetings) {
    if (meeting->arrived < meeting->participants.size()) continue;
    if (const auto reason = disagreement(*meeting)) {
      return world.fail(*call->comm, {Status::internal, *reason});
    }
  }
}

}  // namespace

std::optional<std::string> disagreement(const Meeting& meeting) {
  // Different reductions may lead to different operators, but they are the cause.
  const auto asks_for_reduction = [](const Participant& at) {
    return !at.call || !at.call->description.reduction.empty();
  };
  std::optional<std::string> found;
  if (std::ranges::all_of(meeting.participants, asks_for_reduction))
    found = difference(meeting, asked_reduction);
  for (const Parameter& parameter : meeting.is_message
                                        ? std::span<const Parameter>(message_parameters)
                                        : collective_parameters) {
    if (!found) found = difference(meeting, parameter);
  }
  if (!found && !meeting.is_message) found = unmatched_blocks(meeting);
  if (!found) return std::nullopt;
  const auto has_arrived = [](const Participant& participant) {
    return participant.call != nullptr;
  };
  const LiveCall& call = *std::ranges::find_if(meeting.participants, has_arrived)->call;
  std::string what =
      call.set_up ? "the set-up for the first collective" : fmt::format("call {}", call.number);
  if (meeting.is_message) {
    what = fmt::format("a message from rank {} to rank {}", meeting.participants[0].rank,
                       meeting.participants[1].rank);
  }
  if (const auto lines = difference(meeting, source_line)) {
    *found += "\n  at " + *lines;
  } else if (!call.description.line.empty()) {
    *found += "\n  at " + call.description.line;
  }
  return fmt::format("mismatch (EI0005): in {} on {}, the ranks disagree on {}", what,
                     describe(*call.comm), *found);
}

std::shared_ptr<LiveCall> begin_call(World& world, const Caller& caller, LiveCall call) {
  call.rank = call.comm->rank_on(caller.host().device);
  call.set_up = caller.thread.before_set_up.has_value();
  call.description = std::exchange(caller.thread.description, {});
  if (call.set_up) call.description.reduction.clear();
  if (!call.description.group.empty()) call.comm->group = call.description.group;
  if (const Signature& is = call.signature; has_shares(is.op)) {
    const Calls calls({is.op, is.count, is.type, is.reduction, is.root, is.counts},
                      call.comm->size());
    call.has_unaligned_shares =
        has_unaligned_shares(world.cluster.product().device, call.engine, calls(call.rank));
  }
  auto made = std::make_shared<LiveCall>(std::move(call));
  if (!made->comm->failure) meet(world, made);

  IssuerState& issuer = caller.issuer();
  if (made->set_up) {
    if (!caller.thread.set_up_call) caller.thread.set_up_call = made;
  } else if (std::exchange(issuer.has_synchronised, false)) {
    issuer.clock += world.lateness(caller.host().device);
  }
  world.push(caller, world.queue(made->stream),
             {.kind = QueuedStep::Kind::begin_call, .comm = made->comm, .call = made});
  issuer.launch(world.costs(made->engine));
  made->launched = issuer.clock;
  return made;
}

bool is_unaligned(const LiveCall& call, const DeviceTask& task) {
  if (!call.has_unaligned_shares || !moves_data(task.verb)) return false;
  const RegionId scratch = call.comm->members[call.rank].buffer.region;
  return (!writes_remote(task.verb) && task.to.region != scratch) ||
         (!reads_remote(task.verb) && task.from.region != scratch);
}

void make_handshake_free(LiveCall& call, Host& host, const Enqueue& request, QueuedStep& step) {
  if (!traits_of(call.engine).issues_from_aicpu || moves_data(step.task.verb)) return;
  if (auto other_end = call.handshakes.extract(step.task.notify)) {
    step.mark = other_end.mapped();
  } else if (request.exported || request.queue == call.stream) {
    step.mark = call.handshakes[step.task.notify] = std::make_shared<Mark>(Mark{&host});
  } else {
    return;
  }
  step.kind = step.task.verb == Verb::signal ? QueuedStep::Kind::record : QueuedStep::Kind::await;
}

void end_call(World& world, const Caller& caller, const std::shared_ptr<LiveCall>& call) {
  Seconds& clock = caller.issuer().clock;
  clock = std::max(clock, call->launched + sim::whole_ticks(world.costs(call->engine).shortest));
  world.push(caller, world.queue(call->stream),
             {.kind = QueuedStep::Kind::end_call, .comm = call->comm, .call = call});
}

}  // namespace plait::cann
