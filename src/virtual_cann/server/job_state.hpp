// What the simulator knows of a live job: who is there, and what they have asked for.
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

struct Failure {
  Status status = Status::internal;
  std::string reason;
  /// A queue's failure lasts until this communicator is destroyed. Without one, it is told once.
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
  bool set_up = false;
  /// When its issuer had launched it.
  Seconds launched = 0;
  /// The launch of its first graph is the call's own.
  int graphs = 0;
  /// Among the rank's collectives on this communicator, from 1.
  std::uint64_t number = 0;
  /// One for a collective, and one for each message. They are let go when the call is over.
  std::vector<std::shared_ptr<Meeting>> meetings{};
  /// Known once the rank has issued all its tasks.
  std::optional<Position> end{};
  /// For a notify between the stream and the kernel, of which only one end has been issued.
  std::map<NotifyId, std::shared_ptr<Mark>> handshakes{};
  Seconds started = 0;
  Seconds finished = 0;
};

/// The calls that make up one collective, or the two ends of one message.
struct Meeting {
  struct Seat {
    Rank rank = 0;
    std::shared_ptr<LiveCall> call{};
    Item item{};
  };
  std::vector<Seat> seats;
  bool is_message = false;
  std::size_t taken = 0;
};

struct Mark {
  Host* host = nullptr;
  /// None for a gate, and for an event that has yet to be recorded.
  std::optional<Position> position{};
  /// The call in which it was recorded, which a worker that waits for it carries on.
  std::shared_ptr<LiveCall> call{};
  bool reached = false;
  Seconds time = 0;
  /// When a host that has waited for it goes on: once all ranks have finished the calls before it.
  Seconds resume = 0;
  verify::Moment moment{};
  std::optional<Failure> failure{};
  /// For a gate: what happens when it opens.
  std::vector<std::function<void()>> on_open{};
};

struct Step {
  enum class Kind : std::uint8_t { task, transfer, fill, record, await, begin_call, end_call };

  Kind kind = Kind::task;
  /// A transfer and a fill use its operands too.
  DeviceTask task{};
  Engine engine = Engine::host_ts;
  bool posted = false;
  /// The link would let the queue go on, but it is held until the data has arrived.
  bool awaits_arrival = false;
  bool commutes = false;
  /// It stands for the vendor's tasks on a thread that other operators share.
  bool holds_shared_thread = false;
  /// The vector cores that share a task on `aiv`.
  int cores = 1;
  std::uint8_t fill_value = 0;
  Seconds timeout = 0;
  std::shared_ptr<Communicator> comm{};
  std::shared_ptr<LiveCall> call{};
  std::shared_ptr<Mark> mark{};

  Seconds issued = 0;
  /// What the issuer had waited for by then.
  verify::Moment after{};
  /// Over all steps, in the order of issue.
  std::uint64_t number = 0;
  /// For a wait: how many waits for its notify came before.
  std::uint64_t turn = 0;

  bool is(Verb verb) const { return kind == Kind::task && task.verb == verb; }
  bool touches_memory() const {
    return kind == Kind::transfer || kind == Kind::fill ||
           (kind == Kind::task && moves_data(task.verb));
  }
};

/// A stream, a thread of a communicator, or a lane of a stand-in.
struct Queue {
  QueueId id{};
  /// The machine reuses its ids, and the race checker must not see that.
  QueueId in_machine{};
  Host* host = nullptr;
  CommId owner = CommId::none;
  /// As "stream 0".
  std::string name;
  /// Steps that have not run.
  std::deque<Step> pending{};
  std::uint64_t done = 0;
  Seconds free_at = 0;
  /// When the last rank finished the calls that this queue has run.
  Seconds calls_over_at = 0;
  verify::Moment followed{};
  std::optional<Failure> failure{};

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

/// Who enqueues: a device's host, or a worker that runs a kernel or a host function.
struct Issuer {
  /// The race checker sees it as a queue.
  QueueId id{};
  Seconds clock = 0;
  verify::Moment moment{};
  /// A straggler is late for its first call after each synchronisation.
  bool rested = true;

