// The common part of patterns with logarithmically many steps. Such a pattern lists the steps of
// its all-gather, and its reduce-scatter is the same steps backwards.
#pragma once

#include <span>
#include <vector>

#include "core/algorithms/pattern.hpp"

namespace plait {

/// `count` neighbouring blocks, from block `first` on.
struct BlockRun {
  int first = 0;
  int count = 0;
};

/// One rank's part in one step of an all-gather. `to` and `from` are positions in the group.
struct GatherStep {
  int to = 0;
  std::vector<BlockRun> sent;
  int from = 0;
  std::vector<BlockRun> received;
};

/// Gives the steps of position `me` in a group of `ranks`.
using StepRule = std::vector<GatherStep> (*)(int ranks, int me);

std::vector<GatherStep> nhr_steps(int ranks, int me);

/// Adds the moves of step i to exchange i, so that several groups can advance together.
void add_moves(std::vector<Exchange>& exchanges, const Phase& phase, const Ranks& ranks,
               std::span<const GatherStep> steps, const Blocks& blocks, bool reduces);
/// Runs the exchanges in turn, with their handshakes as the phase's policy has them.
void run_steps(const Phase& phase, std::span<const Exchange> steps, bool reduces);

class Stepwise : public Pattern {
 public:
  explicit Stepwise(StepRule rule) : rule_(rule) {}
  void reduce_scatter(const Phase& phase, const Blocks& blocks) const override;
  void all_gather(const Phase& phase, const Blocks& blocks) const override;

 private:
  void run(const Phase& phase, const Blocks& blocks, bool reduces) const;

  StepRule rule_;
};

}  // namespace plait
