// Patterns of logarithmically many steps. Each states its all-gather, and a reduce-scatter is the
// same steps backwards.
#pragma once

#include <span>
#include <vector>

#include "core/algorithms/pattern.hpp"

namespace plait {

/// Neighbouring blocks.
struct Run {
  int first = 0;
  int count = 0;
};

/// One rank's part in one step of an all-gather.
struct Step {
  int to = 0;
  std::vector<Run> sent;
  int from = 0;
  std::vector<Run> received;
};

using StepRule = std::vector<Step> (*)(int ranks, int me);

std::vector<Step> nhr_steps(int ranks, int me);

/// Adds the moves of step i to exchange i, so that several groups can advance together.
void add_moves(std::vector<Exchange>& exchanges, const Phase& phase, const Ranks& ranks,
               std::span<const Step> steps, const Blocks& blocks, bool reduces);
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
