// Finds the members of each communicator. The profiler does not list them with the calls.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/text/units.hpp"
#include "core/topology/cluster.hpp"
#include "replay/profile/inference.hpp"

namespace plait::replay::profile {
namespace {

/// What the profiled ranks show of one communicator.
struct Evidence {
  std::set<Rank> seen;
  /// Each rank's place in the group, where its links give it.
  std::map<Rank, int> positions;
  /// Those that give places in the group, with their ranks.
  std::vector<std::pair<Rank, LinkRecord>> links;
  /// The most links within a server that a rank had busy at once.
  int parallel_links = 0;
  bool uses_rdma = false;
  bool lists_transfers = false;
  /// The highest rate at which a call took in its elements, where they are stated.
  BytesPerSecond fastest = 0;
};

std::map<GroupId, Evidence> gather_evidence(const Records& records) {
  std::map<GroupId, Evidence> groups;
  for (const auto& [rank, facts] : records.ranks) {
    for (const CallRecord& call : facts.calls) {
      Evidence& group = groups[call.name.group];
      group.seen.insert(rank);
      group.uses_rdma |= call.rdma.bytes > 0;
      group.lists_transfers |= call.lists_transfers;
      if (call.type && call.duration > 0 && !is_point_to_point(call.name.op)) {
        const auto bytes = static_cast<double>(call.count * size_of(*call.type));
        group.fastest = std::max(group.fastest, bytes / call.duration);
      }
      if (call.sdma.time == 0 || call.duration == 0) continue;
      const double busy = std::clamp(std::ceil(call.sdma.time / call.duration - 0.05), 1.0, 15.0);
      group.parallel_links = std::max(group.parallel_links, static_cast<int>(busy));
    }
  }
  for (const auto& [rank, facts] : records.ranks) {
    std::map<GroupId, std::set<int>> sources;
    for (const LinkRecord& link : facts.links) {
      const auto group = groups.find(link.group);
      if (group == groups.end()) continue;
      if (link.is_global) {
        group->second.seen.insert({link.from, link.to});
      } else {
        sources[link.group].insert(link.from);
        group->second.links.emplace_back(rank, link);
      }
    }
    // The profiler lists a rank's links from its own place.
    for (const auto& [id, places] : sources) {
      if (places.size() == 1) groups[id].positions[rank] = *places.begin();
    }
  }
  return groups;
}

/// Whether the places in the links are the ranks themselves, and name only ranks that were seen.
bool links_name_seen_ranks(const Evidence& group) {
  const auto is_seen = [&](const auto& entry) {
    return group.seen.contains(entry.second.from) && group.seen.contains(entry.second.to);
  };
  const auto is_own = [](const auto& position) { return position.first == position.second; };
  return !group.links.empty() && std::ranges::all_of(group.links, is_seen) &&
         std::ranges::all_of(group.positions, is_own);
}

/// The fewest members that explain the transfers.
int least_size(const Evidence& group) {
  if (links_name_seen_ranks(group)) return 1;
  if (group.links.empty()) return (group.parallel_links + 1) * (group.uses_rdma ? 2 : 1);
  int size = 1;
  bool uses_rdma = false;
  std::map<Rank, std::set<int>> near;
  for (const auto& [rank, link] : group.links) {
    size = std::max({size, link.from + 1, link.to + 1});
    uses_rdma |= link.is_rdma;
    near[rank].insert({link.from, link.is_rdma ? link.from : link.to});
  }
  // Between servers a rank talks only to its counterparts, so the last server's others are unseen.
  std::size_t per_server = 1;
  for (const auto& [rank, places] : near) per_server = std::max(per_server, places.size());
  return uses_rdma ? static_cast<int>(round_up(size, per_server)) : size;
}

class MemberFinder {
 public:
  MemberFinder(const Records& records, const ProfileOptions& options)
      : records_(records), options_(options) {}

  /// Sets `is_guess` if it had to place members that no file names.
  std::vector<Rank> members_of(const GroupRecord& stated, Evidence group, bool& is_guess) const {
    if (!stated.members.empty() && fits(stated.members, group)) return stated.members;
    group.seen.insert(stated.seen.begin(), stated.seen.end());
    const int size = stated.size > 0 ? stated.size : likely_size(group);
    if (size <= std::ssize(group.seen)) return in_order_of_positions(group);
    for (const std::vector<Rank>& listed : records_.member_lists) {
      if (std::ssize(listed) == size && fits(listed, group) && fits_servers(listed, group)) {
        return listed;
      }
    }
    is_guess = true;
    // Frameworks lay groups out on a grid of ranks, so their members are evenly spaced.
    const Rank first = *group.seen.begin();
    for (int stride = 1; stride <= most_ranks / size; ++stride) {
      // A grid's rows fill whole servers, or a server has whole rows.
      const int server = options_.ranks_per_server;
      if (group.uses_rdma && stride % server != 0 && server % stride != 0) continue;
      const Rank base = first - first / stride % size * stride;
      std::vector<Rank> members(size);
      for (int place = 0; place < size; ++place) members[place] = base + place * stride;
      if (members.back() < most_ranks && fits(members, group) && fits_servers(members, group)) {
        return members;
      }
    }
    return in_order_of_positions(group);
  }

 private:
  int likely_size(const Evidence& group) const {
    const auto profiled = static_cast<int>(records_.ranks.size());
    const bool may_lack_ranks = profiled < std::max(records_.world_size, options_.cluster_ranks);
    // At Level0 nothing shows the other members. There are some if a rank has calls alone, or if
    // the calls were too fast for the links between the ranks that are known.
    const auto links = static_cast<double>(group.seen.size() - 1);
    const bool is_too_fast =
        may_lack_ranks && links > 0 && group.fastest > 1.5 * links * options_.link_bandwidth;
    if (group.links.empty() && !group.lists_transfers && (profiled == 1 || is_too_fast)) {
      return records_.world_size > *group.seen.rbegin() + 1 ? records_.world_size
                                                            : options_.ranks_per_server;
    }
    return group.links.empty() && profiled > 1 && !may_lack_ranks ? 1 : least_size(group);
  }

