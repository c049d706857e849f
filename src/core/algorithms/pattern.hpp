// A pattern says who sends what to whom within one group of ranks, as a ring does. layered.hpp
// builds operators, levels and rounds on top of patterns.
#pragma once

#include "core/algorithms/schedule_policy.hpp"
#include "core/algorithms/shape.hpp"
#include "core/fabric/view.hpp"
#include "plait/collective.hpp"

namespace plait {

/// The scratch that one round works in, which is laid out alike on every rank.
struct Workspace {
  Slice work;
  /// Where data arrives that must be reduced locally, because its link cannot reduce in flight or
  /// the order matters. It is at least as long as `work`, which holds the round's data.
  Slice spare;
  Bytes element = 1;
  Bytes alignment = 1;

  /// The longest `work` that fits an area, if `spare` must hold `copies` of it.
  static Bytes capacity(Bytes area, double copies, const Team& team, const Call& call);
  /// Divides an area, of which `work` takes `length` bytes.
  static Workspace within(Slice area, Bytes length, const Team& team, const Call& call);

  /// Cuts `whole` into `count` blocks, of which the first `owners` are equal and the rest empty.
  /// Lengths are multiples of `grain` if that is above 1, and otherwise aligned if they are long.
  Blocks split(Slice whole, int owners, int count, Bytes grain = 1) const;
  /// The same, with lengths in proportion to the weights.
  Blocks split(Slice whole, std::vector<double> weights, int count) const;
};

/// What one group does in one round.
struct Phase {
  LaneScope& scope;
  Group group;
  Workspace space;
  /// Where the data comes from and where the result goes. An empty view means scratch.
  UserView in{};
  UserView out{};
  /// Reductions into one range may run in any order.
  bool any_order = false;
  SchedulePolicy policy = plait_policy;
  /// An earlier stage has loaded this rank's block, which a mesh need not do again.
  bool own_block_loaded = false;

  /// An empty exchange, in which reductions that a link cannot perform go through `space.spare`.
  Exchange step(bool meet_when_empty = false) const {
    return Exchange({space.spare.offset - space.work.offset, meet_when_empty});
  }
  /// These copy a slice of scratch from the input and to the output, where the phase has those.
  void load(Slice slice) const { in.load(scope, slice); }
  void store(Slice slice) const { out.store(scope, slice); }
  /// Copies a result from where it was computed to the output, or without one to its `place`.
  void deliver(Slice place, Slice result) const;
  /// For a phase that runs as two: the first half reads the input, and the second writes the
  /// output.
  Phase first_half() const { return {scope, group, space, in, {}, any_order, policy}; }
  Phase second_half() const { return {scope, group, space, {}, out, any_order, policy}; }
};

/// `blocks` are contiguous in scratch, and block i belongs to position i of the group. A root is a
/// position too. The group has at least two ranks.
class Pattern {
 public:
  virtual ~Pattern() = default;

  virtual void reduce_scatter(const Phase& phase, const Blocks& blocks) const = 0;
  virtual void all_gather(const Phase& phase, const Blocks& blocks) const = 0;

  /// Unless overridden, these two use a binomial tree.
  virtual void scatter(const Phase& phase, const Blocks& blocks, int root) const;
  virtual void gather(const Phase& phase, const Blocks& blocks, int root) const;

  /// Unless overridden, these three are made of the four above.
  virtual void all_reduce(const Phase& phase, Slice data) const;
  virtual void broadcast(const Phase& phase, Slice data, int root) const;
  virtual void reduce(const Phase& phase, Slice data, int root) const;

  /// How many copies of the data the spare scratch must hold.
  virtual int spare_copies(int /*ranks*/) const { return 1; }
  /// How many peers a rank needs a channel to.
  virtual int channels(int ranks) const;
};

namespace patterns {

const Pattern& ring();
const Pattern& double_ring();
const Pattern& mesh();
const Pattern& one_shot();
const Pattern& star();
const Pattern& rhd();
const Pattern& doubling();
const Pattern& nhr();
const Pattern& nb();
const Pattern& bruck();
const Pattern& radix();
const Pattern& tree();

}  // namespace patterns
}  // namespace plait
