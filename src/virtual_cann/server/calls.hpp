// Matches each rank's calls with those of its peers, and checks that they agree.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "virtual_cann/server/world.hpp"

namespace plait::cann {

/// Seats the call at its meetings and starts it on its stream, at the engine's cost. If it is the
/// last to come to a meeting whose ranks disagree, the communicator fails.
std::shared_ptr<LiveCall> begin_call(World& world, const Caller& caller, LiveCall call);
void end_call(World& world, const Caller& caller, const std::shared_ptr<LiveCall>& call);

/// The launch cost of the AICPU includes the notifies between stream and kernel. So if the step is
/// one of those, this turns it into a mark, which costs nothing.
void waive_handshake(LiveCall& call, Host& host, const Enqueue& request, Step& step);

/// How the ranks that have come so far disagree, if they do.
std::optional<std::string> disagreement(const Meeting& meeting);

}  // namespace plait::cann
