// The state of a running job, as the simulator process keeps it.
//
// A Process has a Host for each device that it uses, and a Host has Queues. Requests append steps
// to the queues, and nothing runs until a thread waits for a Mark, which is a point in a queue.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend_sim/device/task_timing.hpp"
#include "core/verify/race_checker.hpp"
#include "virtual_cann/protocol/socket.hpp"

namespace plait {
class Planner;
}

namespace plait::cann {

struct Communicator;
struct Host;
struct Mark;
struct Meeting;

/// Why submitted work cannot finish.
struct WorkFailure {
  Status status = Status::internal;
  std::string reason;
  /// A queue stays failed until this communicator is destroyed. Without one, the failure is
  /// reported by one synchronisation and then forgotten.
  CommId comm = CommId::none;
};

/// Just after the first `steps` steps of a queue.
struct Position {
  QueueId queue{};
  std::uint64_t steps = 0;
};

/// One rank's call of an operator.
struct LiveCall {
  std::shared_ptr<Communicator> comm;
  Rank rank = 0;
  Signature signature;
  QueueId stream{};
  /// Empty if libhccl.so serves it. Otherwise the settings that the vendor's ranks must share.
  std::string vendor_settings{};
  Engine engine = Engine::host_ts;
  bool unordered_reductions = false;
  bool has_unaligned_shares = false;
  /// It is part of libhccl.so's set-up, and not a call of the program's: see BeginSetUp.
  bool set_up = false;
  /// The issuer's clock after it had paid for the launch.
  Seconds launched = 0;
  /// How many graphs it has launched. The call's own launch cost covers the first.
  int graphs = 0;
  /// Among the rank's collectives on this communicator, from 1.
  std::uint64_t number = 0;
  /// One for a collective, or one for each message. Meetings point back to their calls, so this is
  /// cleared when the call is over.
  std::vector<std::shared_ptr<Meeting>> meetings{};
  /// Just after its last step. It is known once the rank has issued all its tasks.
  std::optional<Position> end{};
  /// The marks that replace notifies between stream and kernel, while only one of the record and
  /// the wait has been issued: see make_handshake_free.
  std::map<NotifyId, std::shared_ptr<Mark>> handshakes{};
  Seconds started = 0;
  Seconds finished = 0;
  CallDescription description{};
};

/// The calls that make up one collective, or the two ends of one message.
struct Meeting {
  struct Participant {
    Rank rank = 0;
    std::shared_ptr<LiveCall> call{};
    Item item{};
  };
  std::vector<Participant> participants;
  bool is_message = false;
  std::size_t arrived = 0;
  /// How many have issued all their steps.
  std::size_t ended = 0;
  /// Its index among the calls of the job's recording.
  std::optional<std::size_t> recorded{};
};

/// A point that queues and threads can wait for. Either a queue records it, as for an event, or it
/// is a gate: a mark that holds a stream until a kernel or a host function has returned.
struct Mark {
  Host* host = nullptr;
  /// None for a gate, and for an event that has yet to be recorded.
  std::optional<Position> position{};
  /// The call within which it was recorded. The tasks of a kernel that starts here belong to it.
  std::shared_ptr<LiveCall> call{};
  bool reached = false;
  Seconds time = 0;
  /// The time at which a host that has waited for it continues, which is when all ranks have
  /// finished the calls before it.
  Seconds resume = 0;
  verify::Moment moment{};
  std::optional<WorkFailure> failure{};
  /// For a gate: what happens when it opens.
  std::vector<std::function<void()>> on_open{};
};

/// A framework's compute operator: see AddOperator.
struct Operator {
  /// One of World::operator_names.
  const char* name = nullptr;
  std::vector<MemoryAccess> operands;
  Seconds duration = 0;
};

/// One entry of a queue. A `transfer` is a copy between host and device, and `record` and `await`
/// act on a mark.
struct QueuedStep {
  enum class Kind : std::uint8_t {
    task,
    transfer,
    fill,
    record,
    await,
    begin_call,
    end_call,
    compute,
    end_step
  };

  Kind kind = Kind::task;
  /// A transfer and a fill keep their operands here too.
  DeviceTask task{};
  Engine engine = Engine::host_ts;
  /// The queue goes on before the data of this write has arrived.
  bool posted = false;
  /// The link posts writes, but the queue is held until this one has arrived all the same.
  bool awaits_arrival = false;
  /// Its reduction may run in any order with others into the same memory, without being a race.
  bool commutes = false;
  /// It stands for the vendor's tasks on a thread that other operators share.
  bool holds_shared_thread = false;
  /// The vector cores that share a task on `aiv`.
  int cores = 1;
  /// As in sim::Submission.
  bool unaligned = false;
  Detour detour = Detour::none;
  std::uint8_t fill_value = 0;
  Seconds timeout = 0;
  std::shared_ptr<Communicator> comm{};
  std::shared_ptr<LiveCall> call{};
  std::shared_ptr<Mark> mark{};
  std::shared_ptr<const Operator> compute{};

