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

// `place` maps a block's owner to its place among the blocks.
template <class Place>
std::vector<Step> interleaved_trees(int ranks, int me, int direction, const Place& place) {
  std::vector<Step> steps;
  for (int distance = 1 << (ceil_log2(ranks) - 1); distance > 0; distance /= 2) {
    const auto sent_by = [&](int sender) {
      std::vector<int> places((ranks - 1 + distance) / (2 * distance));
      for (int index = 0; int& block : places) {
        block = place(wrap(sender - direction * 2 * distance * index++, ranks));
      }
      std::ranges::sort(places);
      std::vector<Run> runs;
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

std::vector<Step> nb_steps(int ranks, int me) {
  return interleaved_trees(ranks, me, -1, std::identity{});
}

// Even owners first, then odd ones, and likewise within each half.
std::vector<Step> merged_nhr_steps(int ranks, int me) {
  return interleaved_trees(ranks, me, 1, [ranks](int owner) {
    int place = 0;
    for (int left = ranks; left > 1; owner /= 2) {
      const int evens = (left + 1) / 2;
      if (owner % 2 == 1) place += evens;
      left = owner % 2 == 1 ? left - evens : evens;
    }
    return place;
  });
}

class Nhr final : public Stepwise {
 public:
  Nhr() : Stepwise(nhr_steps) {}
  // Nobody sees who owned which block in between, so they can take any order.
  void all_reduce(const Phase& phase, Slice data) const override {
    Stepwise(merged_nhr_steps).all_reduce(phase, data);
  }
};

}  // namespace

std::vector<Step> nhr_steps(int ranks, int me) {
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
