#include "virtual_cann/hcomm/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "cann_abi/unpublished.hpp"
#include "virtual_cann/hcomm/graph_launch.hpp"

namespace plait::cann {
namespace {

/// What hcomm keeps for each thread of the operating system.
struct LaunchContext {
  std::shared_ptr<Dispatcher> dispatcher;
  HcclWorkflowMode workflow = HcclWorkflowMode::HCCL_WORKFLOW_MODE_OP_BASE;
  /// Set within a batch. A null tag counts as empty.
  std::optional<std::string> batch;
  /// The threads that have been given tasks under each tag, in the order of their first.
  std::map<std::string, std::vector<std::shared_ptr<CommThread>>> threads;
};
LaunchContext& launch_context() { return of_this_thread<LaunchContext>(); }

/// Null if the thread has none.
Dispatcher* threads_dispatcher() {
  Dispatcher* dispatcher = launch_context().dispatcher.get();
  if (dispatcher != nullptr && dispatcher->destroyed) {
    refuse(Status::internal,
           "use after free: this thread still has the dispatcher of communicator '{}', which "
           "another thread has destroyed, and HcommAcquireComm does not replace it",
           dispatcher->name);
  }
  return dispatcher;
}

void open_empty_graph(Dispatcher& dispatcher, const std::string& tag) {
  dispatcher.graph.clear();
  dispatcher.tag = tag;
  dispatcher.recording = dispatcher.can_record &&
                         launch_context().workflow == HcclWorkflowMode::HCCL_WORKFLOW_MODE_OP_BASE;
}

std::shared_ptr<Dispatcher> dispatcher_named(Runtime& runtime, const char* name) {
  const Device* device = &runtime.current_device();
  const auto comm = communication(runtime).comms.find_if(
      [&](const Comm& one) { return one.device == device && one.name == name; });
  return comm ? comm->dispatcher : nullptr;
}

}  // namespace

void create_dispatcher(Runtime& runtime, Comm& comm) {
  if (!runtime.traits().primitives.has_dispatcher) return;
  // Only the variable turns graphs off. A communicator's configuration cannot.
  const bool can_record = runtime.traits().primitives.host_launches_graphs &&
                          environment("HCCL_OP_EXPANSION_MODE") != "HOST_TS";
  comm.dispatcher = std::make_shared<Dispatcher>(Dispatcher{comm.name, can_record});
  launch_context().dispatcher = comm.dispatcher;
  communication(runtime).dispatchers.add(comm.dispatcher);
}

void destroy_dispatcher(const Comm& comm) {
  if (!comm.dispatcher) return;
  *comm.dispatcher = {.name = comm.name, .destroyed = true};
  if (launch_context().dispatcher == comm.dispatcher) launch_context().dispatcher = nullptr;
}

void take_dispatcher_if_none(const Comm& comm) {
  if (!launch_context().dispatcher) launch_context().dispatcher = comm.dispatcher;
}

bool kernel_has_dispatcher_of(const Comm& comm) {
  return comm.dispatcher && launch_context().dispatcher == comm.dispatcher;
}

void forget_kernels_dispatcher() { launch_context().dispatcher = nullptr; }

void dispatch(Runtime& runtime, const std::shared_ptr<CommThread>& thread, const Enqueue& request) {
  const Comm& comm = *thread->comm;
  Dispatcher* dispatcher =
      request.task.peer != no_peer ? comm.dispatcher.get() : threads_dispatcher();
  LaunchContext& context = launch_context();
  if (context.batch) {
    auto& threads = context.threads[*context.batch];
    if (std::ranges::find(threads, thread) == threads.end()) threads.push_back(thread);
  }
  if (dispatcher == nullptr || !dispatcher->recording) return runtime.post(comm.device, request);
  check_graph_node(request.task);
  dispatcher->graph.push_back({thread, request});
}

void start_host_batch(const char* tag) {
  Dispatcher* dispatcher = threads_dispatcher();
  launch_context().batch = tag != nullptr ? tag : "";
  if (tag != nullptr && dispatcher != nullptr) open_empty_graph(*dispatcher, tag);
}

void end_host_batch(Runtime& runtime, const char* tag) {
  LaunchContext& context = launch_context();
  const std::string ended = tag != nullptr ? tag : "";
  if (context.batch != ended) refuse(Status::internal, "batch '{}' has not started", ended);
  context.batch.reset();
  const auto threads = context.threads.extract(ended);
  Dispatcher* dispatcher = threads_dispatcher();
  if (dispatcher == nullptr) return;
  const std::vector<Dispatcher::Node> graph = std::move(dispatcher->graph);
  const std::string graphs_tag = dispatcher->tag;
  open_empty_graph(*dispatcher, "");
  if (!threads || graph.empty()) return;
  check_graph(*dispatcher, graphs_tag, graph);
  launch_graph(runtime, graph, threads.mapped(), dispatcher->graph_timeout);
}

void report_tasks_outside_batch(const Comm& comm) {
  if (launch_context().batch) return;
  for (const auto& dispatcher : {launch_context().dispatcher, comm.dispatcher}) {
    if (!dispatcher || dispatcher->graph.empty()) continue;
    const std::string reason = fmt::format(
        "tasks were dropped: the dispatcher of communicator '{}' keeps recording after a batch, "
        "and no HcommBatchModeEnd has launched what it recorded",
        dispatcher->name);
    report_error("HcommReleaseComm", reason.c_str());
  }
}

}  // namespace plait::cann

using namespace plait::cann;

bool FindDispatcherByCommId(void** ctx, const char* commId) {
  const Status status = enter(__func__, [&](Runtime& runtime) {
    required(ctx, "ctx") = dispatcher_named(runtime, &required(commId, "commId")).get();
  });
  return status == Status::ok && *ctx != nullptr;
}

void* GetDispatcherCtx(const char* commId) {
  void* found = nullptr;
  enter(__func__, [&](Runtime& runtime) {
    std::shared_ptr<Dispatcher>& own = launch_context().dispatcher;
    if (!own) own = dispatcher_named(runtime, &required(commId, "commId"));
    found = own.get();
  });
  return found;
}

HcclResult SetDispatcherCtx(void* ctx) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    launch_context().dispatcher = communication(runtime).dispatchers.at(ctx);
  });
}

// Here a dispatcher is its own context.
void* DispatcherOfCtx(void* ctx) { return ctx; }

HcclResult HcclSetExecTimeOut(void* dispatcher, int32_t execTimeOut) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    communication(runtime).dispatchers.at(dispatcher)->graph_timeout = execTimeOut;
  });
}

HcclWorkflowMode GetWorkflowMode() {
  HcclWorkflowMode mode{};
  enter(__func__, [&](Runtime&) { mode = launch_context().workflow; });
  return mode;
}

HcclResult SetWorkflowMode(HcclWorkflowMode mode) {
  return enter_hccl(__func__, [&](Runtime&) { launch_context().workflow = mode; });
}
