// A transfer's rate also depends on its operator, its size and what shares its wires. So a path is
// held against the others that did the same work, and against the topology only if there are none.
#include "diagnose/link_rates.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "core/fabric/call.hpp"
#include "core/topology/network/switch_fabric.hpp"

namespace plait::diagnose {
namespace {

using replay::profile::LinkUse;
using replay::profile::matrix_operator;

/// In real profiles, healthy links of one server differ by up to 8% over a step.
constexpr double tolerance_among_peers = 1.15;
/// For the sum over a rank's links, of which one may be slow.
constexpr double tolerance_of_sums = 1.04;
constexpr double tolerance_of_topology = 1.35;

/// The transfers of one path in one set of calls.
struct Sample {
  CallSet calls;
  double bytes = 0;
  Seconds time = 0;
  /// At the topology's rate.
  Seconds ideal = 0;
  int directions = 0;

  double slowness() const { return time / ideal; }
};

using Path = std::pair<Rank, Rank>;
/// Samples are comparable if they agree in level, operator and size of group.
using Cohort = std::tuple<Level, std::optional<Op>, int>;
using Samples = std::map<std::pair<Path, CallSet>, Sample>;

/// Without a matrix, each rank's sums for each kind of link stand in for it.
std::vector<LinkUse> sums_of_ranks(const Profile& profile) {
  std::map<std::tuple<CallSet, Rank, bool>, LinkUse> sums;
  for (const MeasuredCall& call : profile.calls) {
    const CallSet set{profile.group_of(call).id, matrix_operator(call.op())};
    for (const Part& part : call.parts) {
      for (const bool is_rdma : {false, true}) {
        const auto& moved = is_rdma ? part.record.rdma : part.record.sdma;
        LinkUse& sum = sums[{set, part.rank, is_rdma}];
        sum = {set.first,
               set.second,
               part.rank,
               any_peer,
               is_rdma,
               sum.bytes + moved.bytes,
               sum.time + moved.time};
      }
    }
  }
  std::vector<LinkUse> links;
  links.reserve(sums.size());
  for (const auto& [key, sum] : sums) links.push_back(sum);
  return links;
}

/// For the sums of a rank: a member of its group that it reaches by that kind of link.
Rank typical_peer(const Cluster& cluster, const LinkUse& link, const std::vector<Rank>& members) {
  const auto peer = std::ranges::find_if(members, [&](Rank rank) {
    return rank != link.from && (cluster.level(link.from, rank) >= Level::network) == link.is_rdma;
  });
  return peer == members.end() ? any_peer : *peer;
}

/// Unaligned shares slow some links of a call and not others.
std::set<CallSet> unaligned_sets(const Context& context) {
  std::set<CallSet> sets;
  const CallModel& model = context.model;
  for (const CallClass& kind : model.classes()) {
    if (!is_unaligned(context, kind)) continue;
    for (const int index : kind.calls) {
      const MeasuredCall& call = context.profile.calls[index];
      sets.emplace(context.profile.group_of(call).id, matrix_operator(call.op()));
      sets.emplace(context.profile.group_of(call).id, std::nullopt);
    }
  }
  return sets;
}

std::map<Cohort, Samples> gather_samples(const Context& context) {
  const Profile& profile = context.profile;
  const Cluster& cluster = context.model.cluster();
  const std::map<CallSet, std::vector<int>> sets = calls_of_sets(profile);
  const std::set<CallSet> unaligned = unaligned_sets(context);
  const bool has_matrix =
      std::ranges::any_of(profile.links, [](auto& link) { return link.time > 0; });
  std::map<Cohort, Samples> cohorts;
  for (const LinkUse& link : has_matrix ? profile.links : sums_of_ranks(profile)) {
    const CallSet set{link.group, link.op};
    const auto calls = sets.find(set);
    if (link.time <= 0 || calls == sets.end() || std::max(link.from, link.to) >= cluster.ranks())
      continue;
    const replay::profile::Group& group = profile.group_of(profile.calls[calls->second.front()]);
    const Rank peer = has_matrix ? link.to : typical_peer(cluster, link, group.members);
    if (peer == any_peer) continue;
    const Level level = cluster.level(link.from, peer);
    if (level < Level::network && unaligned.contains(set)) continue;
    // A root shares its port or NIC among its peers, and they do not.
    if (level > Level::mesh && (link.op == Op::broadcast || link.op == Op::scatter)) continue;

    const Link wire = cluster.link(link.from, peer);
    const Seconds moving = link.bytes / std::min(wire.bandwidth, cluster.product().device.transfer);
    const Seconds starting = static_cast<double>(calls->second.size()) * (wire.latency + 2e-6);
    if (moving < 3 * starting) continue;
    const Path path = has_matrix ? Path(std::minmax(link.from, peer)) : Path(link.from, any_peer);
    Sample& sample = cohorts[{level, link.op, group.size()}][{path, set}];
    sample = {set, sample.bytes + link.bytes, sample.time + link.time,
              sample.ideal + moving + starting, sample.directions + 1};
  }
  return cohorts;
}

struct Norm {
  double slowness = 1;
  double tolerance = tolerance_of_topology;
  bool has_peers = false;
};

/// A faulty server slows up to half the paths or more, so the norm is taken from the fast ones.
Norm norm_of(Level level, const Samples& samples) {
  std::set<Path> paths;
  std::vector<double> values;
  for (const auto& [key, sample] : samples) {
    paths.insert(key.first);
    values.push_back(sample.slowness());
  }
  if (paths.size() < 2) return {};
  std::ranges::sort(values);
  const double quartile = values[(values.size() - 1) / 4];
  const double median = values[(values.size() - 1) / 2];
  const bool are_sums = paths.begin()->second == any_peer && level < Level::network;
  const double tolerance = are_sums ? tolerance_of_sums : tolerance_among_peers;
  if (median > quartile * tolerance_among_peers) return {quartile, tolerance, true};
  // In a normal distribution, the quartile lies two thirds of a deviation below the median.
  const double deviation = (median / quartile - 1) * 1.5;
  return {median, std::max(tolerance, 1 + 4 * deviation), true};
}

}  // namespace

std::map<CallSet, std::vector<int>> calls_of_sets(const Profile& profile) {
  std::map<CallSet, std::vector<int>> sets;
  for (int index = 0; index < std::ssize(profile.calls); ++index) {
    const MeasuredCall& call = profile.calls[index];
    sets[{profile.group_of(call).id, matrix_operator(call.op())}].push_back(index);
    sets[{profile.group_of(call).id, std::nullopt}].push_back(index);
  }
  return sets;
}

std::vector<PathRate> path_rates(const Context& context) {
  std::map<std::pair<Path, Level>, PathRate> paths;
  std::map<std::pair<Path, Level>, double> slow_bytes;
  for (const auto& [cohort, samples] : gather_samples(context)) {
    const Level level = std::get<Level>(cohort);
    const Norm norm = norm_of(level, samples);
    const bool is_hashed =
        level == Level::spine && context.model.cluster().switch_fabric().is_hashed();
    const double by_collisions = is_hashed ? most_collisions : 0;
    for (const auto& [key, sample] : samples) {
      const Path& ends = key.first;
      PathRate& path =
          paths.try_emplace({ends, level}, PathRate{ends.first, ends.second, level}).first->second;
      const Seconds usual = sample.ideal * norm.slowness;
      path.bytes += sample.bytes;
      path.time += sample.time;
      path.usual_time += usual;
      path.has_peers |= norm.has_peers;
      path.excess[sample.calls] = std::max(0.0, sample.time - usual) / sample.directions;
      if (sample.time > std::max(usual * norm.tolerance, sample.ideal * by_collisions))
        slow_bytes[{ends, level}] += sample.bytes;
    }
  }
  std::vector<PathRate> rates;
  for (auto& [key, path] : paths) {
    // A faulty part is slow for all traffic, and a busy one only for some.
    path.is_slow = slow_bytes[key] > path.bytes / 2;
    rates.push_back(std::move(path));
  }
  return rates;
}

}  // namespace plait::diagnose
