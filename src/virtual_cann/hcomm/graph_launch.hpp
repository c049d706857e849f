// The rules for a graph that a dispatcher has recorded, and what launching it does.
#pragma once

#include <span>

#include "virtual_cann/hcomm/dispatcher.hpp"

namespace plait::cann {

/// Refuses a task that is too long for one node.
void check_graph_node(const DeviceTask& task);
/// Refuses a graph that is too large, whose thread notifies do not pair up, or that differs from
/// the one that is cached under its tag. Otherwise caches it, unless the tag is empty.
void check_graph(Dispatcher& dispatcher, const std::string& tag,
                 std::span<const Dispatcher::Node> graph);

/// The graph becomes one task of one of `candidates`: the threads of the batch, in the order of
/// their first tasks. It is ordered with the other work of that thread alone. hcomm takes whichever
/// thread a hash set yields first, so this takes the one most likely to expose a program that
/// depends on the choice.
void launch_graph(Runtime& runtime, std::span<const Dispatcher::Node> graph,
                  std::span<const std::shared_ptr<CommThread>> candidates, Seconds timeout);

}  // namespace plait::cann
