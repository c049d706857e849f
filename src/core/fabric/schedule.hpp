// What one rank enqueues for one call, kept so that it can be cached, verified and simulated.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plait/fabric.hpp"

namespace plait {

enum class Verb : std::uint8_t {
  copy,
  reduce,
  write,
  write_reduce,
  read,
  read_reduce,
  signal,
  wait,
};

std::string_view name(Verb verb);
constexpr bool moves_data(Verb verb) { return verb < Verb::signal; }
constexpr bool writes_remote(Verb verb) {
  return verb == Verb::write || verb == Verb::write_reduce;
}
constexpr bool reads_remote(Verb verb) { return verb == Verb::read || verb == Verb::read_reduce; }
constexpr bool reduces(Verb verb) {
  return verb == Verb::reduce || verb == Verb::write_reduce || verb == Verb::read_reduce;
}

/// The peer of a task that stays on its rank.
inline constexpr Rank no_peer = -1;

/// As "wait for rank 3", or "copy".
std::string title_of(Verb verb, Rank peer);

struct Task {
  Verb verb = Verb::copy;
  Lane lane = Lane::main;
  /// The lane that owns the signal, in a signal or wait with no peer.
  Lane target = Lane::main;
  Signal signal{};
  Rank peer = no_peer;
  /// A write's `to` and a read's `from` are the peer's.
  Slice to{};
  Slice from{};

  /// Such a task is never issued and costs nothing. Only a repeat can hold one.
  bool is_empty() const { return moves_data(verb) && to.length == 0 && from.length == 0; }
  bool touches_user_memory() const {
    return moves_data(verb) && (to.region != Region::scratch || from.region != Region::scratch);
  }
  bool operator==(const Task&) const = default;
};

/// As "write scratch[0, 64) on rank 3 from input[64, 128)".
std::string describe(const Task& task);
std::string describe(const Slice& slice);

/// How a task of a repeat changes with the iteration.
struct Motion {
  Peer peer;
  Operand to;
  Operand from;
};

/// A part of a schedule: tasks in the order of issue, run `times` times. A repeat is one passage,
/// and the tasks between repeats are a passage that runs once.
struct Passage {
  std::int64_t times = 1;
  /// The first iteration.
  std::vector<Task> body;
  /// For a repeat, one for each task of the body. Otherwise empty.
  std::vector<Motion> motions;

  Task at(std::int64_t iteration, std::size_t position) const {
    Task task = body[position];
    if (iteration == 0) return task;
    const Motion& motion = motions[position];
    if (motion.peer.moves()) task.peer = motion.peer.at(iteration);
    if (motion.to.moves()) task.to = motion.to.at(iteration);
    if (motion.from.moves()) task.from = motion.from.at(iteration);
    return task;
  }

  template <class Visit>
  void for_each_task(Visit&& visit) const {
    for (std::int64_t iteration = 0; iteration < times; ++iteration) {
      for (std::size_t position = 0; position < body.size(); ++position) {
        const Task task = at(iteration, position);
        if (!task.is_empty()) visit(task);
      }
    }
  }
};

struct Schedule {
  std::vector<Passage> passages;
  /// False if reductions into one range may run in any order.
  bool deterministic = true;
  /// See Algorithm::works_in_input.
  bool works_in_input = false;

  /// Visits what is issued, in order.
  template <class Visit>
  void for_each_task(Visit&& visit) const {
    for (const Passage& passage : passages) passage.for_each_task(visit);
  }
  /// One more than the highest lane in use.
  int lanes() const;
};

}  // namespace plait
