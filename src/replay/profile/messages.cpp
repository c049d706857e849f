// Joins the ends of messages into calls.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include "core/fabric/call.hpp"
#include "replay/profile/inference.hpp"

namespace plait::replay::profile {
namespace {

bool can_meet(const CallRecord& a, const CallRecord& b) {
  return a.name.op != Op::sendrecv || b.name.op != Op::sendrecv ||
         a.name.receives != b.name.receives;
}

/// A message between two ranks of the job, in bytes.
struct Delivery {
  Rank from = 0;
  Rank to = 0;
  Bytes bytes = 0;
};

/// What one end shows. Within a server the receiver reads, and over RDMA the sender writes.
void add_deliveries(const Part& end, Rank peer, std::vector<Delivery>& deliveries) {
  const CallRecord& record = end.record;
  const bool is_single = record.name.op == Op::sendrecv;
  const bool receives = is_single ? record.name.receives : record.sdma.bytes > record.rdma.bytes;
  const Bytes bytes = is_single && record.type ? record.count * size_of(*record.type)
                                               : static_cast<Bytes>(record.bytes());
  const Delivery delivery{receives ? peer : end.rank, receives ? end.rank : peer, bytes};
  const auto is_same = [&](const Delivery& other) {
    return other.from == delivery.from && other.to == delivery.to;
  };
  if (bytes > 0 && std::ranges::none_of(deliveries, is_same)) deliveries.push_back(delivery);
}

/// Adds calls that consist of messages. Each is of a group of just its own ranks.
class MessageCalls {
 public:
  MessageCalls(int communicator, Profile& profile)
      : communicator_(communicator), profile_(profile) {}

  /// `peers` has the rank at the other end of each part, or that part's own if none is known.
  void add(std::vector<Part> parts, const std::vector<Rank>& peers) {
    std::vector<Delivery> deliveries;
    std::set<Rank> ranks(peers.begin(), peers.end());
    for (std::size_t index = 0; index < parts.size(); ++index) {
      ranks.insert(parts[index].rank);
      if (peers[index] != parts[index].rank) add_deliveries(parts[index], peers[index], deliveries);
    }
    std::ranges::sort(parts, {}, &Part::rank);
    MeasuredCall call{.group = group_of({ranks.begin(), ranks.end()}), .parts = std::move(parts)};
    const std::vector<Rank>& members = profile_.group_of(call).members;
    const auto place = [&](Rank rank) {
      return static_cast<Rank>(std::ranges::lower_bound(members, rank) - members.begin());
    };
    Bytes divisor = 0;
    for (const Delivery& delivery : deliveries) divisor = std::gcd(divisor, delivery.bytes);
    call.collective = {.op = deliveries.size() == 1 ? call.op() : Op::batch_sendrecv,
                       .type = assumed_type(divisor)};
    for (const auto& [from, to, bytes] : deliveries) {
      const Count count = bytes / size_of(call.collective.type);
      call.collective.messages.push_back({place(from), place(to), count});
      if (call.collective.op == Op::sendrecv) call.collective.count = count;
      call.bytes += bytes;
      call.basis = SizeBasis::transfers;
    }
    profile_.calls.push_back(std::move(call));
  }

 private:
  int group_of(const std::vector<Rank>& members) {
    const auto [known, is_new] = groups_.try_emplace(members, profile_.groups.size());
    if (is_new) {
      Group group = profile_.groups[communicator_];
      group.members = members;
      profile_.groups.push_back(std::move(group));
    }
    return known->second;
  }

  int communicator_;
  Profile& profile_;
  std::map<std::vector<Rank>, int> groups_;
};

/// The two ends of a message finish at almost the same time. A batch may have several peers, so
/// ends join into sets, in which all ranks differ and all ends are under way at one time.
class TimeMatcher {
 public:
  TimeMatcher(int group, std::vector<Part> ends, const ClockShifts& shifts, Profile& profile)
      : ends_(std::move(ends)), shifts_(shifts), members_(profile.groups[group].members) {
    std::ranges::stable_sort(ends_, {}, [&](const Part& end) { return finish(end); });
    for (const LinkUse& link : profile.links) {
      if (link.group != profile.groups[group].id ||
          !is_point_to_point(link.op.value_or(Op::sendrecv)))
        continue;
      linked_[link.from].insert(link.to);
      linked_[link.to].insert(link.from);
    }
    for (std::size_t index = 0; index < ends_.size(); ++index) {
      sets_.push_back({index});
      set_of_.push_back(index);
      peers_.push_back(ends_[index].rank);
    }
  }

