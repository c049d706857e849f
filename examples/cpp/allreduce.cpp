// Eight ranks each hold 0 to 7, and all end with the sum.
#include <iostream>
#include <numeric>
#include <plait/plait.hpp>

int main() {
  const auto server = plait::Topology::load("atlas-800t-a2");
  plait::Simulation allreduce(server, {.op = plait::Op::allreduce, .count = 8});
  for (plait::Rank rank = 0; rank < allreduce.ranks(); ++rank) {
    const auto input = allreduce.input<float>(rank);
    std::iota(input.begin(), input.end(), 0.0F);
  }

  const plait::Prediction result = allreduce.run();

  for (plait::Rank rank = 0; rank < allreduce.ranks(); ++rank) {
    std::cout << "rank " << rank << ":";
    for (const float sum : allreduce.output<float>(rank)) std::cout << ' ' << sum;
    std::cout << '\n';
  }
  std::cout << result.algorithm << " took " << result.time * 1e6 << " us\n";
}
