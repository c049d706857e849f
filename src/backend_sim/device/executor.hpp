// The state behind a Machine: queues as state machines, and the transfers that they have started.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "backend_sim/device/event_queue.hpp"
#include "backend_sim/device/id_map.hpp"
#include "backend_sim/device/machine.hpp"
#include "backend_sim/device/memory.hpp"
#include "backend_sim/network/flow_network.hpp"
#include "backend_sim/network/pool.hpp"
#include "backend_sim/network/resource_map.hpp"

namespace plait::sim {

class Executor {
 public:
  struct Callback {
    std::function<void()> call;
    Seconds issued = 0;
  };
  struct Entry {
    std::variant<Submission, TaskSource*, Callback> work;
    Engine engine = Engine::host;
  };

  Executor(Cluster cluster, MachineOptions options);

  QueueId add_queue(Rank device);
  void append(QueueId id, Entry entry);
  void at(Seconds time, std::function<void()> call);
  void hold(QueueId id, bool held);
  void clear(QueueId id);
  void reset(NotifyId notify);
  void run(const std::function<bool()>& done);
  void set_clock(Seconds time);
  std::uint64_t fingerprint() const;

 private:
  friend class Machine;

  enum class Phase : std::uint8_t {
    idle,          ///< It is empty or held.
    running,       ///< It is being advanced, or an event will do so.
    starting,      ///< An event will perform its task.
    waiting,       ///< Its task is a wait, and the flag is down.
    transferring,  ///< Its task is moving data.
  };

  /// The parts of a Link that the executor needs.
  struct Hop {
    Rank peer = no_peer;
    Detour detour = Detour::none;
    LinkKind kind = LinkKind::hccs;
    bool posted = false;
    Seconds latency = 0;
    BytesPerSecond bandwidth = 0;
  };

  struct Queue {
    QueueId id{};
    Rank device = 0;
    /// Each `clear` raises it, which makes the events from before that out of date.
    std::uint32_t generation = 0;
    Phase phase = Phase::idle;
    bool held = false;
    bool failed = false;
    /// How many of its transfers are under way.
    int transfers = 0;
    std::list<Entry> entries{};
    Submission current{};
    Engine engine = Engine::host;
    TaskTimes times{};
    /// The link to the peer of the latest task that had one, kept to spare a lookup.
    Hop hop{};
  };

  /// A task whose data is moving, or that is in line on a posted channel.
  struct Transfer {
    FinishedTask record;
    Rank device = 0;
    bool live = false;
    bool posted = false;
    /// Its queue has failed or been cleared, so it must have no effect.
    bool dropped = false;
    bool unaligned = false;
    Detour detour = Detour::none;
    bool uses_network = false;
    const Bundle* bundle = nullptr;
    BytesPerSecond limit = 0;
    /// A posted task cannot start before this, when its link's latency has passed.
    Seconds earliest = 0;
    /// The fault that will stop it unless it ends first.
    const Fault* outage = nullptr;
    FlowId flow = no_id;
    std::uint32_t next_on_channel = no_id;
    /// Raised with each new prediction of its end, and when its id is released. That makes earlier
    /// events for it out of date.
    std::uint32_t version = 0;
  };

  /// The flag behind a signal, if it is up, or a queue waits for it. All others have no entry.
  struct Flag {
    std::uint32_t waiter = no_id;
  };

  struct Event {
    enum class Kind : std::uint8_t {
      wake,          ///< A queue goes on.
      raise,         ///< A signal arrives.
      begin_posted,  ///< A posted transfer has reached the head of its channel.
      end_transfer,  ///< A transfer's last byte arrives, or a fault stops it.
      call,          ///< A callback of `at`.
      share,         ///< The network's deadline.
    };

    Kind kind = Kind::wake;
    /// The queue, the signal's tag, the transfer or the call.
    std::uint32_t subject = 0;
    /// The queue's generation, the notify, the transfer's version, or the bits of the deadline.
    std::uint64_t detail = 0;
  };

  Queue& queue(QueueId id) { return *queues_[static_cast<std::uint32_t>(id)]; }
  Seconds now() const { return events_.now(); }
  /// Whether the queue goes on without waiting for its task to reach the peer.
  static bool is_posted(const Queue& queue) {
    const DeviceTask& task = queue.current.task;
    return task.peer != no_peer && queue.hop.posted && !reads_remote(task.verb);
  }
  static Rank peer_or_self(const Queue& queue) {
    return queue.current.task.peer == no_peer ? queue.device : queue.current.task.peer;
  }
  bool advance_clock();
  /// False if something has superseded the event.
  bool is_current(const Event& event) const;
  void handle(const Event& event);

  // Queues, in executor.cpp. Those that return a bool say whether the queue goes on at once.
  void wake_at(Seconds time, Queue& queue, Phase phase);
  void advance(Queue& queue);
  bool fetch(Queue& queue);
  bool call_back(Queue& queue);
  bool perform(Queue& queue);
  bool wait(Queue& queue);
  bool signal(Queue& queue);
  void raise(NotifyId notify, Tag tag);
  bool passes_checker(Queue& queue);
  void report(const Queue& queue, Seconds end, Tag cause) const;
  void fail(Queue& queue, std::string reason, bool violation);
  void fail(Queue& queue, const DeviceTask& task, const Fault& fault);

  // Transfers, in transfers.cpp.
  std::uint32_t add_transfer(Queue& queue);
  bool start_transfer(Queue& queue);
  void post(Queue& queue);
  void begin_posted(std::uint32_t id);
  bool start_flow(std::uint32_t id);
  ResourceMap::Usage usage_of(const Transfer& transfer);
  void reroute_flows();
  void end_transfer(std::uint32_t id);
  void deliver(Transfer& transfer);
  void fail_by_outage(const Transfer& stopped);
  void release_transfer(std::uint32_t id);
  void drop_transfers(Queue& queue);
  void share_bandwidth();

  MachineOptions options_;
  ResourceMap resources_;
  const DeviceModel& device_model_;
  std::unique_ptr<FlowNetwork> network_;
  /// When the network must next share bandwidth, even if no flow starts or stops.
  Seconds share_deadline_ = never;
  /// How many transfers are under way, or in line, on the RoCE network.
  int network_transfers_ = 0;
  Memory memory_;
  std::optional<verify::RaceChecker> checker_;
  EventQueue<Event> events_;

  Pool<std::unique_ptr<Queue>> queues_;
  Pool<Transfer> transfers_;
  Pool<std::function<void()>> calls_;
  IdMap<NotifyId, Flag> flags_;
  /// The last transfer of each posted channel that has any.
  IdMap<ChannelId, std::uint32_t> channels_;
  std::vector<Failure> failures_;
  std::uint64_t tasks_numbered_ = 0;
};

}  // namespace plait::sim
