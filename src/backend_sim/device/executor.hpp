// The state behind a Machine: queues as state machines, and the transfers that they have started.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <variant>
#include <vector>

#include "backend_sim/device/event_queue.hpp"
#include "backend_sim/device/memory.hpp"
#include "backend_sim/flat_map.hpp"
#include "backend_sim/machine.hpp"
#include "backend_sim/network/max_min_network.hpp"
#include "backend_sim/network/resource_map.hpp"
#include "backend_sim/pool.hpp"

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
  std::uint64_t fingerprint() const;

 private:
  friend class Machine;

  enum class Phase : std::uint8_t {
    resting,       ///< It is empty or held.
    running,       ///< It is being advanced, or an event will do so.
    starting,      ///< An event will perform its task.
    waiting,       ///< Its task is a wait, and the flag is down.
    transferring,  ///< Its task is moving data.
  };

  /// What of a Link the executor needs.
  struct Hop {
    Rank peer = no_peer;
    LinkKind kind = LinkKind::hccs;
    bool posted = false;
    Seconds latency = 0;
    BytesPerSecond bandwidth = 0;
  };

  struct Queue {
    QueueId id{};
    Rank device = 0;
    /// Events from before a `clear` carry an older one.
    std::uint32_t epoch = 0;
    Phase phase = Phase::resting;
    bool held = false;
    bool failed = false;
    /// How many of its transfers are under way.
    int transfers = 0;
    std::list<Entry> entries{};
    Submission current{};
    Engine engine = Engine::host;
    TaskTimes times{};
    /// To the peer of the latest task that had one.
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
    BytesPerSecond limit = 0;
    /// When a posted task has covered the link's latency.
    Seconds earliest = 0;
    const Fault* outage = nullptr;
    FlowId flow = nobody;
    std::uint32_t next_on_channel = nobody;
    /// Events for an earlier rate, or an earlier transfer in this place, carry an older one.
    std::uint32_t version = 0;
  };

  /// A flag that is up, or that a queue waits for. All others have no entry.
  struct Flag {
    std::uint32_t waiter = nobody;
  };

  struct Event {
    enum class Kind : std::uint8_t { wake, raise, launch, land, call, share };

    Kind kind = Kind::wake;
    /// The queue, the signal's tag, the transfer or the call.
    std::uint32_t subject = 0;
    /// The queue's epoch, the notify, the transfer's version, or the bits of a backlog's deadline.
    std::uint64_t detail = 0;
  };

  Queue& queue(QueueId id) { return *queues_[static_cast<std::uint32_t>(id)]; }
  Seconds now() const { return agenda_.now(); }
  /// Whether the queue goes on without waiting for its task to reach the peer.
  static bool is_posted(const Queue& queue) {
    const DeviceTask& task = queue.current.task;
    return task.peer != no_peer && queue.hop.posted && !reads_remote(task.verb);
  }
  bool matters(const Event& event) const;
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
  void launch(std::uint32_t id);
  bool start_flow(std::uint32_t id);
  void land(std::uint32_t id);
  void deliver(Transfer& transfer);
  void retire(std::uint32_t id);
  void drop_transfers(Queue& queue);
  void reshare();

  MachineOptions options_;
  Resources resources_;
  const DeviceModel& device_model_;
  Sharing sharing_;
  Memory memory_;
  std::optional<verify::RaceChecker> checker_;
  Agenda<Event> agenda_;

  Pool<std::unique_ptr<Queue>> queues_;
  Pool<Transfer> transfers_;
  Pool<std::function<void()>> calls_;
  FlatMap<NotifyId, Flag> flags_;
  /// The last transfer of each posted channel that has any.
  FlatMap<ChannelId, std::uint32_t> channels_;
  std::vector<Failure> failures_;
  std::uint64_t tasks_numbered_ = 0;
};

}  // namespace plait::sim
