// The stages by which `profile_of` turns records into a profile, in their order. Each adds to the
// profile's notes what it had to assume.
#pragma once

#include <map>

#include "replay/profile/profile.hpp"

namespace plait::replay::profile {

/// Drops the records of all steps but one, and returns its number. Sorts calls and kernels by their
/// start.
int keep_one_step(Records& records, std::optional<int> wanted, Profile& profile);

/// Fills in `groups`, `links` and `ranks`.
void find_groups(Records& records, const ProfileOptions& options, Profile& profile);

/// What to add to each rank's times to put them on one clock.
using ClockShifts = std::map<Rank, Seconds>;

/// One group's records, by rank, each in the order of their starts.
using RecordsByRank = std::map<Rank, std::vector<const CallRecord*>>;

/// Between two ranks, messages match in order. Returns false if these are not such messages.
bool match_pair(int group, const RecordsByRank& ranks, Profile& profile);
/// Joins the ranks' records of collectives, and of messages whose other end is certain, into
/// `calls`. Returns the records of the other messages, by group.
std::map<int, std::vector<Part>> match_in_order(const Records& records, Profile& profile);
ClockShifts align_clocks(const Records& records, Profile& profile);
/// Joins sends and receives that ran at the same time.
void match_by_time(int group, std::vector<Part> ends, const ClockShifts& shifts, Profile& profile);

/// Fills in each call's `collective`, `bytes` and `basis`, where it is not a message.
void find_sizes(Profile& profile);
/// Fills in each call's `own` and `absent_wait`, and each part's `wait`.
void separate_waits(const ClockShifts& shifts, const ProfileOptions& options, Profile& profile);
/// Gives each group without a role a name, and a kind if its calls show one.
void name_groups(const ProfileOptions& options, Profile& profile);

/// Fills in `timelines` and `measured`, and puts the calls in order.
void build_timelines(const Records& records, const ClockShifts& shifts, Profile& profile);

/// The type that a buffer of this many bytes is taken to have, where the profile states none.
DataType assumed_type(Bytes bytes);

}  // namespace plait::replay::profile
