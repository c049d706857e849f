// How ranks find each other: communicators, and the channels between their members.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/topology/rank_table.hpp"
#include "virtual_cann/server/world.hpp"

namespace plait::cann {

class Communicators {
 public:
  explicit Communicators(World& world) : world_(world) {}

  CommId join(const Caller& caller, const Join& request);
  /// When the last rank leaves, returns a report of any signal or transfer that was never consumed.
  std::optional<std::string> leave(Host& host, CommId id);
  std::vector<CommId> joined_by(const Host& host) const;

  const std::shared_ptr<Communicator>& at(CommId id) const;
  std::vector<MemberPlace> places(CommId id) const;
  /// Refuses a table that HCCL would refuse, or that puts the caller on another device. Returns the
  /// table's number of ranks.
  int check_rank_table(const Host& host, const ReadRankTable& request);
  void reserve_notifies(const Host& host, CommId id, int count);

  /// Offers the caller's end of each channel. If that fails, the peers time out.
  void offer(const Caller& caller, const Connect& request);
  /// The peers that have yet to offer theirs.
  std::vector<Rank> awaited_peers(const Host& host, const Connect& request) const;
  /// The caller's ends of its channels, once all peers have offered theirs. Refuses ends that
  /// disagree.
  std::vector<ChannelEnd> ends(const Host& host, const Connect& request);

  /// The same three steps for a window of symmetric memory. Its parts must be equally long.
  void offer(const Caller& caller, const RegisterWindow& request);
  std::vector<Rank> awaited_peers(const RegisterWindow& request) const;
  std::vector<Address> parts_of(const RegisterWindow& request) const;

 private:
  std::shared_ptr<Communicator> find_or_create(const Join& request);
  const RankTable& parsed_table(const ReadRankTable& request);
  void check_members(Communicator& comm);
  std::optional<std::string> dissolve(Communicator& comm);

  World& world_;
  std::map<CommId, std::shared_ptr<Communicator>> all_;
  /// The communicators that still lack members, by their key, oldest first. A key can have several,
  /// since a rank may remake a sub-communicator before its peers have made it once.
  std::map<std::string, std::deque<std::shared_ptr<Communicator>>> forming_;
  std::map<Rank, int> notifies_in_use_;
  /// By communicator and number, each rank's registration. Its size is 0 until it has been made.
  std::map<CommId, std::map<std::uint32_t, std::vector<RegisterWindow>>> windows_;
  /// The text of a rank table, and what it says.
  std::optional<std::pair<std::string, RankTable>> last_table_;
  std::uint32_t made_ = 0;
};

/// Throws the communicator's failure, if it has one.
void require_healthy(const Communicator& comm);

}  // namespace plait::cann
