// Finds data races and misused signals among device tasks, as the tasks run. It tracks with vector
// clocks which tasks must happen before which, whatever their timing. So one run finds the races of
// every interleaving.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/fabric/device_task.hpp"

namespace plait::verify {

/// What the checker must know about a task besides the DeviceTask itself.
struct TaskContext {
  /// A host thread is a queue too: give it an id that no other has.
  QueueId queue{};
  /// Grows in the order in which the host issued the tasks of a channel, and names the task.
  std::uint64_t number = 0;
  /// Link::posted of the link to the task's peer.
  bool posted = false;
  /// The task is a reduction that may race with others so marked, if their types and operators
  /// agree.
  bool commutes = false;
  /// For Names::task alone. It must last as long as the checker.
  const char* label = nullptr;
};

/// How the checker's messages name tasks and memory. Either may be left empty, for plain ids. They
/// are called only when something is wrong, but may then be asked about a task that ran long ago,
/// on a queue that has been removed.
struct Names {
  std::function<std::string(const TaskContext&, const DeviceTask&)> task{};
  std::function<std::string(Address, Bytes)> range{};
};

/// A message that says what is wrong, if anything is. The checker goes on as if the task had been
/// right.
using Finding = std::optional<std::string>;

class VectorClock;
/// A point in a queue, with all that is known to happen before it. Null precedes everything.
using Moment = std::shared_ptr<const VectorClock>;

/// Queues, regions, notifies and channels exist once they are named. Memory grows with how many of
/// them there are, and not with the number of tasks. Not thread-safe.
class RaceChecker {
 public:
  explicit RaceChecker(Names names = {});
  ~RaceChecker();

  /// Each queue's tasks must be given in order, and a wait after the signal that ends it. A posted
  /// write is given when its queue posts it, and counts as complete only for a queue that has
  /// waited for a later signal of the same channel. A copy onto itself accesses nothing.
  [[nodiscard]] Finding execute(const TaskContext& context, const DeviceTask& task);

  /// Checks an access that is not a task: a host copy, a memset, a kernel, or a free, which counts
  /// as a write. Names::task sees it as a copy whose other operand is `outside`.
  [[nodiscard]] Finding read(const TaskContext& context, Address from, Bytes length);
  [[nodiscard]] Finding write(const TaskContext& context, Address to, Bytes length);
  static constexpr Address outside{RegionId{~std::uint32_t{0}}};

  /// Order that does not come from signals. `mark` returns a queue's present, and `follow` puts all
  /// later tasks of a queue after such a moment. Recording an event is a mark, and waiting for it a
  /// follow. A host that synchronises follows a mark of the stream, and a stream follows the mark
  /// that the host made when it submitted the task.
  Moment mark(QueueId queue);
  void follow(QueueId queue, const Moment& moment);
  /// Whether the queue's next task happens after the moment.
  bool is_after(QueueId queue, const Moment& moment);
  /// Whether the queue could raise the flag now without losing a signal.
  bool can_raise(QueueId queue, NotifyId notify);

  void remove_region(RegionId region);
  /// The queue's tasks must be known to have finished, because a later queue inherits its clock.
  void remove_queue(QueueId queue);
  /// Reports a signal that nobody waited for.
  [[nodiscard]] Finding remove_notify(NotifyId notify);
  /// Reports a posted write whose arrival nobody waited for.
  [[nodiscard]] Finding remove_channel(ChannelId channel);
  /// What removing every notify and channel would find, in the order of execution.
  std::vector<std::string> leftovers() const;

  /// How often a reduction marked `commutes` has in fact raced with another.
  std::uint64_t unordered_reductions() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::verify
