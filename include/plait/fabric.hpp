// One rank's view of the machine. Every algorithm is written against this and nothing else.
#pragma once

#include <cstdint>
#include <functional>

#include "plait/link.hpp"
#include "plait/slice.hpp"
#include "plait/types.hpp"

namespace plait {

/// An ordered queue of tasks; lanes run concurrently. `main` is the caller's stream. Any other lane
/// must start by waiting for a signal that stems from `main`, and `main` must wait for its end.
enum class Lane : std::uint8_t { main };

/// A binary flag that a wait consumes. Raising it twice with no wait between loses one.
enum class Signal : std::uint8_t {};

struct Task;
struct Passage;
struct Schedule;

/// Calls only enqueue. Ranks count from 0 within the communicator. The two operands of a task are
/// equally long, and a task of no bytes is dropped. Reductions use the call's type and operator.
///
/// The rules of the hardware, which the simulator and the verifier enforce:
///  - A remote operand lies in the peer's scratch, unless the Link is `symmetric`. Touch it only
///    after a signal from that peer in this call, and make the peer wait until you are done: other
///    operators share the buffer.
///  - Until you have heard from a peer in this call, raise only its signal 0: it may still be in
///    the call before. End the call knowing that it has consumed that signal.
///  - A peer has one channel, which one lane uses at a time.
///  - The Link says which verbs and operands it takes, and Limits gives the budgets.
///  - Input is never written, and a schedule is right whether or not the call is in place.
class Fabric {
 public:
  Fabric() = default;
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  virtual ~Fabric() = default;

  virtual Rank rank() const = 0;
  virtual int size() const = 0;
  virtual Link link(Rank peer) const = 0;
  virtual const Limits& limits() const = 0;

  /// A copy onto itself does nothing.
  void copy(Lane lane, const Operand& to, const Operand& from);
  /// to = op(to, from)
  void reduce(Lane lane, const Operand& to, const Operand& from);
  void write(Lane lane, const Peer& peer, const Operand& remote, const Operand& from);
  void write_reduce(Lane lane, const Peer& peer, const Operand& remote, const Operand& from);
  void read(Lane lane, const Peer& peer, const Operand& to, const Operand& remote);
  void read_reduce(Lane lane, const Peer& peer, const Operand& to, const Operand& remote);

  /// Raises a signal at the peer's end of the channel, after all earlier transfers on it.
  void signal(Lane lane, const Peer& peer, Signal signal);
  void wait(Lane lane, const Peer& peer, Signal signal);
  /// Raises a signal of another lane of this rank.
  void signal(Lane lane, Lane target, Signal signal);
  /// Waits for one of this lane's own signals.
  void wait(Lane lane, Signal signal);

  /// Enqueues `times` iterations of what `body` enqueues. The body runs once, and its argument
  /// stands for the iteration: index Ranks and Blocks with it. Repeats do not nest.
  void repeat(std::int64_t times, const std::function<void(Index iteration)>& body);

  /// Declares that reductions into one range may run in any order, so that bits may vary.
  virtual void allow_unordered_reductions() {}

  /// Enqueues what a recorder has kept.
  void play(const Schedule& schedule);

 protected:
  virtual void enqueue(const Task& task) = 0;
  /// Receives a whole repeat. Unless overridden, it enqueues each task of each iteration.
  virtual void enqueue_repeat(const Passage& passage);

 private:
  void add(Task task, const Peer& peer, const Operand& to, const Operand& from);

  Passage* open_repeat_ = nullptr;
};

}  // namespace plait
