// All that decides a rank's times, in a form that can be compared with other ranks'.
#pragma once

#include <cstdint>
#include <vector>

#include "backend_sim/program.hpp"

namespace plait::sim {

/// A rank's peers in the order of first use. Evenly spaced ones take constant space.
class Ports {
 public:
  void add(Rank peer);

  int size() const { return size_; }
  /// How many evenly spaced stretches they make, which is the cost of `at` and `find`.
  int stretches() const { return static_cast<int>(stretches_.size()); }
  Rank at(int port) const;
  /// The peer's port, or -1.
  int find(Rank peer) const;

  template <class Visit>
  void for_each(Visit&& visit) const {
    int port = 0;
    for (const auto [first, stride, count] : stretches_) {
      for (int i = 0; i < count; ++i) visit(port++, first + i * stride);
    }
  }
  bool operator==(const Ports&) const = default;

 private:
  struct Stretch {
    Rank first = 0;
    int stride = 1;
    int count = 1;

    bool operator==(const Stretch&) const = default;
  };

  std::vector<Stretch> stretches_;
  int size_ = 0;
};

struct Portrait {
  /// A hash of each task's verb, lane, signal, length and port. Addresses take no time.
  std::uint64_t tasks = 0;
  Ports ports;

  bool operator==(const Portrait&) const = default;
};

/// Of a program whose peers are all below `ranks`.
Portrait portray(const Program& program, int ranks);

}  // namespace plait::sim
