#include "backend_npu/channel_agreement.hpp"

#include <algorithm>
#include <set>

#include "core/algorithms/shape.hpp"
#include "core/base/arithmetic.hpp"

namespace plait::npu {
namespace {

constexpr int most_peers_at_once = 128;
// A device's communicators share its notifies, so none takes more than this part in advance.
constexpr int share_of_notifies = 32;

/// Pairs the ranks of adjacent groups by position. The smaller group's positions wrap round.
void add_peers_in_adjacent_groups(const Grouping& grouping, Rank rank, std::set<Rank>& peers) {
  const int own_size = grouping.group(rank).size();
  for (const int step : {-1, 1}) {
    const Ranks& other = grouping.groups[wrap(grouping.group_of[rank] + step, grouping.count())];
    for (int position = grouping.position_of[rank]; position < std::max(own_size, other.size());
         position += own_size) {
      peers.insert(other.at(position % other.size()));
    }
  }
}

}  // namespace

std::vector<Rank> peers_to_open_first(const Team& team, Rank rank, int signals_per_channel) {
  const int others = team.size() - 1;
  const bool is_small = others <= most_peers_at_once &&
                        others * signals_per_channel <= team.limits().signals / share_of_notifies;
  const Team::Shape& shape = team.shape();
  const Group nearby = (is_small ? shape.all : shape.islands).group(rank);
  // The neighbours of a ring also try a path from one rail to another.
  std::set<Rank> peers{wrap(rank - 1, team.size()), wrap(rank + 1, team.size())};
  for (int position = 0; position < nearby.size(); ++position)
    peers.insert(nearby.ranks.at(position));
  add_peers_in_adjacent_groups(shape.islands, rank, peers);
  add_peers_in_adjacent_groups(shape.pods, rank, peers);
  peers.erase(rank);
  return {peers.begin(), peers.end()};
}

}  // namespace plait::npu
