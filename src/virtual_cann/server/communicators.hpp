// How ranks find each other: communicators, and the channels between their members.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "virtual_cann/server/world.hpp"

namespace plait::cann {

class Communicators {
 public:
  explicit Communicators(World& world) : world_(world) {}

  CommId join(const Caller& caller, const Join& request);
  /// Returns what the communicator has left undone, if the last rank goes and there is any.
  std::optional<std::string> leave(Host& host, CommId id);
  std::vector<CommId> joined_by(const Host& host) const;

  const std::shared_ptr<Communicator>& at(CommId id) const;
  std::vector<MemberPlace> places(CommId id) const;
  /// Returns its number of ranks.
  int check_rank_table(const Host& host, const ReadRankTable& request) const;
  void reserve_notifies(const Host& host, CommId id, int count);

  /// Offers the caller's end of each channel. If that fails, the peers time out.
  void offer(const Caller& caller, const Connect& request);
  /// The peers that have yet to offer theirs.
  std::vector<Rank> awaited_peers(const Host& host, const Connect& request) const;
  /// Once none is awaited. Refuses ends that disagree.
  std::vector<ChannelEnd> ends(const Host& host, const Connect& request);

 private:
  std::shared_ptr<Communicator> find_seat(const Join& request);
  void check_members(Communicator& comm);
  std::optional<std::string> dissolve(Communicator& comm);

  World& world_;
  std::map<CommId, std::shared_ptr<Communicator>> all_;
  /// By key, oldest first. A rank may remake a sub-communicator before its peers have made it once.
  std::map<std::string, std::deque<std::shared_ptr<Communicator>>> forming_;
  std::map<Rank, int> notifies_in_use_;
  std::uint32_t made_ = 0;
};

/// Throws the communicator's failure, if it has one.
void require_healthy(const Communicator& comm);

}  // namespace plait::cann
