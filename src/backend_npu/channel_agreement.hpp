// Under `auto`, calls go to the vendor if any rank cannot open its channels. Only the two ends
// learn of such a failure, so the ranks open channels together and then tell each other.
//
// Telling each other needs the HCCL buffer, and so waits for the calls before it. A program may
// hold those back until a later call has returned, so only the first collective can afford to do
// this.
#pragma once

#include <vector>

#include "core/algorithms/team.hpp"

namespace plait::npu {

/// The peers to which `rank` opens a channel at the first collective. The relation is symmetric. In
/// a small team they are all ranks; in a large one, enough to test every link of a server and every
/// NIC.
std::vector<Rank> peers_to_open_first(const Team& team, Rank rank, int signals_per_channel);

}  // namespace plait::npu
