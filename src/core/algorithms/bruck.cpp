// Bruck's algorithm. A rank holds a run of blocks that starts at its own. In each step it doubles
// that run, by receiving the run of the rank whose block comes next.
//
// A reduce-scatter costs ceil(log2 p)*alpha + (p-1)/p * n*(beta + gamma) for any p, as NHR does. A
// step is at most two transfers, where NHR's is up to p/2. In return, the steps that carry most are
// between distant ranks.
#include "core/algorithms/steps.hpp"

namespace plait {
namespace {

std::vector<GatherStep> bruck_steps(int ranks, int me) {
  std::vector<GatherStep> steps;
  for (int held = 1; held < ranks; held *= 2) {
    const int count = std::min(held, ranks - held);
    const auto run_from = [&](int first) {
      const int before_wrap = std::min(count, ranks - first);
      return std::vector<BlockRun>{{first, before_wrap}, {0, count - before_wrap}};
    };
    const int from = (me + held) % ranks;
    steps.push_back({(me - held + ranks) % ranks, run_from(me), from, run_from(from)});
  }
  return steps;
}

}  // namespace

const Pattern& patterns::bruck() {
  static const Stepwise pattern(bruck_steps);
  return pattern;
}

}  // namespace plait
