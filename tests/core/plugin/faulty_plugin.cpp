// Algorithms with bugs, in a plugin that is itself wrong in the way that $FAULT names.
#include <cstdlib>
#include <stdexcept>

#include "plait/algorithm.hpp"

namespace {

using namespace plait;

bool has_fault(std::string_view fault) {
  const char* chosen = std::getenv("FAULT");
  return chosen != nullptr && fault == chosen;
}

// An allreduce in which every rank reads all inputs, and adds them up starting from rank `first`.
void add_from(Fabric& fabric, const Call& call, Rank first) {
  const Slice input = call.input.at(0);
  const Slice shown{Region::scratch, 0, input.length};
  const auto meet = [&](Signal signal) {
    for (Rank peer = 0; peer < fabric.size(); ++peer) {
      if (peer != fabric.rank()) fabric.signal(Lane::main, peer, signal);
    }
    for (Rank peer = 0; peer < fabric.size(); ++peer) {
      if (peer != fabric.rank()) fabric.wait(Lane::main, peer, signal);
    }
  };
  const Slice fetched{Region::scratch, input.length, input.length};
  fabric.copy(Lane::main, shown, input);
  meet(Signal{0});
  for (int step = 0; step < fabric.size(); ++step) {
    const Rank peer = (first + step) % fabric.size();
    if (peer != fabric.rank()) fabric.read(Lane::main, peer, fetched, shown);
    const Slice term = peer == fabric.rank() ? shown : fetched;
    if (step == 0) fabric.copy(Lane::main, call.output.at(0), term);
    if (step > 0) fabric.reduce(Lane::main, call.output.at(0), term);
  }
  meet(Signal{1});
}

std::vector<CustomAlgorithm> faulty_algorithms() {
  const auto nothing = [](Fabric&, const Hardware&, const Call&) {};
  if (const char* name = std::getenv("NAME_OF_ALGORITHM"))
    return {{name, "", {Op::barrier}, nothing}};
  if (has_fault("incomplete")) return {{.name = "hollow"}};
  return {
      {"idle", "", {Op::allgather}, nothing},
      {"thrower", "", {Op::scatter}, [](auto&...) { throw std::logic_error("oops"); }},
      {"picky", "", {Op::allgather}, nothing, [](auto&...) { return "it needs a full moon"; }},
      {"selfish",
       "",
       {Op::allreduce},
       [](Fabric& fabric, auto&, const Call& call) { add_from(fabric, call, fabric.rank()); }},
      {"fickle",
       "",
       {Op::allreduce},
       [](Fabric& fabric, auto&, const Call& call) {
         add_from(fabric, call, call.input.total() > 1024 ? 1 : 0);
       },
       {},
       Determinism::strict},
  };
}

PluginEntry faulty_entry() {
  PluginEntry entry{.algorithms = faulty_algorithms};
  if (has_fault("version")) entry.version += 1;
  if (has_fault("release")) entry.release = [] { return "0.0.9"; };
  if (has_fault("layout")) entry.layout -= 1;
  return entry;
}

}  // namespace

extern "C" const PluginEntry plait_plugin = faulty_entry();
