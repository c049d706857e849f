// Seeded random clusters, teams, collectives and faults.
#pragma once

#include <initializer_list>
#include <optional>
#include <random>
#include <string>

#include "backend_sim/jobs.hpp"

namespace plait::sim {

/// Rolls the same on every standard library.
class Dice {
 public:
  explicit Dice(int seed) : engine_(seed) {}

  int below(std::size_t bound) { return static_cast<int>(engine_() % bound); }
  bool one_in(int chances) { return below(chances) == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::mt19937 engine_;
};

struct Scenario {
  Cluster cluster;
  std::vector<Rank> members;
  TeamOptions options;
  Collective collective;
  const Algorithm* algorithm = nullptr;
  /// All of the above, for a failing test to print.
  std::string text;

  Job job() const { return job_of(Team(cluster, members, options), collective, *algorithm); }
};

/// What a scenario must have. The rest is left to the dice.
struct Wanted {
  std::optional<std::string_view> product{};
  std::optional<Wiring> wiring{};
  std::optional<Routing> routing{};
  std::optional<Op> op{};
  std::optional<Engine> engine{};
  /// Blocks, hops, planes, queue pairs, NICs of two speeds and oversubscribed super-pods may occur.
  bool large_network = false;
};

/// Its algorithm can serve its collective, whose whole buffer has at most about `most_count`
/// elements.
Scenario random_scenario(Dice& dice, int most_ranks, Count most_count, const Wanted& wanted = {});

/// Slow parts and late ranks; and with a positive `span`, parts that go down within that time.
void add_faults(Dice& dice, Scenario& scenario, Seconds span);
/// The same with uplinks, spines and servers. The cluster must have several leaves.
void add_network_faults(Dice& dice, Scenario& scenario, Seconds span);

}  // namespace plait::sim
