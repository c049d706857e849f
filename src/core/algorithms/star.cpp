// Star and one-shot mesh, which send the whole buffer so as to finish in one step.
//
// In a star the root deals with every other rank at once: alpha + n*beta. In a one-shot AllReduce
// every rank is such a root, and all add up the same slots in the same order.
#include "core/algorithms/mesh.hpp"

namespace plait {
namespace {

class Star : public Mesh {
 public:
  void all_reduce(const Phase& phase, Slice data) const override {
    reduce(phase.first_half(), data, 0);
    broadcast(phase.second_half(), data, 0);
  }

  void broadcast(const Phase& phase, Slice data, int root) const override {
    scatter(phase, Blocks::strided(data, phase.group.size(), 0), root);
  }

  void reduce(const Phase& phase, Slice data, int root) const override {
    std::vector<Slice> blocks(phase.group.size(), data.window(0, 0));
    blocks[root] = data;
    reduce_scatter(phase, Blocks(std::move(blocks)));
  }

  int spare_copies(int ranks) const override { return ranks; }
};

class OneShot final : public Star {
 public:
  void all_reduce(const Phase& phase, Slice data) const override {
    reduce_in_order(phase, Blocks::strided(data, phase.group.size(), 0));
  }
};

}  // namespace

const Pattern& patterns::star() {
  static const Star pattern;
  return pattern;
}

const Pattern& patterns::one_shot() {
  static const OneShot pattern;
  return pattern;
}

}  // namespace plait
