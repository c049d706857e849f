// How reports name calls, ranks and waits.
#pragma once

#include <string>
#include <vector>

#include "virtual_cann/server/job_state.hpp"

namespace plait::cann {

/// As "process 3", or "the program" if no launcher has numbered it.
std::string describe(const Process& process);
/// As "communicator 'world'", with its group if the program has described that.
std::string describe(const Communicator& comm);
/// As "call 3 (allreduce of 8 fp32) on communicator 'world'".
std::string describe(const LiveCall& call);
/// As "rank 3" or "ranks 0-2,5".
std::string describe_ranks(std::vector<Rank> ranks);
/// The rank that `queue` belongs to, and what its step waits for, as "rank 0 waits for rank 1 in…".
std::string describe_wait(const Queue& queue, const QueuedStep& step);
/// What kept the host waiting between two times.
std::string describe_delay(const Host& host, Seconds since, Seconds until);
/// A heading and an indented line for each of the first few, without repeats.
std::string as_report(std::string heading, const std::vector<std::string>& lines);

}  // namespace plait::cann
