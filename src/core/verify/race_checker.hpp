// An online happens-before checker of device tasks. One run speaks for every interleaving.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/fabric/device_task.hpp"

namespace plait::verify {

/// The circumstances of a task.
struct Step {
  /// A host thread is a queue too: give it an id that no other has.
  QueueId queue{};
  /// Grows in the order in which the host issued the tasks of a channel, and names the task.
  std::uint64_t number = 0;
  /// Link::posted of the link to the task's peer.
  bool posted = false;
  /// A reduction that may be unordered with others so marked.
  bool commutes = false;
};

/// How findings name things. Either may be left empty, for plain ids. They are called only for a
/// finding, but may then be asked about a task that ran long ago, on a queue that is gone.
struct Names {
  std::function<std::string(const Step&, const DeviceTask&)> task{};
  std::function<std::string(Address, Bytes)> range{};
};

/// What is wrong, if anything. The checker goes on as if the task had been right.
using Finding = std::optional<std::string>;

class Clock;
/// All that had happened before some point of a queue. Null is the beginning of time.
using Moment = std::shared_ptr<const Clock>;

/// Queues, regions, notifies and channels exist once they are named. Memory grows with how many of
/// them there are, and not with the number of tasks. Not thread-safe.
class RaceChecker {
 public:
  explicit RaceChecker(Names names = {});
  ~RaceChecker();

  /// Takes each queue's tasks in order, and a wait after the signal that ends it. A posted task
  /// comes when its queue passes it; it is complete only for whoever has waited for a later signal
  /// of its channel. A copy onto itself touches nothing.
  [[nodiscard]] Finding execute(const Step& step, const DeviceTask& task);

  /// An access that is no task: a host copy, a memset, a kernel, or a free, which is a write.
  /// Findings name it as a copy that has only this operand, and `outside` as the other.
  [[nodiscard]] Finding read(const Step& step, Address from, Bytes length);
  [[nodiscard]] Finding write(const Step& step, Address to, Bytes length);
  static constexpr Address outside{RegionId{~std::uint32_t{0}}};

  /// The other edges. An event is a mark that another queue follows. To synchronise, the host
  /// follows a mark of the stream; and a stream follows the mark that the host made on submitting.
  Moment mark(QueueId queue);
  void follow(QueueId queue, const Moment& moment);
  /// Whether the queue's next task happens after the moment.
  bool is_after(QueueId queue, const Moment& moment);
  /// Whether the queue could raise the flag now without losing a signal.
  bool can_raise(QueueId queue, NotifyId notify);

  void remove_region(RegionId region);
  /// Its work must have been synchronised with.
  void remove_queue(QueueId queue);
  /// Finds a signal that nobody waited for.
  [[nodiscard]] Finding remove_notify(NotifyId notify);
  /// Finds a posted write that nobody knows to have arrived.
  [[nodiscard]] Finding remove_channel(ChannelId channel);
  /// What removing every notify and channel would find, in the order of execution.
  std::vector<std::string> leftovers() const;

  /// How often a commuting reduction has really been unordered with another.
  std::uint64_t unordered_reductions() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::verify
