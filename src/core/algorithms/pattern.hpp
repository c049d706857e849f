// A way for one group to move data, such as a ring. Operators, levels and rounds are built on top.
#pragma once

#include "core/algorithms/manner.hpp"
#include "core/algorithms/shape.hpp"
#include "core/fabric/view.hpp"
#include "plait/collective.hpp"

namespace plait {

/// The scratch that one round works in, which is laid out alike on every rank.
struct Workspace {
  Slice work;
  /// For data that cannot land on its target. It is at least as long as `work`.
  Slice spare;
  Bytes element = 1;
  Bytes alignment = 1;

  /// The longest `work` that fits an area, if `spare` must hold `copies` of it.
  static Bytes capacity(Bytes area, double copies, const Team& team, const Call& call);
  /// Divides an area, of which `work` takes `length` bytes.
  static Workspace within(Slice area, Bytes length, const Team& team, const Call& call);

  /// Equal blocks for the first `owners` of `count` ranks, in multiples of `grain` if that is above
  /// 1, and otherwise aligned where they are long enough.
  Blocks split(Slice whole, int owners, int count, Bytes grain = 1) const;
  /// The same with an owner for each weight.
  Blocks split(Slice whole, std::vector<double> weights, int count) const;
};

/// What one group does in one round.
struct Phase {
  LaneScope& scope;
  Group group;
  Workspace space;
  /// Where the data comes from and where the result goes, if not scratch.
  View in{};
  View out{};
  /// Reductions into one range may run in any order.
  bool any_order = false;
  Manner manner = Manner::plait;
  /// An earlier stage has loaded this rank's block, which a mesh need not do again.
  bool own_block_loaded = false;

  Exchange step(bool meet_when_empty = false) const {
    return Exchange({space.spare.offset - space.work.offset, meet_when_empty});
  }
  void load(Slice slice) const { in.load(scope, slice); }
  void store(Slice slice) const { out.store(scope, slice); }
  /// Hands over a result that was computed somewhere else than in its `place`.
  void deliver(Slice place, Slice result) const;
  /// The parts of a phase that is done in two.
  Phase first_half() const { return {scope, group, space, in, {}, any_order, manner}; }
  Phase second_half() const { return {scope, group, space, {}, out, any_order, manner}; }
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

  /// And these three are made of the four above.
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
