// The messages between a program's process and the simulator. A request that names a Reply is
// answered. The others are not, and travel in batches.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/fabric/device_task.hpp"
#include "core/text/vendor_variables.hpp"
#include "core/topology/expansion_mode.hpp"
#include "virtual_cann/protocol/compute_messages.hpp"
#include "virtual_cann/protocol/recording.hpp"
#include "virtual_cann/protocol/status.hpp"

namespace plait::cann {

/// An OS thread, numbered from 1 within its process.
using ThreadId = std::uint32_t;
/// A mark is a point in a queue that can be waited for, as an event is. A gate is a mark that a
/// thread reaches instead, by OpenGate, when a kernel or a host function returns.
enum class MarkId : std::uint64_t {};
enum class CommId : std::uint32_t { none };

/// The notifies of a thread or of a channel's end are one aligned block of ids.
inline constexpr std::uint64_t ids_per_block = 1 << 16;
constexpr std::uint64_t notify_index(NotifyId notify) {
  return static_cast<std::uint64_t>(notify) % ids_per_block;
}

/// The sender of a request.
struct Origin {
  /// A rank of the cluster, or no_peer.
  Rank device = no_peer;
  ThreadId thread = 0;
  /// It runs a kernel or a host function for a stream, and so keeps a clock of its own.
  bool worker = false;
};

struct Envelope {
  std::uint32_t size = 0;
  /// Pairs a reply with its request.
  std::uint32_t ticket = 0;
  /// A request's position in Requests.
  std::uint16_t kind = 0;
  /// If it is not ok, the reply's body is the reason.
  Status status = Status::ok;
  Origin origin{};
};

struct Done {};

// Processes and threads.

struct VisibleDevice {
  Rank device = 0;
  int physical_id = 0;
};
struct Welcome {
  std::string job;
  std::string soc_name;
  Chip chip{};
  std::vector<VisibleDevice> devices;
  /// The process numbers its marks and notifies from this id upwards.
  std::uint64_t first_id = 0;
  /// The process sees the devices of several servers. Their physical ids repeat, so devices are
  /// numbered by their ranks in the cluster instead.
  bool spans_servers = false;
  auto fields() { return std::tie(job, soc_name, chip, devices, first_id, spans_servers); }
};
/// Comes with the file that backs the process's device memory.
struct Hello {
  using Reply = Welcome;
  static constexpr std::uint32_t this_version = 5;
  std::uint32_t version = this_version;
  /// Its number among the processes that a launcher has started, and how many those are.
  int rank = -1;
  int processes = 0;
  /// `plait run` has started this very process, so that any other would be its descendant.
  bool is_command = false;
  /// Those of the job's first process choose the links.
  VendorVariables variables{};
  auto fields() { return std::tie(version, rank, processes, is_command, variables); }
};
struct SelectDevice {};
struct EndThread {};
/// Says that every thread of the process waits, for the simulator or without a time limit for
/// another thread. The watchdog needs this to tell a deadlock from a slow rank.
struct ProcessIdle {
  /// How many wait for the simulator, or -1 if the process is idle no longer.
  int waits = 0;
};
/// Says that the process's program waits for other ranks, within the simulator or outside it, and
/// that its remaining threads only help. The sender repeats it for as long as it holds.
struct ProcessStalled {
  /// Where the program waits, as "train.py:12".
  std::string line;
  auto fields() { return std::tie(line); }
};
/// A function of the runtime or of HCCL has returned an error to the program.
struct ErrorReturned {
  std::string function;
  auto fields() { return std::tie(function); }
};
struct SpendTime {
  Seconds time = 0;
};
struct ReadClock {
  using Reply = Seconds;
};

// Memory.

enum class MemoryKind : std::uint8_t { device, pinned, hccl_buffer };

/// A range of the process's memory file.
struct Allocate {
  using Reply = RegionId;
  Bytes offset = 0;
  Bytes size = 0;
  MemoryKind kind = MemoryKind::device;
};
struct Free {
  /// Whether tasks that have yet to run use it.
  using Reply = bool;
  RegionId region{};
};
struct MemoryUse {
  Bytes free = 0;
  Bytes total = 0;
};
struct QueryMemory {
  using Reply = MemoryUse;
};
/// Comes before a synchronous copy or fill.
struct TouchMemory {
  using Reply = Done;
  Address address{};
  Bytes length = 0;
  bool writes = false;
};

// Queues.

struct AddQueue {
  using Reply = QueueId;
  /// The communicator whose thread it is, or none for a stream.
  CommId comm = CommId::none;
};
struct RemoveQueue {
  QueueId queue{};
};
/// Takes notifies from the device's budget, until the rank leaves the communicator.
struct ReserveNotifies {
  using Reply = Done;
  CommId comm{};
  int count = 0;
};
struct Enqueue {
  QueueId queue{};
  CommId comm{};
  DeviceTask task{};
  Engine engine = Engine::host_ts;
  /// For a wait.
  Seconds timeout = 0;
  /// A record to a thread of the other engine.
  bool exported = false;
};
/// Comes before the tasks of a graph, for which the host pays one launch.
struct LaunchGraph {};
/// A copy between pinned and device memory.
struct Transfer {
  QueueId queue{};
  Address to{};
  Address from{};
  Bytes length = 0;
};
struct Fill {
  QueueId queue{};
  Address to{};
  Bytes length = 0;
  std::uint8_t value = 0;
};
struct RecordMark {
  QueueId queue{};
  MarkId mark{};
};
struct AwaitMark {
  QueueId queue{};
  MarkId mark{};
};
struct ForgetMark {
  MarkId mark{};
};
/// Records `reached`, and holds the queue until a worker opens `gate`.
struct AddGate {
  QueueId queue{};
  MarkId reached{};
  MarkId gate{};
  bool kernel = false;
};
/// Lets the queue pass the gate, or if `failure` gives a reason, fails the queue.
struct OpenGate {
  QueueId queue{};
  MarkId gate{};
  std::string failure;
  auto fields() { return std::tie(queue, gate, failure); }
};
struct MarkState {
  bool reached = false;
  Seconds time = 0;
  /// If a deadline has passed first: what held the mark up.
  std::string delay{};
  auto fields() { return std::tie(reached, time, delay); }
};
struct Synchronize {
  using Reply = MarkState;
  MarkId mark{};
  /// Answers at once, after running what can be run.
  bool poll = false;
  /// The mark is never named again.
  bool forget = false;
  /// When the caller gives up, on its own clock.
  Seconds deadline = std::numeric_limits<Seconds>::infinity();
};

// Communicators.

struct Join {
  using Reply = CommId;
  /// Equal on all members, and on nobody else.
  std::string key;
  std::string name;
  Rank rank = 0;
  int size = 0;
  Address buffer{};
  Bytes buffer_size = 0;
  Seconds connect_timeout = 0;
  /// For a sub-communicator, its ranks in the parent.
  CommId parent = CommId::none;
  std::vector<Rank> parent_ranks{};
  VendorVariables variables{};
  auto fields() {
    return std::tie(key, name, rank, size, buffer, buffer_size, connect_timeout, parent,
                    parent_ranks, variables);
  }
};
struct MemberPlace {
  Rank device = 0;
  int pod = 0;
  int server = 0;
  int physical_id = 0;
};
/// Waits until all have joined.
struct AwaitMembers {
  using Reply = Done;
  CommId comm{};
};
struct ListMembers {
  using Reply = std::vector<MemberPlace>;
  CommId comm{};
};
/// The caller's streams that have work of the communicator left. None if a thread waits already.
struct ListBusyStreams {
  using Reply = std::vector<QueueId>;
  CommId comm{};
};
struct Leave {
  using Reply = Done;
  CommId comm{};
};
/// Refused if the communicator has failed.
struct CheckHealth {
  using Reply = Done;
  CommId comm{};
};
/// Checks a rank table, and the caller's place in it. The reply is its number of ranks.
struct ReadRankTable {
  using Reply = int;
  std::string file;
  std::string contents;
  Rank rank = 0;
  auto fields() { return std::tie(file, contents, rank); }
};
struct QueryLink {
  using Reply = Link;
  Rank from = 0;
  Rank to = 0;
};
struct ChannelRequest {
  Rank peer = 0;
  /// Both ends must agree on these two. Each engine has channels of its own.
  int protocol = 0;
  int notifies = 0;

