// Recursive halving and doubling. Partners at distance 1, 2, 4... swap all that they have gathered.
// If p is no power of two, the first ranks pair up, and one of each pair stands in for both.
//
// A reduce-scatter costs log2(p)*alpha + (p-1)/p * n*(beta + gamma) when p is a power of two.
// `doubling` swaps whole buffers instead, so an AllReduce costs log2(p) * (alpha + n*beta).
#include <bit>

#include "core/algorithms/steps.hpp"
#include "core/algorithms/tree.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {
namespace {

// The algorithm runs on a power of two of virtual ranks. Each of the first `pairs` stands for two
// neighbouring ranks, of which the odd one sits out, and each of the others for one.
struct VirtualRanks {
  explicit VirtualRanks(int ranks)
      : count(static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks)))),
        pairs(ranks - count) {}
  int first_rank(int index) const { return index + std::min(index, pairs); }
  int index_of(int rank) const { return rank < 2 * pairs ? rank / 2 : rank - pairs; }
  bool is_paired(int rank) const { return rank < 2 * pairs; }
  bool sits_out(int rank) const { return is_paired(rank) && rank % 2 == 1; }

  int count;
  int pairs;
};

std::vector<GatherStep> rhd_steps(int ranks, int me) {
  const VirtualRanks virtuals(ranks);
  const int odd = me | 1;
  const std::vector<BlockRun> own{{odd, 1}};
  const std::vector<BlockRun> others{{0, odd}, {odd + 1, ranks - odd - 1}};
  if (virtuals.sits_out(me)) {
    return {{.to = me - 1, .sent = own}, {.from = me - 1, .received = others}};
  }

  std::vector<GatherStep> steps;
  if (virtuals.is_paired(me)) steps.push_back({.from = odd, .received = own});
  for (int width = 1; width < virtuals.count; width *= 2) {
    const auto gathered_by = [&](int index) {
      const int first = virtuals.first_rank(index / width * width);
      return BlockRun{first, virtuals.first_rank(index / width * width + width) - first};
    };
    const int index = virtuals.index_of(me);
    const int partner = virtuals.first_rank(index ^ width);
    steps.push_back({partner, {gathered_by(index)}, partner, {gathered_by(index ^ width)}});
  }
  if (virtuals.is_paired(me)) steps.push_back({.to = odd, .sent = others});
  return steps;
}

class HalvingDoubling : public Stepwise {
 public:
  HalvingDoubling() : Stepwise(rhd_steps) {}
  void broadcast(const Phase& phase, Slice data, int root) const override {
    tree_broadcast(phase, data, root);
  }
};

class Doubling final : public HalvingDoubling {
 public:
  // Each step receives into a slot of its own, and adds the running sum into that slot. Nothing
  // that was sent is overwritten, so no step waits for an acknowledgement.
  void all_reduce(const Phase& phase, Slice data) const override {
    const Group& group = phase.group;
    const VirtualRanks virtuals(group.size());
    const auto slot = [&](int index) {
      return scratch_at(phase.space.spare.offset + index * data.length, data.length);
    };
    const int doublings = ceil_log2(virtuals.count);
    const Peer twin = group[group.me ^ 1];
    phase.load(data);

    Slice sum = data;
    if (virtuals.sits_out(group.me)) {
      phase.scope.exchange(phase.step().send(twin, slot(0), data));
      phase.scope.exchange(phase.step().receive(twin, data));
      return phase.store(data);
    }
    if (virtuals.is_paired(group.me)) {
      phase.scope.exchange(phase.step().receive(twin, slot(0)));
      phase.scope.reduce(data, slot(0));
    }
    std::vector<Exchange> steps(doublings, phase.step());
    for (int step = 0; step < doublings; ++step) {
      const Peer partner = group[virtuals.first_rank(virtuals.index_of(group.me) ^ (1 << step))];
      steps[step].send(partner, slot(step), sum).receive(partner, slot(step));
      sum = slot(step);
    }
    phase.scope.exchange_in_steps(steps, true, [&](int step) {
      phase.scope.reduce(slot(step), step == 0 ? data : slot(step - 1));
    });
    if (virtuals.is_paired(group.me)) phase.scope.exchange(phase.step().send(twin, data, sum));
    phase.deliver(data, sum);
  }
  void reduce(const Phase& phase, Slice data, int root) const override {
    tree_reduce(phase, data, root);
  }
  int spare_copies(int ranks) const override { return ceil_log2(ranks); }
};

}  // namespace

const Pattern& patterns::rhd() {
  static const HalvingDoubling pattern;
  return pattern;
}

const Pattern& patterns::doubling() {
  static const Doubling pattern;
  return pattern;
}

}  // namespace plait
