// Two of a server's NPUs form a group. Each holds its rank twice, and gathers in place.
#include <algorithm>
#include <iostream>
#include <plait/plait.hpp>

int main() {
  plait::Simulation allgather(plait::Topology::load("atlas-800t-a2"),
                              {.op = plait::Op::allgather, .count = 2}, {.ranks = {4, 6}},
                              plait::Placement::in_place);
  for (const plait::Rank rank : {0, 1}) std::ranges::fill(allgather.input<float>(rank), rank);

  allgather.run();

  for (const plait::Rank rank : {0, 1}) {
    std::cout << "rank " << rank << ":";
    for (const float value : allgather.output<float>(rank)) std::cout << ' ' << value;
    std::cout << '\n';
  }
}
