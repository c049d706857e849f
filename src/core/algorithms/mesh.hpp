// The mesh pattern, for the patterns that derive from it.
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
  /// A reduce-scatter whose bits do not depend on timing. Every rank writes block i into a slot of
  /// its own on position i, which then adds up its slots in a fixed order. Blocks may overlap.
  static void reduce_in_order(const Phase& phase, const Blocks& blocks);
};

}  // namespace plait
