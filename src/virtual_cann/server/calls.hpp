// Matches each rank's calls with those of its peers, and checks that they agree.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "virtual_cann/server/world.hpp"

namespace plait::cann {

/// Adds the call to its meetings, and starts it on its stream at the engine's launch cost. If it
/// completes a meeting whose ranks disagree, the communicator fails.
std::shared_ptr<LiveCall> begin_call(World& world, const Caller& caller, LiveCall call);
void end_call(World& world, const Caller& caller, const std::shared_ptr<LiveCall>& call);

/// The AICPU's launch cost already includes the notifies that order a kernel with its stream. So if
/// the step records or waits for one of those, this turns it into a mark, which costs nothing.
void make_handshake_free(LiveCall& call, Host& host, const Enqueue& request, QueuedStep& step);

/// How the ranks that have come so far disagree, if they do.
std::optional<std::string> disagreement(const Meeting& meeting);

/// Whether a task of the call takes the slow path for unaligned shares: see sim::Submission.
bool is_unaligned(const LiveCall& call, const DeviceTask& task);

}  // namespace plait::cann
