// The root holds eight values, and each rank receives one.
#include <iostream>
#include <numeric>
#include <plait/plait.hpp>

int main() {
  constexpr plait::Rank root = 0;
  plait::Simulation scatter(plait::Topology::load("atlas-800t-a2"),
                            {.op = plait::Op::scatter, .count = 1, .root = root});
  const auto values = scatter.input<float>(root);
  std::iota(values.begin(), values.end(), 100.0F);

  scatter.run();

  for (plait::Rank rank = 0; rank < scatter.ranks(); ++rank) {
    std::cout << "rank " << rank << ": " << scatter.output<float>(rank)[0] << '\n';
  }
}