  /// The issuer's clock when it was submitted. It cannot start sooner.
  Seconds issued = 0;
  /// The same, except that a timed run does not raise it to when the queue was free.
  Seconds submitted = 0;
  /// What the issuer had waited for by then, which the race checker orders before this step.
  verify::Moment after{};
  /// Its position among all steps of the job, in the order of submission.
  std::uint64_t number = 0;
  /// For a wait: how many waits for its notify came before.
  std::uint64_t turn = 0;

  bool is(Verb verb) const { return kind == Kind::task && task.verb == verb; }
  bool touches_memory() const {
    return kind == Kind::transfer || kind == Kind::fill ||
           (kind == Kind::task && moves_data(task.verb));
  }
};

/// A stream, a thread of a communicator, or a lane of one of the vendor's operators.
struct Queue {
  QueueId id{};
  /// Its id in sim::Machine. The machine reuses ids, while the race checker needs a new one for
  /// each queue.
  QueueId in_machine{};
  Host* host = nullptr;
  CommId owner = CommId::none;
  /// As "stream 0".
  std::string name;
  /// Steps that have not run.
  std::deque<QueuedStep> pending{};
  std::uint64_t done = 0;
  Seconds free_at = 0;
  /// When the last rank finished the calls that this queue has run.
  Seconds calls_over_at = 0;
  verify::Moment followed{};
  std::optional<WorkFailure> failure{};

  Position end() const { return {id, done + pending.size()}; }
};

struct Notify {
  /// The signals that no wait has consumed, whether they have run or not.
  std::deque<Position> signals;
  std::uint64_t waits_issued = 0;
  std::uint64_t waits_done = 0;
  /// Signals that have run, less waits that have.
  int level = 0;
  Seconds raised_at = 0;
};

/// The clock of a processor that submits steps: a device's host, or a worker, which is a thread
/// that runs a stream's kernels and host functions.
struct IssuerState {
  /// The race checker treats the processor's own memory accesses as one more queue, with this id.
  QueueId id{};
  Seconds clock = 0;
  verify::Moment moment{};
  /// It has made no call since it last synchronised. A fault's `late_by` delays only such a call.
  bool has_synchronised = true;

  void launch(const EngineCosts& costs) { clock = sim::Issuer{}.begin(costs, clock).first; }
  void issue(const EngineCosts& costs) { clock = sim::Issuer::Call{clock, costs.issue}.issued(1); }
};

struct Thread {
  bool blocked = false;
  /// Only a worker has a clock of its own. Other threads use their host's.
  std::optional<IssuerState> issuer;
  Host* working_for = nullptr;
  std::shared_ptr<LiveCall> call;
  /// For its next Join or call.
  CallDescription description;
  /// The issuer as it was when set-up began, and the first call of that set-up.
  std::optional<IssuerState> before_set_up;
  std::shared_ptr<LiveCall> set_up_call;
  /// Point-to-point calls whose streams have yet to wait for them.
  struct Unjoined {
    std::shared_ptr<LiveCall> call;
    std::vector<std::shared_ptr<Mark>> ends;
  };
  std::vector<Unjoined> unjoined;