  bool operator==(const ChannelRequest&) const = default;
};
struct ChannelEnd {
  ChannelId channel{};
  /// The first of this end's notifies, and of the peer's.
  std::uint64_t own_notifies = 0;
  std::uint64_t peer_notifies = 0;
  Address peer_buffer{};
  Bytes peer_buffer_size = 0;
};
/// Waits until the peers have asked too.
struct Connect {
  using Reply = std::vector<ChannelEnd>;
  CommId comm{};
  Engine engine = Engine::host_ts;
  std::vector<ChannelRequest> channels;
  auto fields() { return std::tie(comm, engine, channels); }
};
/// Waits until all members have made their registration of that number. The reply has the memory
/// of each.
struct RegisterWindow {
  using Reply = std::vector<Address>;
  CommId comm{};
  std::uint32_t number = 0;
  Address start{};
  Bytes size = 0;
};

// Calls of operators.

/// One end of a point-to-point message.
struct Item {
  bool sends = false;
  Rank peer = 0;
  Count count = 0;
  DataType type = DataType::fp32;
  /// Only a VendorCall sets it.
  Address buffer{};
};
/// What the ranks of a call must agree on.
struct Signature {
  Op op = Op::barrier;
  DataType type = DataType::fp32;
  ReduceOp reduction = ReduceOp::sum;
  Rank root = 0;
  Count count = 0;
  /// The counts of allgatherv and reduce_scatterv, and the matrix of alltoallvc.
  std::vector<Count> counts{};
  /// For alltoallv, by peer.
  std::vector<Bytes> sent{};
  std::vector<Bytes> received{};
  std::vector<Item> items{};
  /// Where the buffers lie in symmetric memory, in words. It is empty if they do not.
  std::string windows{};
  auto fields() {
    return std::tie(op, type, reduction, root, count, counts, sent, received, items, windows);
  }
};
/// What a Python program knows about the thread's next Join or call. Each text may be empty.
struct CallDescription {
  /// As "train.py:12".
  std::string line;
  /// As "mesh dimension 'tp', global ranks 2, 3".
  std::string group;
  /// The reduction that the program has asked for. HCCL may be given another, or none.
  std::string reduction;
  auto fields() { return std::tie(line, group, reduction); }
};
/// Until EndCall, the thread's tasks are this rank's part of a call that libhccl.so serves.
struct BeginCall {
  CommId comm{};
  QueueId stream{};
  Signature signature;
  bool unordered_reductions = false;
  Engine engine = Engine::host_ts;
  auto fields() { return std::tie(comm, stream, signature, unordered_reductions, engine); }
};
/// Until EndCall, the thread's calls are libhccl.so's own set-up: they take no time, and are
/// neither numbered nor counted.
struct BeginSetUp {};
struct EndCall {};
/// A whole call of one of the vendor's operators, which the simulator plans and issues itself.
struct VendorCall {
  /// The peers to which it has opened channels that other operators will share.
  using Reply = std::vector<Rank>;
  CommId comm{};
  QueueId stream{};
  Signature signature;
  Address input{};
  Address output{};
  /// Where the caller's displacements put the blocks, if it gives any.
  std::vector<Bytes> input_offsets{};
  std::vector<Bytes> output_offsets{};
  Determinism determinism = Determinism::none;
  bool roce_reduces = true;
  std::string hccl_algo{};
  Seconds timeout = 0;
  ExpansionMode expansion_mode = ExpansionMode::unset;
  bool retries = false;
  /// Where threads are pooled, and another operator has acquired them: the queue on which the
  /// vendor's kernel runs, and the first thread of its tasks.
  std::optional<QueueId> kernel_stream{};
  std::optional<QueueId> shared_thread{};
  /// If the buffers are symmetric memory, each rank's.
  std::vector<Address> inputs_in_window{};
  std::vector<Address> outputs_in_window{};
  auto fields() {
    return std::tie(comm, stream, signature, input, output, input_offsets, output_offsets,
                    determinism, roce_reduces, hccl_algo, timeout, expansion_mode, retries,
                    kernel_stream, shared_thread, inputs_in_window, outputs_in_window);
  }
};
/// A kernel's HcommAcquireComm. It waits while a kernel of the vendor's holds the communicator.
struct AwaitVendorKernels {
  using Reply = MarkState;
  CommId comm{};
};
/// Makes the streams wait for the thread's sends and receives, which until now run side by side.
struct JoinMessages {};

// The launcher.

struct ProcessExited {
  int rank = 0;
};
/// The calls of one operator in one communicator, on the rank that spent longest in them.
struct Usage {
  std::string group;
  int ranks = 0;
  Op op = Op::barrier;
  std::uint64_t calls = 0;
  Bytes bytes = 0;
  Seconds time = 0;
  auto fields() { return std::tie(group, ranks, op, calls, bytes, time); }
};
/// From a process that cannot say so with its exit status.
struct FailJob {
  using Reply = Done;
};
struct JobSummary {
  std::vector<Usage> usage;
  /// Whether a process has sent FailJob.
  bool failed = false;
  /// The first function that returned an error, and who called it. It is empty if none did.
  std::string first_error{};
  ComputeUsage compute{};
  Recording recording{};
  auto fields() { return std::tie(usage, failed, first_error, compute, recording); }
};
/// Also writes the trace, if one was asked for.
struct FinishJob {
  using Reply = JobSummary;
};

template <class... Kinds>
struct RequestList {
  template <class Request>
  static constexpr std::uint16_t kind_of() {
    static_assert((std::is_same_v<Request, Kinds> || ...));
    std::uint16_t kind = 0;
    static_cast<void>(((std::is_same_v<Request, Kinds> || (++kind, false)) || ...));
    return kind;
  }
  /// Calls `visitor` with an empty request of that kind.
  template <class Visitor>
  static void visit(std::uint16_t kind, Visitor&& visitor) {
    const bool known = ((kind == kind_of<Kinds>() && (visitor(Kinds{}), true)) || ...);
    if (!known) refuse(Status::internal, "request {} is unknown", kind);
  }
};

using Requests =
    RequestList<Hello, Enqueue, SelectDevice, EndThread, ProcessIdle, SpendTime, ReadClock,
                Allocate, Free, QueryMemory, TouchMemory, AddQueue, RemoveQueue, ReserveNotifies,
                Transfer, Fill, RecordMark, AwaitMark, ForgetMark, AddGate, OpenGate, Synchronize,
                Join, AwaitMembers, ListMembers, ListBusyStreams, Leave, CheckHealth, ReadRankTable,
                QueryLink, Connect, RegisterWindow, BeginCall, BeginSetUp, EndCall, VendorCall,
                JoinMessages, LaunchGraph, AwaitVendorKernels, ProcessExited, FailJob, FinishJob,
                ProcessStalled, ErrorReturned, CallDescription, DescribeDevice, LimitEventWaits,
                LimitOperators, LookAhead, AddOperator, NoteFramework, EndStep>;

}  // namespace plait::cann
