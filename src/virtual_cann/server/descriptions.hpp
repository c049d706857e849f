// How reports name calls, ranks and waits.
#pragma once

#include <string>
#include <vector>

#include "virtual_cann/server/job_state.hpp"

namespace plait::cann {

/// As "call 3 (allreduce of 8 fp32) on communicator 'world'".
std::string describe(const LiveCall& call);
/// As "rank 3" or "ranks 0-2,5".
std::string describe_ranks(std::vector<Rank> ranks);
/// The rank that `queue` belongs to, and what its step waits for, as "rank 0 waits for rank 1 in…".
std::string describe_wait(const Queue& queue, const QueuedStep& step);
/// A heading and an indented line for each of the first few, without repeats.
std::string as_report(std::string heading, const std::vector<std::string>& lines);

}  // namespace plait::cann
