// Recursive multiplying: halving and doubling with factors of up to 8 in place of 2. Positions are
// written as mixed-radix numbers, and each step is a mesh among the ranks that differ in one digit.
// That suits a NIC, on which one more peer costs far less than one more step.
//
// A reduce-scatter costs (number of factors of p) * alpha + (p-1)/p * n*(beta + gamma).
#include "core/algorithms/pattern.hpp"

namespace plait {
namespace {

constexpr int widest_digit = 8;

// The largest factor up to widest_digit, or else the smallest that there is.
int leading_digit(int ranks) {
  for (int factor = widest_digit; factor > 1; --factor) {
    if (ranks % factor == 0) return factor;
  }
  for (int factor = widest_digit + 1; factor * factor <= ranks; ++factor) {
    if (ranks % factor == 0) return factor;
  }
  return ranks;
}

// A group cut into equal runs of neighbouring positions by the leading digit. `across` holds the
// rank at this rank's place in each run, and `within` holds this rank's own run.
struct Digit {
  Digit(const Phase& phase, const Blocks& blocks) : across(phase), within(phase) {
    const Group& group = phase.group;
    const int count = leading_digit(group.size());
    const int run = group.size() / count;
    const int first = group.me / run * run;
    across.group = {group.ranks.every(group.me - first, run, count), group.me / run, group.link};
    within.group = {group.ranks.every(first, 1, run), group.me - first, group.link};
    runs = merged_into(blocks, count);
    own_run = blocks.every(first, 1, run);
  }
  bool is_last() const { return within.group.size() == 1; }

  Phase across;
  Phase within;
  Blocks runs;
  Blocks own_run;
};

class Radix final : public Pattern {
 public:
  void reduce_scatter(const Phase& phase, const Blocks& blocks) const override {
    const Digit digit(phase, blocks);
    if (digit.is_last()) return patterns::mesh().reduce_scatter(phase, blocks);
    patterns::mesh().reduce_scatter(digit.across.first_half(), digit.runs);
    reduce_scatter(digit.within.second_half(), digit.own_run);
  }

  void all_gather(const Phase& phase, const Blocks& blocks) const override {
    const Digit digit(phase, blocks);
    if (digit.is_last()) return patterns::mesh().all_gather(phase, blocks);
    all_gather(digit.within.first_half(), digit.own_run);
    patterns::mesh().all_gather(digit.across.second_half(), digit.runs);
  }

  int channels(int ranks) const override {
    int peers = Pattern::channels(ranks);
    for (; ranks > 1; ranks /= leading_digit(ranks)) peers += leading_digit(ranks) - 1;
    return peers;
  }
};

}  // namespace

const Pattern& patterns::radix() {
  static const Radix pattern;
  return pattern;
}

}  // namespace plait
