// plait_synthesise TOPOLOGY OP: synthesises a schedule for 1 GiB without simulating it, and prints
// its number of transfers. synthesis.py times it.
#include <fmt/core.h>

#include <cstdio>
#include <span>

#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "core/fabric/call.hpp"
#include "core/text/words.hpp"
#include "core/topology/load.hpp"
#include "plait/error.hpp"
#include "service/sizes.hpp"
#include "synthesis/synthesis.hpp"

int main(int argc, char** argv) {
  using namespace plait;
  try {
    const std::span arguments(argv, argc);
    if (argc != 3) throw InputError("usage: plait_synthesise TOPOLOGY OP");
    const Team team(load_cluster(arguments[1]));
    const Op op = text::choose_value("operator", arguments[2], all_ops);
    const Call call = Calls(with_size({.op = op}, GiB, team.size()), team.size())(0);
    const synthesis::Synthesiser synthesiser(team);
    if (const auto obstacle = synthesiser.obstacle(call)) throw InputError(*obstacle);
    fmt::print("{}\n", synthesiser.synthesise(call).table.transfers.size());
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "plait_synthesise: %s\n", error.what());
    return 2;
  }
}
