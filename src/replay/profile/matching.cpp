// Joins the records that different ranks have of one call.
#include <algorithm>
#include <tuple>

#include "core/fabric/call.hpp"
#include "replay/profile/inference.hpp"

namespace plait::replay::profile {
namespace {

bool have_same_operators(const RecordsByRank& ranks) {
  const auto op = [](const CallRecord* call) { return call->name.op; };
  return std::ranges::all_of(ranks, [&](const auto& entry) {
    return std::ranges::equal(entry.second, ranks.begin()->second, {}, op, op);
  });
}

/// A call has the same name on all members, unless they sent different numbers of messages on its
/// communicator. So the order counts first.
void match_collectives(int group, const RecordsByRank& ranks, Profile& profile) {
  const bool by_order = have_same_operators(ranks);
  std::map<std::tuple<Op, int, int>, std::size_t> known;
  for (const auto& [rank, records] : ranks) {
    std::map<std::pair<Op, int>, int> repeats;
    for (const CallRecord* const record : records) {
      const Op op = record->name.op;
      const int counter = by_order ? 0 : record->name.counter;
      const auto [call, is_new] =
          known.try_emplace({op, counter, repeats[{op, counter}]++}, profile.calls.size());
      if (is_new) profile.calls.push_back({.group = group, .parts = {}});
      profile.calls[call->second].parts.push_back({rank, *record});
    }
  }
}

}  // namespace

std::map<int, std::vector<Part>> match_in_order(const Records& records, Profile& profile) {
  std::map<GroupId, RecordsByRank> collectives;
  std::map<GroupId, RecordsByRank> messages;
  for (const auto& [rank, facts] : records.ranks) {
    for (const CallRecord& call : facts.calls) {
      (is_point_to_point(call.name.op) ? messages : collectives)[call.name.group][rank].push_back(
          &call);
    }
  }
  std::map<int, std::vector<Part>> unmatched;
  const auto communicators = static_cast<int>(profile.groups.size());
  for (int group = 0; group < communicators; ++group) {
    const GroupId id = profile.groups[group].id;
    if (profile.groups[group].size() > 1) match_collectives(group, collectives[id], profile);
    if (match_pair(group, messages[id], profile)) continue;
    for (const auto& [rank, calls] : messages[id]) {
      for (const CallRecord* const call : calls) unmatched[group].push_back({rank, *call});
    }
  }
  return unmatched;
}

}  // namespace plait::replay::profile
