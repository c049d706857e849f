// Simulated devices. Predictions and the virtual CANN both run their device tasks on a Machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend_sim/network/sharing_effort.hpp"
#include "backend_sim/network/wire_time.hpp"
#include "core/fabric/device_task.hpp"
#include "core/topology/cluster.hpp"
#include "core/verify/race_checker.hpp"

namespace plait::sim {

class Executor;
struct Bundle;
struct ResourceClasses;

/// A number that the submitter gives a task, by which to recognise it in reports.
using Tag = std::uint32_t;
inline constexpr Tag no_tag = ~Tag{0};

/// The destination and source of a task that only takes time, on a machine that is not strict.
inline constexpr RegionId no_region{~std::uint32_t{0}};

/// A queue that cannot go on.
struct Stall {
  QueueId queue{};
  /// The wait task that blocks it.
  DeviceTask task;
  Seconds since = 0;
  Tag tag = no_tag;
};

/// A queue that has stopped for good.
struct Failure {
  QueueId queue{};
  std::string reason;
  /// The task broke a rule. Otherwise it met a fault of the cluster.
  bool violation = false;
  Seconds time = 0;
};

struct TaskTimes {
  /// When the queue had finished the previous task.
  Seconds ready = 0;
  /// When the task had also been issued, and so began.
  Seconds start = 0;
  /// When its data or signal had arrived, or its wait was over. The queue may have gone on earlier.
  Seconds end = 0;
};

struct FinishedTask {
  QueueId queue{};
  DeviceTask task;
  TaskTimes times;
  Tag tag = no_tag;
  /// The task that this one had to wait for: a wait's signal, unless that came first, or the
  /// transfer ahead on a posted channel.
  Tag cause = no_tag;
};

struct MachineOptions {
  /// Checks for races, lost signals and ranges out of bounds, which fail the queue.
  bool strict = false;
  verify::Names names{};
  /// Turns off the fast network's shortcuts: the solver gets every resource, and nothing is
  /// deferred.
  bool exact = false;
  /// `simgrid` implies `exact`.
  Simulator simulator = Simulator::fast;
  std::function<void(const FinishedTask&)> on_task{};
  /// Called when the traffic on a wire changes.
  std::function<void(WireId, Seconds when, BytesPerSecond load)> on_wire{};
  /// Leaves out the resources that others represent. Every task must then have a bundle.
  std::shared_ptr<const ResourceClasses> resource_classes{};
  /// Replaces the usual budget of DeferredUpdates, so that a test can make a small job defer.
  std::optional<std::int64_t> solve_budget{};
};

/// A task on its way into a queue.
struct Submission {
  DeviceTask task;
  Seconds issued = 0;
  Tag tag = no_tag;
  /// For the race checker: see verify::TaskContext.
  std::uint64_t number = 0;
  bool commutes = false;
  /// The vector cores that share it, on `aiv`.
  int cores = 1;
  /// It touches the caller's buffer in a call whose shares are unaligned: see UnalignedRates.
  bool unaligned = false;
  Detour detour = Detour::none;
  /// The tasks of other devices that it stands for, or null. It must outlive the machine.
  const Bundle* bundle = nullptr;
  /// It is the task before once more, for another notify, and takes none of its queue's time.
  bool is_repeat = false;
};

/// Tasks that are made only as their queue reaches them.
class TaskSource {
 public:
  virtual ~TaskSource() = default;
  /// False once there are no more.
  virtual bool next(Submission& submission) = 0;
};

/// Its clock starts at 0. One thread may use it at a time; separate machines are independent.
///
/// A transfer costs its link's latency, then its bytes at its max-min share of every wire and
/// memory that it crosses. Its data moves at the very end. On a posted link the queue goes on at
/// once, and the channel carries its tasks one after another. A signal never holds its queue.
/// When an uplink or a spine goes down, the transfers under way move to the paths that are left.
/// Slow links, dead links and dead NPUs come from the cluster; a late NPU is modelled by whoever
/// submits its tasks, through their times of issue.
class Machine {
 public:
  /// Throws Error if SimGrid cannot be loaded or started.
  explicit Machine(Cluster cluster, MachineOptions options = {});
  ~Machine();

  /// With null `data`, tasks on the region take their time and move nothing.
  RegionId add_region(Rank device, Bytes size, std::byte* data);
  /// A region of any size whose pages appear, poisoned, when they are first touched.
  RegionId add_scratch(Rank device, Bytes size);
  void remove_region(RegionId region);
  QueueId add_queue(Rank device);
  /// Clears it. Unless the machine is strict, its id may be given out again.
  void remove_queue(QueueId queue);

  /// Appends a task, which pays the engine's device costs and starts no earlier than `issued`.
  void submit(QueueId queue, const Submission& submission, Engine engine);
  /// The same, numbering tasks in the order of these calls.
  void submit(QueueId queue, const DeviceTask& task, Engine engine, Seconds issued);
  /// Appends all the tasks of a source, which must outlive them.
  void submit(QueueId queue, TaskSource& source, Engine engine);
  /// Appends a call that takes no time: an event, a host function or the end of a collective. It
  /// may use the machine in any way but `run`.
  void submit(QueueId queue, std::function<void()> reached, Seconds issued);
  /// Makes such a call at a given time, outside any queue.
  void at(Seconds time, std::function<void()> call);
  /// Stops a queue before its next task, or lets it go on.
  void hold(QueueId queue, bool held);
  /// Drops what a queue has not finished, and forgets its hold and its failure.
  void clear(QueueId queue);
  /// Lowers a flag without waiting for it.
  void reset(NotifyId notify);

  /// Advances the clock until `done`, which is asked after each instant, or until nothing can move.
  void run(const std::function<bool()>& done = {});
  Seconds now() const;
  /// Moves the clock, even backwards, once nothing can move. Flags and stalls stay as they are, and
  /// what follows does not depend on what ran before.
  void set_clock(Seconds time);

  /// Nothing is left in the queue. What it has posted may still be under way.
  bool idle(QueueId queue) const;
  std::vector<Stall> stalls() const;
  /// Why a queue has stopped for good, such as a dead link.
  std::optional<std::string> failure(QueueId queue) const;
  /// In the order in which they happened.
  const std::vector<Failure>& failures() const;

  /// Between instants: a hash of all that decides what happens next, with times relative to now.
  /// It leaves out the tasks that queues hold, and the budget of DeferredUpdates. Only the fast
  /// simulator has a meaningful one, since SimGrid does not tell when its flows will end.
  std::uint64_t fingerprint() const;

  /// Null unless strict. The machine shows it every task, and tells it of removed regions and
  /// queues. The caller adds the edges that only it knows, such as events.
  verify::RaceChecker* checker();

  /// For each wire and memory in use, how long its bytes take at its full bandwidth. Later calls
  /// list them in the same order, followed by any new ones.
  std::vector<Seconds> busy_times() const;
  /// Picks the wires out of such a list, in ascending order.
  std::vector<WireTime> by_wire(std::span<const Seconds> busy_times) const;
  SharingEffort sharing_effort() const;

 private:
  std::unique_ptr<Executor> executor_;
};

}  // namespace plait::sim