  void add_to(MessageCalls& calls) {
    // The closest pairs are the most certain, so they go first.
    for (const auto& [gap, a, b] : candidates()) {
      const auto is_served = [&](std::size_t index) { return peers_[index] != ends_[index].rank; };
      const auto takes_more = [&](std::size_t index) {
        return !is_served(index) || ends_[index].record.name.op == Op::batch_sendrecv;
      };
      if (!takes_more(a) || !takes_more(b) || (is_served(a) && is_served(b)) || !join(a, b))
        continue;
      if (!is_served(a)) peers_[a] = ends_[b].rank;
      if (!is_served(b)) peers_[b] = ends_[a].rank;
    }
    for (const std::vector<std::size_t>& set : sets_) {
      std::vector<Part> parts;
      std::vector<Rank> peers;
      for (const std::size_t index : set) {
        parts.push_back(ends_[index]);
        peers.push_back(set.size() > 1 ? peers_[index] : absent_peer(ends_[index]));
      }
      if (!set.empty()) calls.add(std::move(parts), peers);
    }
  }

 private:
  static constexpr Seconds clock_error = 50e-6;

  Seconds start(const Part& end) const { return end.record.start + shifts_.at(end.rank); }
  Seconds finish(const Part& end) const { return start(end) + end.record.duration; }

  /// Where the matrix shows whom a rank exchanged data with, only those count.
  bool may_be_peers(Rank a, Rank b) const {
    const auto allows = [&](Rank rank, Rank peer) {
      const auto known = linked_.find(rank);
      return known == linked_.end() || known->second.contains(peer);
    };
    return a != b && allows(a, b) && allows(b, a);
  }

  std::vector<std::tuple<Seconds, std::size_t, std::size_t>> candidates() const {
    // All members may finish a message at the same moment. The limit keeps the time linear.
    const std::size_t reach = std::min<std::size_t>(2 * members_.size(), 256);
    std::vector<std::tuple<Seconds, std::size_t, std::size_t>> pairs;
    for (std::size_t a = 0; a < ends_.size(); ++a) {
      for (std::size_t b = a + 1; b < std::min(ends_.size(), a + reach); ++b) {
        if (may_be_peers(ends_[a].rank, ends_[b].rank) &&
            can_meet(ends_[a].record, ends_[b].record) &&
            start(ends_[b]) <= finish(ends_[a]) + clock_error) {
          pairs.emplace_back(finish(ends_[b]) - finish(ends_[a]), a, b);
        }
      }
    }
    std::ranges::sort(pairs);
    return pairs;
  }

  bool join(std::size_t a, std::size_t b) {
    std::vector<std::size_t>& into = sets_[set_of_[a]];
    std::vector<std::size_t>& from = sets_[set_of_[b]];
    for (const std::size_t x : into) {
      for (const std::size_t y : from) {
        if (ends_[x].rank == ends_[y].rank || start(ends_[x]) > finish(ends_[y]) + clock_error ||
            start(ends_[y]) > finish(ends_[x]) + clock_error) {
          return false;
        }
      }
    }
    for (const std::size_t index : from) set_of_[index] = set_of_[a];
    into.insert(into.end(), from.begin(), from.end());
    from.clear();
    return true;
  }

  /// For an end that met no other: the likeliest of the ranks that were not profiled.
  Rank absent_peer(const Part& end) const {
    const auto is_absent = [&](Rank rank) { return !shifts_.contains(rank); };
    if (const auto known = linked_.find(end.rank); known != linked_.end()) {
      const auto peer = std::ranges::find_if(known->second, is_absent);
      if (peer != known->second.end()) return *peer;
    }
    const auto own = std::ranges::find(members_, end.rank);
    if (own == members_.end()) return end.rank;
    if (own + 1 != members_.end() && is_absent(own[1])) return own[1];
    return own != members_.begin() && is_absent(own[-1]) ? own[-1] : end.rank;
  }

  std::vector<Part> ends_;
  const ClockShifts& shifts_;
  std::vector<Rank> members_;
  std::map<Rank, std::set<Rank>> linked_;
  /// Indices into `ends_`. A set that has joined another is empty.
  std::vector<std::vector<std::size_t>> sets_;
  std::vector<std::size_t> set_of_;
  std::vector<Rank> peers_;
};

}  // namespace

bool match_pair(int group, const RecordsByRank& ranks, Profile& profile) {
  if (ranks.size() != 2 || profile.groups[group].size() != 2) return false;
  const auto& [low, lows] = *ranks.begin();
  const auto& [high, highs] = *ranks.rbegin();
  const auto meet = [](const CallRecord* a, const CallRecord* b) { return can_meet(*a, *b); };
  if (!std::ranges::equal(lows, highs, meet)) return false;
  MessageCalls calls(group, profile);
  for (std::size_t index = 0; index < lows.size(); ++index) {
    calls.add({{low, *lows[index]}, {high, *highs[index]}}, {high, low});
  }
  return true;
}

void match_by_time(int group, std::vector<Part> ends, const ClockShifts& shifts, Profile& profile) {
  MessageCalls calls(group, profile);
  TimeMatcher(group, std::move(ends), shifts, profile).add_to(calls);
}

}  // namespace plait::replay::profile
