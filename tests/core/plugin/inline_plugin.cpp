// GCC 12 takes a lambda's local variables for extern if it stands in an extern "C" declaration.
#include "plait/algorithm.hpp"

PLAIT_PLUGIN({.name = "greeting",
              .summary = "every rank greets every other, and hears back",
              .ops = {plait::Op::barrier},
              .run = [](plait::Fabric& fabric, const plait::Hardware&, const plait::Call&) {
                const plait::Lane lane = plait::Lane::main;
                for (const plait::Signal signal : {plait::Signal{0}, plait::Signal{1}}) {
                  for (plait::Rank peer = 0; peer < fabric.size(); ++peer) {
                    if (peer != fabric.rank()) fabric.signal(lane, peer, signal);
                  }
                  for (plait::Rank peer = 0; peer < fabric.size(); ++peer) {
                    if (peer != fabric.rank()) fabric.wait(lane, peer, signal);
                  }
                }
              }});
