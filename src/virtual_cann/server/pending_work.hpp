// The pending work that a synchronisation depends on. It follows from the program alone, never from
// how far the other ranks have got, which is why simulated times repeat.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "virtual_cann/server/world.hpp"

namespace plait::cann {

/// Something that the work depends on, and that has not been submitted yet.
struct MissingWork {
  /// Who is to submit it.
  Host* host = nullptr;
  /// That rank has destroyed the communicator.
  bool left = false;
  /// The rank, if this is its part of a call.
  Rank rank = no_peer;
  /// The step that needs it, if any.
  const Queue* queue = nullptr;
  const QueuedStep* step = nullptr;
};

class PendingWork {
 public:
  /// Unless it is thorough, it stops at the first thing that is missing.
  explicit PendingWork(World& world, bool thorough = false) : world_(&world), thorough_(thorough) {}

  /// These add the steps up to a point and all that they wait for: the signal of each wait, and
  /// every rank's part of each collective. They return whether all of that has been submitted.
  bool add(const Mark& mark);
  bool add(Position position);

  bool covers(Position position) const;
  /// How far each queue is to run.
  const std::map<QueueId, std::uint64_t>& reach() const { return reach_; }
  const std::vector<MissingWork>& missing() const { return missing_; }
  /// The calls at the other ends of its messages. It may hold only some of their steps.
  const std::vector<const LiveCall*>& partners() const { return partners_; }
  /// The peers of custom operators. Those announce no call, so it is unknown where one ends.
  const std::vector<Host*>& custom_peers() const { return custom_peers_; }

 private:
  struct StepRange {
    const Queue* queue;
    std::uint64_t first;
    std::uint64_t end;
  };

  bool finish();
  void need(Position position);
  void need(const Mark& mark, const Queue* queue, const QueuedStep* step);
  void examine(const Queue& queue, const QueuedStep& step);
  void examine_wait(const Queue& queue, const QueuedStep& step);
  void examine_meeting(const Queue& queue, const QueuedStep& step, const Meeting& meeting);
  void note_absent(const Queue& queue, const QueuedStep& step, const Meeting& meeting,
                   bool until_end);

  World* world_;
  bool thorough_;
  std::map<QueueId, std::uint64_t> reach_;
  std::vector<StepRange> unexamined_;
  std::set<const Meeting*> whole_;
  /// The collectives that some rank has yet to issue. What their steps lack follows from that.
  std::set<const Meeting*> unissued_;
  std::vector<MissingWork> missing_;
  std::vector<const LiveCall*> partners_;
  std::vector<Host*> custom_peers_;
};

}  // namespace plait::cann