  void launch(const EngineCosts& costs) { clock = sim::Issuer{}.begin(costs, clock).first; }
  void issue(const EngineCosts& costs) { clock = sim::Issuer::Call{clock, costs.issue}.issued(1); }
};

struct Thread {
  bool blocked = false;
  /// For a worker.
  std::optional<Issuer> issuer;
  Host* working_for = nullptr;
  std::shared_ptr<LiveCall> call;
  /// The issuer as it was when set-up began, and the first call of that set-up.
  std::optional<Issuer> before_set_up;
  std::shared_ptr<LiveCall> set_up_call;
  /// Point-to-point calls whose streams have yet to wait for them.
  struct Unjoined {
    std::shared_ptr<LiveCall> call;
    std::vector<std::shared_ptr<Mark>> ends;
  };
  std::vector<Unjoined> unjoined;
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
  Issuer issuer{};
  std::set<QueueId> queues{};
  std::map<std::string, int> queues_made{};
  /// Those that have not returned, oldest first.
  std::deque<LaunchedKernel> kernels{};
  /// The threads that may be expected to enqueue more: those that have, and the last to select it.
  std::set<Thread*> drivers{};
  Thread* newest = nullptr;
  /// How long others wait for work of this host that only affects their time.
  std::chrono::microseconds patience{400'000};
};

struct Process {
  Socket socket;
  File memory_file{};
  bool greeted = false;
  /// From its launcher, or -1.
  int rank = -1;
  bool gone = false;
  bool dormant = false;
  std::map<ThreadId, Thread> threads{};
  std::map<Rank, Host> hosts{};
};

/// Where a stand-in runs: the queues of its lanes, and its own names for notifies and channels.
struct Site {
  std::map<std::pair<Rank, Lane>, QueueId> lanes;
  std::unordered_map<std::uint64_t, std::uint64_t> notifies;
  std::unordered_map<std::uint64_t, std::uint64_t> channels;
  /// For the messages from one rank to another: the sender's and the receiver's staging memory.
  std::map<Rank, RegionId> staging;
};

/// One rank's kernel for a call of the vendor's on the AICPU.
struct VendorKernel {
  /// After the call's tasks.
  std::shared_ptr<Mark> end;
  /// On its fullest queue.
  std::size_t tasks = 0;
  /// To retry them, it stays until its tasks have ended.
  bool retries = false;
};

struct Member {
  /// A sub-communicator knows it before the rank has joined.
  Host* host = nullptr;
  bool joined = false;
  bool left = false;
  Address buffer{};
  Bytes buffer_size = 0;
  Seconds joined_at = 0;
  Seconds connect_timeout = 0;
  int notifies = 0;
  std::uint64_t collectives = 0;
  /// Of those, the ones that the program has made itself.
  std::uint64_t numbered = 0;
  /// Those that have started, oldest first.
  std::deque<VendorKernel> vendor_kernels{};
};

struct Communicator {
  struct Offer {
    ChannelRequest request;
    ChannelId channel{};
    std::uint64_t notifies = 0;
    /// Its owner has tried and failed, so the peer will wait in vain.
    bool failed = false;
  };

  CommId id{};
  std::string name;
  bool is_sub = false;
  std::vector<Member> members;
  int joined = 0;
  std::optional<Failure> failure{};
  /// Its pending work has been dropped.
  bool abandoned = false;
  std::unordered_map<NotifyId, Notify> notifies{};
  /// By engine, owner and peer.
  std::map<std::tuple<Engine, Rank, Rank>, Offer> offers{};
  /// Meetings with an empty seat: collectives by their place in the order, messages by their ends.
  std::map<std::uint64_t, std::shared_ptr<Meeting>> collectives{};
  std::map<std::pair<Rank, Rank>, std::deque<std::shared_ptr<Meeting>>> messages{};
  /// By sender and receiver. Collectives have the one under two no_peers.
  std::map<std::pair<Rank, Rank>, Site> sites{};
  std::map<std::string, std::shared_ptr<const Planner>> planners{};

  int size() const { return static_cast<int>(members.size()); }
  bool complete() const { return joined == size(); }
  /// no_peer if no member is known to be on that device.
  Rank rank_on(Rank device) const {
    for (Rank rank = 0; rank < size(); ++rank) {
      if (members[rank].host != nullptr && members[rank].host->device == device) return rank;
    }
    return no_peer;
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
  Issuer& issuer() const { return thread.issuer ? *thread.issuer : host().issuer; }
};

}  // namespace plait::cann
