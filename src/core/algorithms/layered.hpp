// Builds a collective from one pattern for each level of the topology, and runs it in rounds that
// fit scratch. It serves every operator but the AlltoAlls and point-to-point messages.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/algorithms/pattern.hpp"
#include "plait/collective.hpp"

namespace plait {

/// A level of the topology, and the pattern that each of its groups runs.
struct Layer {
  const Grouping* level;
  const Pattern* pattern;
};

/// The first layer sees all the data, and each later one only the share that the layer before left
/// this rank. So an AllReduce over islands and then rails is a reduce-scatter in the island, an
/// AllReduce on the rail and an all-gather in the island. One layer makes a flat algorithm.
struct Recipe {
  std::vector<Layer> layers;
  /// With several chunks, the first layer works on one while the later layers work on another.
  int chunks = 1;
  SchedulePolicy policy = plait_policy;
  /// In an AllReduce, Broadcast or Reduce, the part of the data that each position of the first
  /// layer owns. Empty for equal parts.
  std::vector<double> weights{};
};

std::optional<std::string> layered_obstacle(const Recipe& recipe, const Team& team,
                                            const Call& call);
void run_layered(const Recipe& recipe, Fabric& fabric, const Team& team, const Call& call);

/// One rank's part in a recipe. It uses only `area` of scratch, so that another algorithm can work
/// beside it.
class Layered {
 public:
  class Round;

  Layered(Recipe recipe, const Team& team, Call call, Rank me, Slice area);

  bool fits() const { return window_ > 0; }
  int rounds() const;
  void run(LaneScope& scope) const;

 private:
  void order_shares();
  Bytes grain_for(Bytes length) const;
  int root_in(std::size_t layer) const;
  bool serves_root(std::size_t layer) const;

  Recipe recipe_;
  const Team& team_;
  Call call_;
  Rank me_;
  /// How many parts of the data have an owner of their own: one for each rank, or just one.
  int shares_;
  /// How much of each share a round takes.
  Bytes window_ = 0;
  Blocks buffers_;
  /// The shares in the order in which scratch holds them, and this rank's place among them.
  Blocks ordered_;
  int own_place_ = 0;
};

/// The work on one window of every share, which is as much as fits scratch at once. Its Layered
/// must outlive it.
class Layered::Round {
 public:
  Round(const Layered& whole, int index);

  void run(LaneScope& scope) const { work_from(0, scope); }

  /// The same in three stages, to overlap with other work. There must be several layers. Only
  /// `middle` uses the later ones, and only the other two use the first.
  void first(LaneScope& scope) const { descend(0, scope); }
  void middle(LaneScope& scope) const { work_from(1, scope); }
  void last(LaneScope& scope) const { ascend(0, scope); }

 private:
  Phase phase(std::size_t layer, LaneScope& scope, bool reads_input, bool writes_output) const;
  void work_from(std::size_t layer, LaneScope& scope) const;
  /// The way in to the later layers: a reduce-scatter or scatter, if the operator has one.
  void descend(std::size_t layer, LaneScope& scope) const;
  /// The last layer runs the whole operator on the data that reaches it.
  void innermost(std::size_t layer, LaneScope& scope) const;
  /// The way back out: an all-gather or gather, if the operator has one.
  void ascend(std::size_t layer, LaneScope& scope) const;

  const Layered& whole_;
  const Recipe& recipe_;
  Op op_;
  Workspace space_;
  UserView in_;
  UserView out_;
  /// For each layer that this rank is in: the data, and how its group shares it out.
  std::vector<Slice> data_;
  std::vector<Blocks> blocks_;
};

}  // namespace plait