  /// It is the program's own thread, although it has an issuer for now: see LookAhead.
  bool is_looking_ahead = false;
  std::optional<QueueId> look_ahead_id;
  bool runs_operators = false;
  int polls_since_operator = 0;
};

struct Process;

/// A kernel on one of a program's streams.
struct LaunchedKernel {
  /// Where the stream reaches it, and the gate that its return opens.
  std::shared_ptr<Mark> start;
  std::shared_ptr<Mark> gate;
};

/// One process's use of one device.
struct Host {
  Process* process = nullptr;
  Rank device = 0;
  IssuerState issuer{};
  std::set<QueueId> queues{};
  std::map<std::string, int> queues_made{};
  /// The kernels that have not returned, oldest first.
  std::deque<LaunchedKernel> kernels{};
  /// The threads that may be expected to submit more: those that have submitted a communicator's
  /// work, and the last one to select the device.
  std::set<Thread*> drivers{};
  Thread* newest = nullptr;
  /// How long, in real time, a wait is put off for work that this host may yet submit, and that
  /// would only compete with the awaited work for links.
  std::chrono::microseconds linger_limit{400'000};
  /// A framework has added compute operators.
  bool runs_operators = false;
  /// It grows whenever work that a wait may lack from this host can have come.
  std::uint64_t submissions = 0;
  /// The longest of its calls that ended after its last wait, to name if a timeout passes.
  struct LongCall {
    std::shared_ptr<LiveCall> call;
    /// The rank that began it last, and when.
    Rank last_rank = no_peer;
    Seconds last_started = 0;
  } longest_call{};
};

struct Process {
  Socket socket;
  File memory_file{};
  bool greeted = false;
  /// The rank that its launcher has given it, or -1.
  int rank = -1;
  bool gone = false;
  /// None of its threads can go on by itself: see ProcessIdle.
  bool idle = false;
  /// From its last ProcessStalled, and when that came.
  std::string stalled_line{};
  std::chrono::steady_clock::time_point stalled_at{};
  std::map<ThreadId, Thread> threads{};
  std::map<Rank, Host> hosts{};
  /// How long a stream may wait for an event, and an operator may run. 0 is no limit.
  Seconds event_wait_limit = 0;
  Seconds operator_limit = 0;
};

/// What the vendor's operators keep from call to call: a queue for each rank and lane, and ids for
/// the notifies and channels of their schedules, which differ from those of all other operators.
struct StockResources {
  std::map<std::pair<Rank, Lane>, QueueId> lanes;
  std::unordered_map<std::uint64_t, std::uint64_t> notifies;
  std::unordered_map<std::uint64_t, std::uint64_t> channels;
  /// For the messages from one rank to another: the sender's and the receiver's staging memory.
  std::map<Rank, RegionId> staging;
};

/// One rank's kernel for a call of the vendor's on the AICPU.
struct VendorKernel {
  /// Reached when the call's tasks have ended.
  std::shared_ptr<Mark> end;
  /// The number of tasks on its fullest queue.
  std::size_t tasks = 0;
  /// It may have to retry its tasks, and so does not return until they have ended.
  bool retries = false;
};

struct Member {
  /// Null until the rank joins, except in a sub-communicator, which takes it from its parent.
  Host* host = nullptr;
  bool joined = false;
  bool left = false;
  Address buffer{};
  Bytes buffer_size = 0;
  Seconds joined_at = 0;
  Seconds connect_timeout = 0;
  int notifies = 0;
  std::uint64_t collectives = 0;
  /// The collectives that the program has made itself, without those of set-up.
  std::uint64_t numbered = 0;
  /// The vendor's kernels that have started, oldest first.
  std::deque<VendorKernel> vendor_kernels{};
};

struct Communicator {
  struct Offer {
    ChannelRequest request;
    ChannelId channel{};
    std::uint64_t notifies = 0;
    /// The rank could not open its end, so the peer's request will time out.
    bool failed = false;
  };

  CommId id{};
  std::string name;
  bool is_sub = false;
  std::vector<Member> members;
  int joined = 0;
  std::optional<WorkFailure> failure{};
  /// Its pending work has been dropped.
  bool abandoned = false;
  std::unordered_map<NotifyId, Notify> notifies{};
  /// By engine, owner and peer.
  std::map<std::tuple<Engine, Rank, Rank>, Offer> offers{};
  /// Meetings that some rank has yet to join: collectives by their position in the communicator's
  /// order, and messages by sender and receiver.
  std::map<std::uint64_t, std::shared_ptr<Meeting>> collectives{};
  std::map<std::pair<Rank, Rank>, std::deque<std::shared_ptr<Meeting>>> messages{};
  /// For messages by sender and receiver, and for all collectives under {no_peer, no_peer}.
  std::map<std::pair<Rank, Rank>, StockResources> stock_resources{};
  std::map<std::string, std::shared_ptr<const Planner>> planners{};
  /// As in CallDescription.
  std::string group{};
  /// The members that have a host, by its device.
  std::unordered_map<Rank, Rank> ranks_by_device{};

  int size() const { return static_cast<int>(members.size()); }
  bool complete() const { return joined == size(); }
  /// no_peer if no member is known to be on that device.
  Rank rank_on(Rank device) const {
    const auto found = ranks_by_device.find(device);
    return found == ranks_by_device.end() ? no_peer : found->second;
  }
};

/// The sender of a request.
struct Caller {
  Process& process;
  Thread& thread;
  /// Null if the request names no device.
  Host* selected = nullptr;

  Host& host() const {
    if (selected == nullptr) refuse(Status::no_device, "the calling thread has no device");
    return *selected;
  }
  IssuerState& issuer() const { return thread.issuer ? *thread.issuer : host().issuer; }
};

}  // namespace plait::cann
