// A handler for each request, in the order of messages.hpp.
#include <algorithm>

#include "core/stock/variable_effects.hpp"
#include "virtual_cann/server/calls.hpp"
#include "virtual_cann/server/compute.hpp"
#include "virtual_cann/server/descriptions.hpp"
#include "virtual_cann/server/service.hpp"
#include "virtual_cann/server/stock_operators.hpp"
#include "virtual_cann/server/vendor_kernels.hpp"

namespace plait::cann {
namespace {

constexpr std::size_t streams_per_device = 1984;
// Each process has a range of this many ids to itself. The first range is the simulator's.
constexpr std::uint64_t ids_per_process = std::uint64_t{1} << 44;

void warn_of_unsimulated(const Cluster& cluster, const VendorVariables& variables) {
  if (changes_links(cluster, variables)) {
    warn_once(
        "HCCL_INTER_HCCS_DISABLE, HCCL_INTRA_ROCE_ENABLE or a variable for queue pairs was set "
        "after the job's first call to CANN, so the simulated links stay as they are; set it "
        "before the program starts");
  }
  constexpr std::string_view mode_variable = "HCCL_OP_EXPANSION_MODE";
  const Chip chip = cluster.product().chip;
  const auto mode = expansion_mode_named(value_of(variables, mode_variable), chip);
  for (const UnmodelledVariable& variable : unmodelled_variables(cluster, variables)) {
    // A communicator's configuration can override the mode, so libhcomm.so warns of an engine
    // that is not simulated.
    if (variable.name == mode_variable && mode && !is_modelled(*mode, chip)) continue;
    warn_once(variable.warning);
  }
}

}  // namespace

// A process that a launcher has numbered sits on the server of that rank of the cluster. Any other
// sees the whole cluster, so that threads can span servers.
Welcome Service::serve(const Caller& caller, const Hello& request) {
  if (request.version != Hello::this_version) {
    refuse(Status::internal, "the program and `plait run` belong to different versions of Plait");
  }
  // A launch script may set the variables, so the simulator's own environment would not have them.
  if (processes_greeted_ == 0 && changes_links(world_.cluster, request.variables)) {
    world_.replace_links(with_chosen_links(world_.cluster, request.variables));
  }
  const Cluster& cluster = world_.cluster;
  if (request.rank >= cluster.ranks()) {
    refuse(Status::bad_argument,
           "process {} has no server among the {} simulated NPUs: name a larger topology with "
           "`plait run -t` or PLAIT_TOPOLOGY",
           request.rank, cluster.ranks());
  }
  Process& process = caller.process;
  process.greeted = true;
  process.rank = request.rank;
  process.memory_file = process.socket.take_attachment();
  job_.expected = std::max(job_.expected, request.processes);
  if (request.is_command) job_.open = false;

  Welcome welcome{settings_.job, cluster.product().soc_name, cluster.product().chip};
  welcome.first_id = ++processes_greeted_ * ids_per_process;
  for (Rank device = 0; device < cluster.ranks(); ++device) {
    const Place& place = cluster.place(device);
    if (request.rank < 0 || place.server == cluster.place(request.rank).server) {
      welcome.devices.push_back({device, place.device});
    }
  }
  welcome.spans_servers = request.rank < 0 && cluster.servers() > 1;
  return welcome;
}

void Service::serve(const Caller& caller, const SelectDevice&) {
  caller.host().newest = &caller.thread;
}
void Service::serve(const Caller& caller, const EndThread&) {
  for (auto& [device, host] : caller.process.hosts) {
    host.drivers.erase(&caller.thread);
    if (host.newest == &caller.thread) host.newest = nullptr;
  }
  std::erase_if(caller.process.threads,
                [ended = &caller.thread](const auto& entry) { return &entry.second == ended; });
}
// If the counts of waits differ, a reply is on its way that will wake the process, so it is not
// idle.
void Service::serve(const Caller& caller, const ProcessIdle& request) {
  const auto is_blocked = [](const auto& entry) { return entry.second.blocked; };
  caller.process.idle = std::ranges::count_if(caller.process.threads, is_blocked) == request.waits;
}
void Service::serve(const Caller& caller, const ProcessStalled& request) {
  caller.process.stalled_line = request.line;
  caller.process.stalled_at = std::chrono::steady_clock::now();
}
void Service::serve(const Caller& caller, const ErrorReturned& request) {
  if (first_error_.empty()) first_error_ = request.function + " in " + describe(caller.process);
}
void Service::serve(const Caller& caller, const SpendTime& request) {
  caller.issuer().clock += request.time;
  world_.record_wait(caller, nullptr, caller.issuer().clock);
}
Seconds Service::serve(const Caller& caller, const ReadClock&) { return caller.issuer().clock; }

RegionId Service::serve(const Caller& caller, const Allocate& request) {
  return world_.memory.allocate(caller, request);
}
bool Service::serve(const Caller&, const Free& request) {
  return world_.memory.free(request.region);
}
MemoryUse Service::serve(const Caller& caller, const QueryMemory&) {
  return world_.memory.use(caller.host().device);
}
Done Service::serve(const Caller& caller, const TouchMemory& request) {
  const auto& [address, length, writes] = request;
  world_.memory.touch(address, length);
  IssuerState& issuer = caller.issuer();
  const verify::Finding race = writes ? world_.checker.write({issuer.id}, address, length)
                                      : world_.checker.read({issuer.id}, address, length);
  issuer.moment = world_.checker.mark(issuer.id);
  if (race) throw Refusal(Status::internal, *race);
  return {};
}

QueueId Service::serve(const Caller& caller, const AddQueue& request) {
  Host& host = caller.host();
  if (host.queues.size() >= streams_per_device) {
    refuse(Status::unavailable, "device {} has no stream left: it has {} for streams and threads",
           host.device, streams_per_device);
  }
  return world_.add_queue(host, request.comm, request.comm == CommId::none ? "stream" : "thread")
      .id;
}
void Service::serve(const Caller&, const RemoveQueue& request) {
  world_.remove_queue(world_.queue(request.queue), "a stream was destroyed");
}
Done Service::serve(const Caller& caller, const ReserveNotifies& request) {
  comms_.reserve_notifies(caller.host(), request.comm, request.count);
  return {};
}

// Nobody waits for an answer to these, so a refusal must fail the queue.
void Service::push(const Caller& caller, QueueId queue, QueuedStep step) {
  step.call = caller.thread.call;
  try {
    world_.push(caller, world_.queue(queue), std::move(step));
  } catch (const Refusal& refusal) {
    world_.fail(world_.queue(queue), {refusal.status(), refusal.what()});
  }
}
void Service::serve(const Caller& caller, const Enqueue& request) {
  LiveCall* call = caller.thread.call.get();
  QueuedStep step{.task = request.task,
                  .engine = request.engine,
                  .commutes = call != nullptr && call->unordered_reductions,
                  .unaligned = call != nullptr && is_unaligned(*call, request.task),
                  .timeout = request.timeout,
                  .comm = request.comm == CommId::none ? nullptr : comms_.at(request.comm)};
  if (request.task.peer != no_peer) {
    // The vendor does not document when a write over UB has read its source. Plait's own schedules
    // assume the worst. The vendor's sample operators assume that the thread waits for the write,
    // so for custom operators it does.
    const Link link = world_.cluster.link(caller.host().device, request.task.peer);
    step.posted = link.posted && (call != nullptr || link.kind != LinkKind::ub);
    step.awaits_arrival = link.posted && !step.posted && moves_data(request.task.verb);
  } else if (call != nullptr) {
    make_handshake_free(*call, caller.host(), request, step);
  }
  push(caller, request.queue, std::move(step));
}
void Service::serve(const Caller& caller, const LaunchGraph&) {
  LiveCall* call = caller.thread.call.get();
  if (call == nullptr || call->graphs++ > 0) caller.issuer().launch(world_.costs(Engine::host));
}
void Service::serve(const Caller& caller, const Transfer& request) {
  const DeviceTask operands{.to = request.to, .from = request.from, .length = request.length};
  push(caller, request.queue, {.kind = QueuedStep::Kind::transfer, .task = operands});
}
void Service::serve(const Caller& caller, const Fill& request) {
  const DeviceTask operands{.to = request.to, .from = request.to, .length = request.length};
  push(caller, request.queue,
       {.kind = QueuedStep::Kind::fill, .task = operands, .fill_value = request.value});
}
void Service::serve(const Caller& caller, const RecordMark& request) {
  push(caller, request.queue,
       {.kind = QueuedStep::Kind::record, .mark = world_.mark(request.mark, caller.host())});
}
void Service::serve(const Caller& caller, const AwaitMark& request) {
  push(caller, request.queue,
       {.kind = QueuedStep::Kind::await, .mark = world_.mark(request.mark, caller.host())});
}
void Service::serve(const Caller&, const ForgetMark& request) { world_.forget(request.mark); }

void Service::serve(const Caller& caller, const AddGate& request) {
  if (request.kernel && !caller.thread.call) caller.issuer().launch(world_.costs(Engine::aicpu));
  Host& host = caller.host();
  const std::shared_ptr<Mark> start = world_.mark(request.reached, host);
  start->call = caller.thread.call;
  const bool runs_ahead = world_.queue(request.queue).owner != CommId::none;
  if (request.kernel && !runs_ahead) {
    host.kernels.push_back({start, world_.mark(request.gate, host)});
  } else if (request.kernel) {
    if (auto gate = gate_of_started_kernel(world_, host, caller.issuer().clock)) {
      push(caller, request.queue, {.kind = QueuedStep::Kind::await, .mark = std::move(gate)});
    }
  }
  serve(caller, RecordMark{request.queue, request.reached});
  serve(caller, AwaitMark{request.queue, request.gate});
}
void Service::serve(const Caller& caller, const OpenGate& request) {
  Mark& gate = *world_.mark(request.gate, caller.host());
  gate.reached = true;
  gate.time = caller.issuer().clock;
  gate.moment = caller.issuer().moment;
  for (const auto& action : std::exchange(gate.on_open, {})) action();
  std::erase_if(caller.host().kernels, [](const LaunchedKernel& one) { return one.gate->reached; });
  world_.forget(request.gate);
  caller.thread.working_for = nullptr;
  caller.thread.call = nullptr;
  Queue* queue = world_.find(request.queue);
  if (queue != nullptr && !request.failure.empty()) {
    world_.fail(*queue, {Status::internal, request.failure});
  }
}

Service::Later Service::wait_for(const Caller& caller, decltype(Wait::goal) goal,
                                 std::string description, Seconds deadline) {
  waits_.add({caller, reply_, std::move(goal), std::move(description), deadline});
  return {};
}
Service::Later Service::serve(const Caller& caller, const Synchronize& request) {
  std::shared_ptr<Mark> mark = world_.mark(request.mark, caller.host());
  if (request.forget) world_.forget(request.mark);
  if (!request.poll) return wait_for(caller, std::move(mark), "", request.deadline);
  watch_poll(world_, comms_, job_, waits_.all(), caller, mark);
  reply_.send(caller.host().runs_operators ? poll_in_passing(world_, waits_, caller, *mark)
                                           : waits_.poll(caller, *mark));
  // Remove the mark that the poll has recorded, or a loop of polls would lengthen the queue without
  // end.
  if (request.forget && !mark->reached && mark->position) {
    std::deque<QueuedStep>& pending = world_.queue(mark->position->queue).pending;
    if (pending.back().mark == mark) pending.pop_back();
  }
  return {};
}

CommId Service::serve(const Caller& caller, const Join& request) {
  warn_of_unsimulated(world_.cluster, request.variables);
  return comms_.join(caller, request);
}
Service::Later Service::serve(const Caller& caller, const AwaitMembers& request) {
  return wait_for(caller, request);
}
std::vector<MemberPlace> Service::serve(const Caller&, const ListMembers& request) {
  return comms_.places(request.comm);
}
std::vector<QueueId> Service::serve(const Caller& caller, const ListBusyStreams& request) {
  if (std::ranges::any_of(caller.host().drivers, &Thread::blocked)) return {};
  return world_.busy_streams(caller.host(), request.comm);
}
Done Service::serve(const Caller& caller, const Leave& request) {
  if (const auto undone = comms_.leave(caller.host(), request.comm)) {
    throw Refusal(Status::internal, *undone);
  }
  return {};
}
Done Service::serve(const Caller& caller, const CheckHealth& request) {
  for (const QueueId stream : world_.busy_streams(caller.host(), request.comm)) {
    watch_poll(world_, comms_, job_, waits_.all(), caller,
               std::make_shared<Mark>(Mark{&caller.host(), world_.queue(stream).end()}));
  }
  waits_.poll(caller.host(), request.comm);
  require_healthy(*comms_.at(request.comm));
  return {};
}
int Service::serve(const Caller& caller, const ReadRankTable& request) {
  return comms_.check_rank_table(caller.host(), request);
}
Link Service::serve(const Caller&, const QueryLink& request) {
  return world_.cluster.link(request.from, request.to);
}
Service::Later Service::serve(const Caller& caller, const Connect& request) {
  comms_.offer(caller, request);
  return wait_for(caller, request);
}

void Service::serve(const Caller& caller, const CallDescription& request) {
  caller.thread.description = request;
}
void Service::serve(const Caller& caller, const BeginCall& request) {
  const LiveCall call{.comm = comms_.at(request.comm),
                      .signature = request.signature,
                      .stream = request.stream,
                      .engine = request.engine,
                      .unordered_reductions = request.unordered_reductions};
  caller.thread.call = begin_call(world_, caller, call);
}
void Service::serve(const Caller& caller, const BeginSetUp&) {
  caller.thread.before_set_up = caller.issuer();
}
void Service::serve(const Caller& caller, const EndCall&) {
  if (const auto call = std::exchange(caller.thread.call, nullptr)) {
    return end_call(world_, caller, call);
  }
  const std::optional<IssuerState> before =
      std::exchange(caller.thread.before_set_up, std::nullopt);
  if (!before) return;
  caller.issuer().clock = before->clock;
  caller.issuer().has_synchronised = before->has_synchronised;
  const std::shared_ptr<LiveCall> set_up = std::exchange(caller.thread.set_up_call, nullptr);
  if (!set_up) return;
  for (const QueueId id : caller.host().queues) {
    Queue& queue = world_.queue(id);
    if (id != set_up->stream && queue.owner != set_up->comm->id) continue;
    queue.free_at = std::min(queue.free_at, set_up->started);
    queue.calls_over_at = std::min(queue.calls_over_at, set_up->started);
  }
}
std::vector<Rank> Service::serve(const Caller& caller, const VendorCall& request) {
  // Set-up is how libhccl.so compares settings itself, so it must get through when they differ.
  VendorCall served = request;
  if (caller.thread.before_set_up) {
    served.determinism = Determinism::none;
    served.roce_reduces = true;
    served.hccl_algo.clear();
    served.expansion_mode = ExpansionMode::unset;
  }
  return run_vendor_call(world_, caller, comms_.at(request.comm), served);
}
Service::Later Service::serve(const Caller& caller, const AwaitVendorKernels& request) {
  Communicator& comm = *comms_.at(request.comm);
  const Rank rank = comm.rank_on(caller.host().device);
  std::shared_ptr<Mark> release = release_of_lock(comm.members.at(rank));
  if (!release) {
    reply_.send(MarkState{.reached = true});
    return {};
  }
  return wait_for(caller, std::move(release),
                  fmt::format("a kernel of rank {} waits in HcommAcquireComm for '{}', which a "
                              "kernel of the vendor's holds until its tasks have run",
                              rank, comm.name));
}
void Service::serve(const Caller& caller, const JoinMessages&) { join_messages(world_, caller); }

void Service::serve(const Caller&, const ProcessExited& request) {
  job_.exited.insert(request.rank);
}
Done Service::serve(const Caller&, const FailJob&) {
  job_failed_ = true;
  return {};
}

JobSummary Service::serve(const Caller&, const FinishJob&) {
  if (const auto& trace = world_.time_report.trace()) trace->write(settings_.trace_file);
  return {world_.time_report.usage(), job_failed_ || world_.has_race_in_framework, first_error_,
          world_.time_report.compute_usage(),
          world_.recorder ? world_.recorder->recording() : Recording{}};
}

}  // namespace plait::cann
