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

// The ranks as a power of two of seats, of which the first `pairs` hold two ranks.
struct Seats {
  explicit Seats(int ranks)
      : count(static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks)))),
        pairs(ranks - count) {}
  int first_rank(int seat) const { return seat + std::min(seat, pairs); }
  int seat_of(int rank) const { return rank < 2 * pairs ? rank / 2 : rank - pairs; }
  bool is_paired(int rank) const { return rank < 2 * pairs; }
  bool sits_out(int rank) const { return is_paired(rank) && rank % 2 == 1; }

  int count;
  int pairs;
};

std::vector<Step> rhd_steps(int ranks, int me) {
  const Seats seats(ranks);
  const int odd = me | 1;
  const std::vector<Run> own{{odd, 1}};
  const std::vector<Run> others{{0, odd}, {odd + 1, ranks - odd - 1}};
  if (seats.sits_out(me)) {
    return {{.to = me - 1, .sent = own}, {.from = me - 1, .received = others}};
  }

  std::vector<Step> steps;
  if (seats.is_paired(me)) steps.push_back({.from = odd, .received = own});
  for (int width = 1; width < seats.count; width *= 2) {
    const auto gathered_by = [&](int seat) {
      const int first = seats.first_rank(seat / width * width);
      return Run{first, seats.first_rank(seat / width * width + width) - first};
    };
    const int seat = seats.seat_of(me);
    const int partner = seats.first_rank(seat ^ width);
    steps.push_back({partner, {gathered_by(seat)}, partner, {gathered_by(seat ^ width)}});
  }
  if (seats.is_paired(me)) steps.push_back({.to = odd, .sent = others});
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
  // Each step lands in a slot of its own, which then takes the sum. No source is ever overwritten,
  // so only the data's own trip is on the critical path.
  void all_reduce(const Phase& phase, Slice data) const override {
    const Group& group = phase.group;
    const Seats seats(group.size());
    const auto slot = [&](int index) {
      return scratch_at(phase.space.spare.offset + index * data.length, data.length);
    };
    const int doublings = ceil_log2(seats.count);
    const Peer twin = group[group.me ^ 1];
    phase.load(data);

    Slice sum = data;
    if (seats.sits_out(group.me)) {
      phase.scope.exchange(phase.step().send(twin, slot(0), data));
      phase.scope.exchange(phase.step().receive(twin, data));
      return phase.store(data);
    }
    if (seats.is_paired(group.me)) {
      phase.scope.exchange(phase.step().receive(twin, slot(0)));
      phase.scope.reduce(data, slot(0));
    }
    std::vector<Exchange> steps(doublings, phase.step());
    for (int step = 0; step < doublings; ++step) {
      const Peer partner = group[seats.first_rank(seats.seat_of(group.me) ^ (1 << step))];
      steps[step].send(partner, slot(step), sum).receive(partner, slot(step));
      sum = slot(step);
    }
    phase.scope.exchange_in_steps(steps, true, [&](int step) {
      phase.scope.reduce(slot(step), step == 0 ? data : slot(step - 1));
    });
    if (seats.is_paired(group.me)) phase.scope.exchange(phase.step().send(twin, data, sum));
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
