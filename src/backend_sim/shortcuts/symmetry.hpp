// Sorts a job's ranks into classes that are alike, so that one rank can stand for each class.
#pragma once

#include <optional>
#include <vector>

#include "backend_sim/network/bundle.hpp"
#include "backend_sim/shortcuts/channels.hpp"
#include "core/topology/network/surviving_routes.hpp"

namespace plait::sim {

struct RankClasses {
  /// For each rank of the team, the lowest rank of its class.
  std::vector<Rank> representatives;
  int count = 0;
  /// Some rank is alone in its class.
  bool has_single = false;
  /// Each rank would do what its representative does at the very same times, even if they were not
  /// held in lockstep.
  bool is_exact = false;
};

RankClasses each_rank_alone(int ranks);

/// What the ranks of a class must have in common.
enum class Likeness : std::uint8_t { skeleton, tasks };

/// The fewest classes that can run in lockstep. Their ranks have that likeness and the same faults
/// of their own, and each port has the same kind of link and the same time of outage. Nothing if a
/// channel has only one end.
std::optional<RankClasses> coarsest_classes(const Channels& channels, Likeness likeness);

/// Colour refinement: ranks and wires start with a colour for what they are, and each round mixes
/// in the colours of what they touch. After k rounds, ranks of one colour cannot be told apart by
/// anything within k steps of them. So a fault splits off only the ranks near it, and more of them
/// in each round.
class Refinement {
 public:
  /// The channels must outlive this.
  explicit Refinement(const Channels& channels);

  /// Runs one round. False if a channel has only one end.
  bool refine();
  /// After the first round, they can run in lockstep.
  const RankClasses& classes() const { return classes_; }
  /// The latest round split no colour, and so no later one will. Then:
  ///  - ranks of a class have the same tasks;
  ///  - at each port they reach ranks of one class, at the same port, over wires of one class;
  ///  - wires of a class carry the same classes of channel.
  bool is_stable() const { return is_stable_; }
  /// Only once it is stable.
  ResourceClasses resource_classes() const;

 private:
  void count_colours();

  const Channels& channels_;
  SurvivingRoutes routes_;
  std::vector<std::uint64_t> rank_colours_;
  std::vector<std::uint64_t> wire_colours_;
  RankClasses classes_;
  std::size_t colours_ = 0;
  bool is_stable_ = false;
};

/// The resources that are always equally full while these classes run in lockstep, and routes do
/// not change.
ResourceClasses resource_classes_under(const Channels& channels, const RankClasses& classes);

}  // namespace plait::sim
