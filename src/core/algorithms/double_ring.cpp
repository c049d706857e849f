// Double ring. Half of every block travels each way round, so on A3 a die keeps its SIO link and
// its HCCS port busy at once. Staging copies run beside the transfers, one step ahead or behind.
//
// A reduce-scatter costs (p-1)*alpha + (p-1)/(2p) * n*(beta + gamma) where the two neighbours have
// links of their own.
#include <array>

#include "core/algorithms/pattern.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {
namespace {

constexpr std::array directions{1, -1};

// The moves of both rings. Each method acts on the two halves, one for each direction.
class TwoRings {
 public:
  TwoRings(const Phase& phase, const Blocks& blocks) : phase_(phase), blocks_(blocks) {}

  // The half that travels in `direction`, of the block whose owner is `behind` steps upstream.
  Slice half(int direction, int behind) const {
    const Slice block = blocks_.at(wrap(phase_.group.me - direction * behind, blocks_.size()));
    return phase_.space.split(block, 2, 2).at(direction > 0 ? 0 : 1);
  }
  Peer downstream(int direction) const { return phase_.group[phase_.group.me + direction]; }

  void load(LaneScope& scope, int behind) const {
    for (const int direction : directions) phase_.in.load(scope, half(direction, behind));
  }
  void store(LaneScope& scope, int behind) const {
    for (const int direction : directions) phase_.out.store(scope, half(direction, behind));
  }

  // Passes on the blocks from `behind` steps upstream, out of `source` if it is user memory.
  Exchange pass(int behind, bool reduces, const UserView& source = {}) const {
    Exchange step = phase_.step();
    for (const int direction : directions) {
      source.send(step, downstream(direction), half(direction, behind), reduces);
      step.receive(downstream(-direction), half(direction, behind + 1), reduces);
    }
    return step;
  }

  Exchange fetch_into_output(int behind) const {
    Exchange step = phase_.step();
    for (const int direction : directions) {
      step.offer(downstream(direction), half(direction, behind));
      phase_.out.fetch(step, downstream(-direction), half(direction, behind + 1));
    }
    return step;
  }

 private:
  const Phase& phase_;
  const Blocks& blocks_;
};

class DoubleRing final : public Pattern {
 public:
  void reduce_scatter(const Phase& phase, const Blocks& blocks) const override {
    const TwoRings rings(phase, blocks);
    const int ranks = phase.group.size();
    const bool direct = phase.group.reaches_user_memory();
    if (!direct) rings.load(phase.scope, 1);
    rings.load(phase.scope, 2);
    for (int behind = 1; behind < ranks; ++behind) {
      const Exchange step =
          rings.pass(behind, reducing, direct && behind == 1 ? phase.in : UserView{});
      phase.scope.concurrently({[&](LaneScope& scope) {
                                  if (behind + 2 <= ranks) rings.load(scope, behind + 2);
                                },
                                [&](LaneScope& scope) { scope.exchange_in_parallel(step); }});
    }
    phase.store(blocks.at(phase.group.me));
  }

  void all_gather(const Phase& phase, const Blocks& blocks) const override {
    const TwoRings rings(phase, blocks);
    const int steps = phase.group.size() - 1;
    const bool direct = phase.out && phase.group.reaches_user_memory();
    phase.load(blocks.at(phase.group.me));
    for (int behind = 0; behind < steps; ++behind) {
      const Exchange step = direct && behind == steps - 1 ? rings.fetch_into_output(behind)
                                                          : rings.pass(behind, !reducing);
      phase.scope.concurrently({[&](LaneScope& scope) { rings.store(scope, behind); },
                                [&](LaneScope& scope) { scope.exchange_in_parallel(step); }});
    }
    if (!direct) rings.store(phase.scope, steps);
  }

  void all_reduce(const Phase& phase, Slice data) const override {
    const Blocks blocks = phase.space.split(data, phase.group.size(), phase.group.size());
    const Slice mine = blocks.at(phase.group.me);
    reduce_scatter(phase.first_half(), blocks);
    if (phase.policy.copy_between_halves) {
      phase.scope.copy(phase.space.spare.window(0, mine.length), mine);
    }
    all_gather(phase.second_half(), blocks);
  }

  // The farthest block leaves the root first, so that all arrive in the last step.
  void scatter(const Phase& phase, const Blocks& blocks, int root) const override {
    const TwoRings rings(phase, blocks);
    const Group& group = phase.group;
    const int steps = group.size() - 1;
    const Slice mine = blocks.at(group.me);
    const UserView source = group.me == root && group.reaches_user_memory() ? phase.in : UserView{};
    if (group.me == root) phase.load(source ? mine : blocks.extent());
    for (int index = 0; index < steps; ++index) {
      Exchange step = phase.step();
      for (const int direction : directions) {
        const int from_root = wrap(direction * (group.me - root), group.size());
        if (from_root <= index) {
          source.send(step, rings.downstream(direction), rings.half(direction, index - steps),
                      !reducing);
        }
        if (from_root > 0 && from_root <= index + 1) {
          step.receive(rings.downstream(-direction), rings.half(direction, index + 1 - steps));
        }
      }
      phase.scope.exchange_in_parallel(step);
    }
    phase.store(mine);
  }
};

}  // namespace

const Pattern& patterns::double_ring() {
  static const DoubleRing pattern;
  return pattern;
}

}  // namespace plait