  static bool fits(const std::vector<Rank>& members, const Evidence& group) {
    const bool has_places = !links_name_seen_ranks(group);
    const std::set<Rank> all(members.begin(), members.end());
    return all.size() == members.size() && std::ranges::includes(all, group.seen) &&
           std::ranges::all_of(group.positions, [&](const auto& entry) {
             const auto& [rank, place] = entry;
             return !has_places || (place < std::ssize(members) && members[place] == rank);
           });
  }

  /// RDMA joins ranks of different servers.
  bool fits_servers(const std::vector<Rank>& members, const Evidence& group) const {
    const auto server = [&](Rank rank) { return rank / options_.ranks_per_server; };
    if (group.uses_rdma && server(members.front()) == server(members.back())) return false;
    return std::ranges::none_of(group.links, [&](const auto& entry) {
      const auto& [rank, link] = entry;
      return link.is_rdma && link.to < std::ssize(members) &&
             server(members[link.to]) == server(rank);
    });
  }

  static std::vector<Rank> in_order_of_positions(const Evidence& group) {
    std::vector<Rank> members(group.seen.begin(), group.seen.end());
    if (std::ranges::all_of(members, [&](Rank rank) { return group.positions.contains(rank); })) {
      std::ranges::stable_sort(members, {}, [&](Rank rank) { return group.positions.at(rank); });
    }
    return members;
  }

  const Records& records_;
  const ProfileOptions& options_;
};

/// With ranks of the job in place of positions, and one entry for each pair and operator.
void add_links(const Records& records, const std::map<GroupId, Evidence>& evidence,
               Profile& profile) {
  std::map<GroupId, const Group*> by_position;
  for (const Group& group : profile.groups) {
    by_position[group.id] = links_name_seen_ranks(evidence.at(group.id)) ? nullptr : &group;
  }
  std::map<std::tuple<GroupId, std::optional<Op>, Rank, Rank>, LinkUse> sums;
  for (const auto& [rank, facts] : records.ranks) {
    for (const LinkRecord& link : facts.links) {
      const auto known = by_position.find(link.group);
      if (known == by_position.end() || link.from == link.to) continue;
      const Group* const group = link.is_global ? nullptr : known->second;
      if (group != nullptr && std::max(link.from, link.to) >= group->size()) continue;
      const Rank from = group != nullptr ? group->members[link.from] : link.from;
      const Rank to = group != nullptr ? group->members[link.to] : link.to;
      const std::optional<Op> op = link.op ? std::optional(matrix_operator(*link.op)) : link.op;

      LinkUse& sum = sums[{link.group, op, from, to}];
      sum = {link.group, op, from, to, link.is_rdma, sum.bytes + link.bytes, sum.time + link.time};
    }
  }
  for (const auto& [key, sum] : sums) profile.links.push_back(sum);
}

/// Some files have only the last three digits of an id. Where one full id ends so, that is meant.
void complete_ids(Records& records) {
  std::map<GroupId, std::map<Rank, std::set<GroupId>>> full_ids;
  constexpr Rank any_rank = -1;
  const auto add = [&](GroupId id, const std::vector<Rank>& members) {
    if (id < short_ids) return;
    full_ids[id % short_ids][any_rank].insert(id);
    for (const Rank rank : members) full_ids[id % short_ids][rank].insert(id);
  };
  for (const auto& [id, group] : records.groups) add(id, group.members);
  for (const auto& [rank, facts] : records.ranks) {
    for (const CallRecord& call : facts.calls) add(call.name.group, {});
  }
  for (auto& [rank, facts] : records.ranks) {
    const auto complete = [&, own = rank](GroupId& id) {
      const auto known = full_ids.find(id);
      if (known == full_ids.end()) return;
      const std::set<GroupId>& ids = known->second[known->second.contains(own) ? own : any_rank];
      if (ids.size() == 1) id = *ids.begin();
    };
    for (CallRecord& call : facts.calls) complete(call.name.group);
    for (LinkRecord& link : facts.links) complete(link.group);
  }
}

}  // namespace

void find_groups(Records& records, const ProfileOptions& options, Profile& profile) {
  complete_ids(records);
  const std::map<GroupId, Evidence> evidence = gather_evidence(records);
  const MemberFinder finder(records, options);
  constexpr std::size_t most_listed = 4;
  std::set<std::string> guesses;
  profile.ranks = records.world_size;
  for (const auto& [id, shown] : evidence) {
    const GroupRecord& stated = records.groups[id];
    bool is_guess = false;
    const std::vector<Rank> members = finder.members_of(stated, shown, is_guess);
    profile.groups.push_back({id, members, stated.role});
    profile.ranks = std::max(profile.ranks, std::ranges::max(members) + 1);
    if (is_guess) guesses.insert(text::format_ranks(members));
  }
  add_links(records, evidence, profile);
  if (guesses.empty()) return;
  std::string listed;
  for (std::size_t count = 0; const std::string& guess : guesses) {
    if (++count <= most_listed) listed += fmt::format("{}[{}]", count > 1 ? ", " : "", guess);
  }
  profile.notes.push_back(fmt::format(
      "No file lists the members of every group. From the profiled ranks' calls, they are taken to "
      "be {}{}.",
      listed, guesses.size() > most_listed ? " and so on" : ""));
}

}  // namespace plait::replay::profile
