// Ring. In each of p-1 steps, every rank passes one block to the next.
//
// A reduce-scatter costs (p-1)*alpha + (p-1)/p * n*(beta + gamma), and Broadcast and Reduce, which
// pass the whole buffer along, (p-1) * (alpha + n*beta). Any p and any links will do.
#include "core/algorithms/pattern.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {
namespace {

class Ring final : public Pattern {
 public:
  void reduce_scatter(const Phase& phase, const Blocks& blocks) const override {
    phase.load(blocks.extent());
    circulate(phase, blocks, phase.group.me - 1, reducing);
    phase.store(blocks.at(phase.group.me));
  }

  void all_gather(const Phase& phase, const Blocks& blocks) const override {
    phase.load(blocks.at(phase.group.me));
    circulate(phase, blocks, phase.group.me, !reducing);
    phase.store(blocks.extent());
  }

  // The farthest rank's block leaves first.
  void scatter(const Phase& phase, const Blocks& blocks, int root) const override {
    const Group& ring = phase.group;
    const Peer next = ring[ring.me + 1];
    const Peer previous = ring[ring.me - 1];
    const auto exchange = [&] { return phase.step(true); };
    if (ring.me == root) {
      phase.load(blocks.extent());
    } else {
      phase.scope.exchange(exchange().receive(previous, blocks[root - 1]));
    }
    phase.scope.repeat(wrap(root - 1 - ring.me, ring.size()), [&](Index step) {
      const Index block = root - 1 - step;
      Exchange moves = exchange().send(next, blocks[block], blocks[block]);
      if (ring.me != root) moves.receive(previous, blocks[block - 1]);
      phase.scope.exchange(moves);
    });
    phase.store(blocks.at(ring.me));
  }

  void broadcast(const Phase& phase, Slice data, int root) const override {
    if (phase.group.me == root) phase.load(data);
    pass_along(phase, data, root, !reducing);
    if (phase.group.me != root) phase.store(data);
  }

  void reduce(const Phase& phase, Slice data, int root) const override {
    phase.load(data);
    pass_along(phase, data, root + 1, reducing);
    if (phase.group.me == root) phase.store(data);
  }

 private:
  // In step i a rank sends block `first` - i to its successor, and receives the block before that.
  static void circulate(const Phase& phase, const Blocks& blocks, int first, bool reduces) {
    const Group& ring = phase.group;
    phase.scope.stream(ring.size() - 1, [&](Index step) {
      const Index block = first - step;
      return phase.step(true)
          .send(ring[ring.me + 1], blocks[block], blocks[block], reduces)
          .receive(ring[ring.me - 1], blocks[block - 1], reduces);
    });
  }

  // Passes the whole buffer once along the ring, starting at position `first`.
  static void pass_along(const Phase& phase, Slice data, int first, bool reduces) {
    const Group& ring = phase.group;
    const int hops = wrap(ring.me - first, ring.size());
    const bool receives = hops > 0;
    const bool sends = hops < ring.size() - 1;
    phase.scope.take_turns((ring.size() - 1) / (receives && sends ? 2.0 : 1.0), [&] {
      if (receives) phase.scope.exchange(phase.step().receive(ring[ring.me - 1], data, reduces));
      if (sends) phase.scope.exchange(phase.step().send(ring[ring.me + 1], data, data, reduces));
    });
  }
};

}  // namespace

const Pattern& patterns::ring() {
  static const Ring pattern;
  return pattern;
}

}  // namespace plait
