#pragma once

#include "core/algorithms/pattern.hpp"

namespace plait {

class Mesh : public Pattern {
 public:
  void reduce_scatter(const Phase& phase, const Blocks& blocks) const override;
  void all_gather(const Phase& phase, const Blocks& blocks) const override;
  void scatter(const Phase& phase, const Blocks& blocks, int root) const override;
  void gather(const Phase& phase, const Blocks& blocks, int root) const override;
  int channels(int ranks) const override { return ranks - 1; }

 protected:
  /// Every rank sends block i to a slot of position i, which adds up its slots in an order that is
  /// the same for all. Blocks may overlap.
  static void reduce_in_order(const Phase& phase, const Blocks& blocks);
};

}  // namespace plait
