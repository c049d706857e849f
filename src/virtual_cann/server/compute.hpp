// A framework's compute operators in the simulator: their races, and the polls around them.
#pragma once

#include "virtual_cann/server/waits.hpp"

namespace plait::cann {

/// Gives the race checker the operator's reads and writes.
verify::Finding check_operator(World& world, verify::TaskContext context, const Operator& compute);

/// Answers a poll of a host that runs compute operators.
///
/// An ordinary poll that finds the mark reached moves the host's clock there, as a wait does. But a
/// framework polls in passing, from its allocator and from a watchdog thread, at moments of real
/// time. That must neither hold up the host nor put its work in order, which would hide a race.
MarkState poll_in_passing(World& world, Waits& waits, const Caller& caller, Mark& mark);

}  // namespace plait::cann
