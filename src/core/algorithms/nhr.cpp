// HCCL's NHR (nonuniform hierarchical ring) and NB (nonuniform Bruck). Each block spreads down a
// binomial tree of its own, so that the steps that carry most are between neighbours. The two
// differ in the direction of travel, and NHR's AllReduce reorders blocks so that transfers merge.
//
// A reduce-scatter costs ceil(log2 p)*alpha + (p-1)/p * n*(beta + gamma), for any p.
#include <algorithm>
#include <numeric>

#include "core/algorithms/steps.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {
namespace {

// The steps of an all-gather over distances that halve, down to 1. `place` maps a block's owner to
// the block's position in scratch.
template <class Place>
std::vector<GatherStep> interleaved_trees(int ranks, int me, int direction, const Place& place) {
  std::vector<GatherStep> steps;
  for (int distance = 1 << (ceil_log2(ranks) - 1); distance > 0; distance /= 2) {
    const auto sent_by = [&](int sender) {
      std::vector<int> places((ranks - 1 + distance) / (2 * distance));
      for (int index = 0; int& block : places) {
        block = place(wrap(sender - direction * 2 * distance * index++, ranks));
      }
      std::ranges::sort(places);
      std::vector<BlockRun> runs;
      for (const int block : places) {
        if (runs.empty() || runs.back().first + runs.back().count != block) runs.push_back({block});
        ++runs.back().count;
      }
      return runs;
    };
    const int from = wrap(me - direction * distance, ranks);
    steps.push_back({wrap(me + direction * distance, ranks), sent_by(me), from, sent_by(from)});
  }
  return steps;
}

std::vector<GatherStep> nb_steps(int ranks, int me) {
  return interleaved_trees(ranks, me, -1, std::identity{});
}

// Lays out the blocks of even owners first and then those of odd ones, and likewise within each
// half. The blocks of a step then lie side by side, and travel as fewer transfers.
std::vector<GatherStep> merged_nhr_steps(int ranks, int me) {
  std::vector<int> places(ranks);
  // Before each round, places[i] is the first place of the owners that leave i when divided by
  // `stride`. The round cuts each such set into its two halves.
  for (int stride = 1; stride < ranks; stride *= 2) {
    for (int first = 0; first < std::min(stride, ranks - stride); ++first) {
      places[first + stride] = places[first] + (ranks - first + 2 * stride - 1) / (2 * stride);
    }
  }
  return interleaved_trees(ranks, me, 1, [&places](int owner) { return places[owner]; });
}

class Nhr final : public Stepwise {
 public:
  Nhr() : Stepwise(nhr_steps) {}
  // The caller never sees which rank owned which block between the two halves, so any order will
  // do.
  void all_reduce(const Phase& phase, Slice data) const override {
    Stepwise(merged_nhr_steps).all_reduce(phase, data);
  }
};

}  // namespace

std::vector<GatherStep> nhr_steps(int ranks, int me) {
  return interleaved_trees(ranks, me, 1, std::identity{});
}

const Pattern& patterns::nhr() {
  static const Nhr pattern;
  return pattern;
}

const Pattern& patterns::nb() {
  static const Stepwise pattern(nb_steps);
  return pattern;
}

}  // namespace plait
