// Names the fewest parts that explain the slow paths: a link, a port, a NIC or a server's NICs.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "diagnose/link_rates.hpp"

namespace plait::diagnose {
namespace {

using Paths = std::vector<const PathRate*>;

struct Suspect {
  std::string subject;
  std::vector<Rank> ranks;
  Paths paths;
  /// Either of its ranks' parts would explain the paths.
  bool is_ambiguous = false;
};

bool is_network(const PathRate& path) { return path.level >= Level::network; }
bool is_direct(const PathRate& path) { return path.level <= Level::mesh; }
Seconds excess_of(const PathRate* path) { return path->time - path->usual_time; }

/// `part` is "nic" or "port".
Suspect one_of(std::string_view part, std::vector<Rank> ranks, Paths paths) {
  std::vector<std::string> names;
  names.reserve(ranks.size());
  for (const Rank rank : ranks) names.push_back(fmt::format("{} {}", part, rank));
  return {fmt::format("{}", fmt::join(names, " or ")), std::move(ranks), std::move(paths),
          names.size() > 1};
}

Suspect link_between(Rank a, Rank b, Paths paths) {
  return {fmt::format("link {}-{}", a, b), {a, b}, std::move(paths)};
}

/// A rank's own NIC or port is to blame if nearly all of its paths are slow. Ranks that explain
/// more paths go first, since a healthy rank may have no other peer than the faulty one.
std::vector<Suspect> explain_paths(const Paths& paths, std::string_view part) {
  std::map<Rank, Paths> slow;
  std::map<Rank, std::size_t> all;
  std::set<const PathRate*> open;
  for (const PathRate* const path : paths) {
    if (path->is_slow) open.insert(path);
    for (const Rank end : {path->a, path->b}) {
      ++all[end];
      if (path->is_slow) slow[end].push_back(path);
    }
  }
  const auto is_mostly_slow = [&](Rank rank) { return 4 * slow[rank].size() >= 3 * all[rank]; };
  std::vector<Rank> ranks;
  for (const auto& [rank, own] : slow) {
    if (own.size() > 1 && is_mostly_slow(rank)) ranks.push_back(rank);
  }
  std::ranges::stable_sort(ranks, std::greater(), [&](Rank rank) { return slow[rank].size(); });

  std::vector<Suspect> suspects;
  for (const Rank rank : ranks) {
    const auto is_open = [&](const PathRate* path) { return open.contains(path); };
    if (std::ranges::count_if(slow[rank], is_open) < 2) continue;
    suspects.push_back(one_of(part, {rank}, slow[rank]));
    for (const PathRate* const path : slow[rank]) open.erase(path);
  }
  for (const PathRate* const path : open) {
    std::vector<Rank> ends{path->a, path->b};
    std::erase_if(ends, [&](Rank rank) { return !is_mostly_slow(rank); });
    // A path through switches is no part of its own. If neither end is to blame, it was busy.
    if (is_direct(*path)) {
      suspects.push_back(link_between(path->a, path->b, {path}));
    } else if (!ends.empty()) {
      suspects.push_back(one_of(part, ends, {path}));
    }
  }
  return suspects;
}

/// With only each rank's sums, the slowest ranks are all that is known. A slow link has two.
std::vector<Suspect> explain_sums(Paths paths, std::string_view part) {
  std::erase_if(paths, [](const PathRate* path) { return !path->is_slow; });
  if (paths.empty()) return {};
  const Seconds most = excess_of(std::ranges::max(paths, {}, excess_of));
  std::erase_if(paths, [&](const PathRate* path) { return excess_of(path) < 0.75 * most; });
  std::vector<Rank> ranks;
  for (const PathRate* const path : paths) ranks.push_back(path->a);
  if (ranks.size() == 2 && is_direct(*paths.front()))
    return {link_between(ranks[0], ranks[1], paths)};
  return {one_of(part, ranks, paths)};
}

/// Where every NIC of a server is a suspect, the server is.
void merge_servers(std::vector<Suspect>& suspects, const Cluster& cluster) {
  std::map<int, std::vector<Rank>> ranks_of_servers;
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    ranks_of_servers[cluster.place(rank).server].push_back(rank);
  }
  for (const auto& [server, ranks] : ranks_of_servers) {
    const auto is_its_nic = [&, own = server](const Suspect& suspect) {
      return suspect.ranks.size() == 1 && cluster.place(suspect.ranks.front()).server == own;
    };
    if (ranks.size() < 2 || std::ranges::count_if(suspects, is_its_nic) < std::ssize(ranks))
      continue;
    Suspect whole{fmt::format("server {}", server), ranks, {}};
    for (const Suspect& suspect : suspects) {
      if (is_its_nic(suspect))
        whole.paths.insert(whole.paths.end(), suspect.paths.begin(), suspect.paths.end());
    }
    std::erase_if(suspects, is_its_nic);
    suspects.push_back(std::move(whole));
  }
}

std::vector<Suspect> find_suspects(const std::vector<PathRate>& rates, const Cluster& cluster) {
  std::vector<Suspect> suspects;
  for (const bool of_network : {false, true}) {
    Paths paths;
    for (const PathRate& path : rates) {
      if (is_network(path) == of_network) paths.push_back(&path);
    }
    if (paths.empty()) continue;
    const std::string_view part = of_network ? "nic" : "port";
    std::vector<Suspect> found =
        paths.front()->b == any_peer ? explain_sums(paths, part) : explain_paths(paths, part);
    if (of_network) merge_servers(found, cluster);
    suspects.insert(suspects.end(), found.begin(), found.end());
  }
  return suspects;
}

/// The least that a call may be mended to. Healthy paths differ too where they share a switch's
/// ports or uplinks, or meet other calls. The prediction has those effects, so there a call must
/// have been slower than predicted. Elsewhere the other paths are evidence enough.
Seconds healthy_time(const Context& context, int call, const PathRate& path) {
  const CallModel& model = context.model;
  const CallClass* const kind = model.class_of(call);
  if (kind == nullptr) return 0;

  const bool is_alone = path.has_peers && (is_direct(path) || path.level == Level::network) &&
                        model.predicted(call) < 1.05 * model.alone(*kind);
  return model.predicted(call) * (is_alone ? kind->range.low : 1);
}

/// A path's excess is shared among its calls by their sizes. A call loses at least the most that
/// one of its paths did. It may lose their sum, if it used them in turn.
CallSavings savings_of(const Context& context, const std::map<CallSet, std::vector<int>>& sets,
                       const Suspect& suspect) {
  const Profile& profile = context.profile;
  CallSavings savings;
  CallSavings sums;
  for (const PathRate* const path : suspect.paths) {
    for (const auto& [set, excess] : path->excess) {
      std::vector<int> calls = sets.at(set);
      std::erase_if(calls, [&](int call) {
        const std::vector<Rank>& members = profile.group_of(profile.calls[call]).members;
        return std::ranges::count(members, path->a) == 0 ||
               (path->b != any_peer && std::ranges::count(members, path->b) == 0);
      });
      double bytes = 1;
      for (const int call : calls) bytes += static_cast<double>(profile.calls[call].bytes);
      for (const int call : calls) {
        const Seconds share = excess * static_cast<double>(profile.calls[call].bytes) / bytes;
        const Seconds room = context.times.own[call] - healthy_time(context, call, *path);
        const Seconds beyond = context.times.own[call] - context.model.predicted(call);
        sums[call] += share;
        savings[call] =
            std::max({savings[call], std::min(share, room), std::min(sums[call], beyond)});
      }
    }
  }
  return savings;
}

Finding finding_for(const Suspect& suspect, Seconds lost) {
  double bytes = 0;
  Seconds time = 0;
  Seconds usual = 0;
  for (const PathRate* const path : suspect.paths) {
    bytes += path->bytes;
    time += path->time;
    usual += path->usual_time;
  }
  const PathRate& first = *suspect.paths.front();
  std::string evidence = fmt::format(
      "{} moved {} at {:.3g} GB/s, where {} {:.3g} GB/s. That made its calls {} longer.",
      first.b == any_peer ? "The transfers of " + describe_ranks(suspect.ranks)
      : suspect.paths.size() == 1
          ? fmt::format("The path between ranks {} and {}", first.a, first.b)
          : fmt::format("Its paths to {} other ranks", suspect.paths.size()),
      size_text(bytes), bytes / time / 1e9,
      first.has_peers ? "the other paths of this kind reached" : "the topology gives",
      bytes / usual / 1e9, time_text(lost));
  if (suspect.is_ambiguous) evidence += " No other traffic tells these ends apart.";
  return {
      is_network(first) ? FindingKind::slow_nic : FindingKind::slow_link, suspect.subject,
      suspect.ranks, evidence,
      fmt::format("{} `plait-bench --probe` measures each link. Until it is repaired, add it to "
                  "the topology's faults, and `plait tune` finds schedules that spare it, such as "
                  "those of `--algo forest`.",
                  is_network(first)
                      ? "Check the link's speed, optics and error counters with hccn_tool, and the "
                        "ports of the switches on the way."
                      : "Check the lanes and error counters with `npu-smi info -t hccs`.")};
}

}  // namespace

Candidates find_slow_links(const Context& context) {
  const std::vector<PathRate> rates = path_rates(context);
  const std::map<CallSet, std::vector<int>> sets = calls_of_sets(context.profile);
  CandidatesByLoss by_loss;
  for (const Suspect& suspect : find_suspects(rates, context.model.cluster())) {
    CallSavings savings = savings_of(context, sets, suspect);
    Seconds lost = 0;
    Seconds taken = 0;
    for (const auto& [call, saved] : savings) {
      lost += saved;
      taken += context.times.own[call];
    }
    // A path that held no call up was busy rather than faulty.
    if (lost <= 0.02 * taken) continue;
    by_loss.emplace(lost, Candidate{finding_for(suspect, lost), shortening(std::move(savings))});
  }
  return worst_of(std::move(by_loss));
}

}  // namespace plait::diagnose
