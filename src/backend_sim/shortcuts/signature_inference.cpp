#include "backend_sim/shortcuts/signature_inference.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/base/hash.hpp"
#include "core/base/progress.hpp"

namespace plait::sim {
namespace {

/// How many consecutive members are in each island, server, pod or block, if that is the same
/// throughout.
std::optional<int> equal_runs(const Cluster& cluster, std::span<const Rank> members,
                              int Place::* part) {
  const auto starts_run = [&](int rank) {
    return cluster.place(members[rank]).*part != cluster.place(members[rank - 1]).*part;
  };
  const int ranks = static_cast<int>(members.size());
  int length = 1;
  while (length < ranks && !starts_run(length)) ++length;
  for (int rank = length; rank < ranks; ++rank) {
    if (starts_run(rank) != (rank % length == 0)) return std::nullopt;
  }
  return ranks % length == 0 ? std::optional(length) : std::nullopt;
}

/// Where a port leads from any island, given where it leads from island 0. An island's number has
/// two digits, such as its place in its pod and that pod's number, and each is shifted or XORed.
struct IslandMapping {
  int low_base = 1;
  int high_base = 1;
  bool xor_low = false;
  bool xor_high = false;

  int operator()(int island, int from_first) const {
    const auto digit = [](int a, int b, int base, bool xors) {
      return xors ? a ^ b : (a + b) % base;
    };
    return digit(island / low_base, from_first / low_base, high_base, xor_high) * low_base +
           digit(island % low_base, from_first % low_base, low_base, xor_low);
  }
};

std::vector<IslandMapping> island_mappings(const Cluster& cluster, std::span<const Rank> members,
                                           int width) {
  const int islands = static_cast<int>(members.size()) / width;
  std::set<int> low_bases{1};
  for (int Place::* part : {&Place::server, &Place::pod, &Place::block}) {
    const std::optional<int> run = equal_runs(cluster, members, part);
    if (run && *run % width == 0) low_bases.insert(*run / width);
  }
  const auto can_xor = [](int base) { return base > 2 && (base & (base - 1)) == 0; };
  std::vector<IslandMapping> all;
  for (const int low : low_bases) {
    for (const int xors : {0, 1, 2, 3}) {
      const IslandMapping mapping{low, islands / low, (xors & 1) != 0, (xors & 2) != 0};
      if (mapping.xor_low && !can_xor(low)) continue;
      if (!mapping.xor_high || can_xor(islands / low)) all.push_back(mapping);
    }
  }
  // A shift within runs of any length, as when an algorithm writes the number in a mixed radix. The
  // last island wraps round at the start of its run, so that sample tells the length.
  for (int run = 2; run < islands; ++run) {
    if (islands % run == 0) all.push_back({run, islands / run});
  }
  return all;
}

}  // namespace

std::optional<InferredSignatures> infer_signatures(
    const Cluster& cluster, std::span<const Rank> members,
    const std::function<RankSignature(Rank)>& signature_for) {
  const int width = equal_runs(cluster, members, &Place::island).value_or(0);
  if (width == 0) return std::nullopt;
  const int islands = static_cast<int>(members.size()) / width;
  const std::vector<IslandMapping> candidates = island_mappings(cluster, members, width);
  std::set<int> samples{islands - 1, islands / 2, islands * 3 / 11, islands * 5 / 7, 1 % islands};
  samples.erase(0);

  InferredSignatures inferred{std::vector<RankSignature>(members.size())};
  std::vector<RankSignature>& signatures = inferred.signatures;
  for (int position = 0; position < width; ++position) {
    const RankSignature first = signature_for(position);
    std::vector<std::pair<int, Ports>> seen;
    for (const int island : samples) {
      RankSignature sample = signature_for(island * width + position);
      if (sample.skeleton != first.skeleton || sample.ports.size() != first.ports.size()) {
        return std::nullopt;
      }
      if (sample.tasks != first.tasks) inferred.have_exact_tasks = false;
      seen.emplace_back(island, std::move(sample.ports));
    }
    for (int port = 0; port < first.ports.size(); ++port) {
      const Rank peer = first.ports.at(port);
      const auto peer_of = [&](const IslandMapping& mapping, int island) {
        return mapping(island, peer / width) * width + peer % width;
      };
      const auto mapping = std::ranges::find_if(candidates, [&](const IslandMapping& candidate) {
        return std::ranges::all_of(seen, [&](const auto& sample) {
          return sample.second.at(port) == peer_of(candidate, sample.first);
        });
      });
      if (mapping == candidates.end()) return std::nullopt;
      for (int island = 0; island < islands; ++island) {
        signatures[island * width + position].ports.add(peer_of(*mapping, island));
      }
    }
    for (int island = 0; island < islands; ++island) {
      RankSignature& signature = signatures[island * width + position];
      signature = {first.tasks, std::move(signature.ports), first.skeleton, first.instructions,
                   first.issued};
    }
  }
  return inferred;
}

std::optional<InferredSignatures> infer_from_outlines(
    int ranks, const std::function<RankSignature(Rank)>& outline_for,
    const std::function<RankSignature(Rank)>& signature_for) {
  struct Role {
    /// Without its ports.
    RankSignature signature;
    /// For each port, the one that the same peer has in the outline.
    std::vector<int> ports_in_outline{};
  };
  std::unordered_map<std::uint64_t, Role> roles;
  InferredSignatures inferred{.have_exact_tasks = false};
  std::vector<Rank> peers;
  for (Rank rank = 0; rank < ranks; ++rank) {
    RankSignature outline = outline_for(rank);
    const auto [entry, is_new] = roles.try_emplace(mix(outline.skeleton, outline.ports.size()));
    Role& role = entry->second;
    if (is_new) {
      role.signature = signature_for(rank);
      outline.ports.add_index();
      std::exchange(role.signature.ports, {}).for_each([&](int /*port*/, Rank peer) {
        role.ports_in_outline.push_back(outline.ports.find(peer));
      });
      if (std::ssize(role.ports_in_outline) != outline.ports.size() ||
          std::ranges::count(role.ports_in_outline, -1) > 0) {
        return std::nullopt;
      }
    }
    peers.clear();
    outline.ports.for_each([&](int /*port*/, Rank peer) { peers.push_back(peer); });
    RankSignature& signature = inferred.signatures.emplace_back(role.signature);
    for (const int port : role.ports_in_outline) signature.ports.add(peers[port]);
    report_progress(static_cast<double>(rank) / ranks);
  }
  return inferred;
}

}  // namespace plait::sim
