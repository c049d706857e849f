// All that decides a rank's times, in a form that can be compared with other ranks'.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "backend_sim/job/compiled_schedule.hpp"

namespace plait::sim {

/// A rank's peers in the order of first use; a peer's position is its *port*. Evenly spaced ones
/// take constant space, and so do two such series that take turns, as the ranks sent to and those
/// received from often do.
class Ports {
 public:
  void add(Rank peer);

  int size() const { return size_; }
  /// How many such runs of peers there are. `at` and `find` take time in proportion to it.
  int stretches() const { return static_cast<int>(stretches_.size()); }
  Rank at(int port) const;
  /// The peer's port, or -1.
  int find(Rank peer) const;
  bool is_scattered() const { return stretches() > 8; }
  /// If they are scattered, spends memory to make `find` quick. No peer may be added later.
  void add_index();

  template <class Visit>
  void for_each(Visit&& visit) const {
    int port = 0;
    for (const Stretch& stretch : stretches_) {
      for (int i = 0; i < stretch.size(); ++i) visit(port++, stretch.at(i));
    }
  }
  bool operator==(const Ports& other) const { return stretches_ == other.stretches_; }

 private:
  struct Series {
    Rank first = 0;
    int stride = 1;
    int count = 0;

    /// False if the peer does not continue it.
    bool extend(Rank peer);
    /// The peer's position, or -1.
    int find(Rank peer) const;
    bool operator==(const Series&) const = default;
  };
  struct Stretch {
    std::array<Series, 2> turns;

    int size() const { return turns[0].count + turns[1].count; }
    Rank at(int i) const { return turns[i % 2].first + i / 2 * turns[i % 2].stride; }
    bool operator==(const Stretch&) const = default;
  };

  std::vector<Stretch> stretches_;
  int size_ = 0;
  /// Peers and their ports, in ascending order.
  std::vector<std::pair<Rank, int>> index_;
};

struct RankSignature {
  /// A hash of each task's verb, lane, signal, length and port. It leaves out addresses, since they
  /// do not affect times.
  std::uint64_t tasks = 0;
  Ports ports;
  /// A hash of only the signals, waits and kinds of transfer that it has with each port. Ranks that
  /// agree in it fit the same peers, however much they move.
  std::uint64_t skeleton = 0;
  /// How many tasks its schedule lists, and how many it issues once repeats are written out.
  std::uint64_t instructions = 0;
  std::uint64_t issued = 0;

  bool operator==(const RankSignature&) const = default;
};

/// All of the schedule's peers must be below `ranks`.
RankSignature signature_of(const CompiledSchedule& compiled, int ranks);

}  // namespace plait::sim
