// The virtual CANN's version of the vendor's operators. Each runs the schedule of `stock` on the
// vendor's engine.
#pragma once

#include <memory>

#include "virtual_cann/server/world.hpp"

namespace plait::cann {

/// Enqueues the caller's part. For a collective, all members have joined. Messages run beside their
/// stream, on a queue, a channel and staging memory of their own for each peer and direction, and
/// the stream does not wait for them until join_messages. Returns VendorCall's reply.
std::vector<Rank> run_vendor_call(World& world, const Caller& caller,
                                  const std::shared_ptr<Communicator>& comm,
                                  const VendorCall& request);
void join_messages(World& world, const Caller& caller);

}  // namespace plait::cann
