// The way of a host's task to the device on A2 and A3, as in hcomm's dispatcher_graph.cc.
//
// A dispatcher either submits each task at once or, on A2 only, records it in a graph. A batch
// makes it record, and the batch's end launches the graph as one task of one thread.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "virtual_cann/hcomm/comm.hpp"

namespace plait::cann {

struct Dispatcher {
  struct Node {
    std::shared_ptr<CommThread> thread;
    Enqueue request;
  };

  /// The name of its communicator.
  std::string name;
  bool can_record = false;
  bool destroyed = false;

  /// The timeout of every wait in a graph. hcomm does not set it from the communicator's.
  Seconds graph_timeout = 1836;

  bool recording = false;
  std::vector<Node> graph{};
  /// Empty if the graph is not to be cached.
  std::string tag{};
  /// For each cached graph, a hash of all but its addresses and lengths.
  std::map<std::string, std::size_t> cached_shapes{};
};

/// Gives a new communicator its dispatcher, which also becomes the calling thread's.
void create_dispatcher(Runtime& runtime, Comm& comm);
/// As in hcomm, only the calling thread forgets it. Other threads that use it afterwards are
/// refused.
void destroy_dispatcher(const Comm& comm);
/// What HcommAcquireComm does on the host: a thread that has a dispatcher keeps it.
void take_dispatcher_if_none(const Comm& comm);
/// Whether the calling kernel has chosen this communicator's with SetDispatcherCtx.
bool kernel_has_dispatcher_of(const Comm& comm);
void forget_kernels_dispatcher();

/// Submits a task of the host, or records it.
void dispatch(Runtime& runtime, const std::shared_ptr<CommThread>& thread, const Enqueue& request);
/// The host's HcommBatchModeStart and HcommBatchModeEnd. The tag may be null.
void start_host_batch(const char* tag);
void end_host_batch(Runtime& runtime, const char* tag);
/// Logs an error if tasks have been recorded outside a batch, where nothing will launch them.
void report_tasks_outside_batch(const Comm& comm);

}  // namespace plait::cann
