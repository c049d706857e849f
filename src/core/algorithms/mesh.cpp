// Mesh. Every rank exchanges with every other at once, straight from its input and into its output
// where the links allow. It is fastest where each pair has a link of its own.
//
// A reduce-scatter costs alpha + n/p*beta + (p-1)/p * n*gamma. An AllReduce is a reduce-scatter and
// an all-gather, each of which is called a shot.
#include "core/algorithms/mesh.hpp"

#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {
namespace {

// Each rank starts with its successor, so that the first transfers do not all go to one rank.
template <class Visit>
void for_each_other(const Group& group, const Visit& visit) {
  for (int distance = 1; distance < group.size(); ++distance) {
    visit(wrap(group.me + distance, group.size()));
  }
}

// The view to send from. It is the input if the links can read that. Otherwise the data is copied
// to scratch first, apart from a part that is `loaded` already, and the view is empty.
UserView source_of(const Phase& phase, Slice data, Slice loaded = {}) {
  if (phase.group.reaches_user_memory()) return phase.in;
  const Bytes before = loaded.length > 0 ? loaded.offset - data.offset : data.length;
  phase.load(data.window(0, before));
  phase.load(data.window(before + loaded.length, data.length));
  return {};
}

// Whether a reduce-scatter lets all peers reduce into a block at once.
bool reduces_unordered(const Phase& phase) {
  // With two ranks there is only one order, so the result is deterministic anyway.
  return (phase.any_order || phase.group.size() == 2) &&
         phase.scope.reduces_in_flight(phase.group.link);
}

}  // namespace

void Mesh::reduce_scatter(const Phase& phase, const Blocks& blocks) const {
  if (!reduces_unordered(phase)) return reduce_in_order(phase, blocks);
  const Group& group = phase.group;
  const Slice mine = blocks.at(group.me);
  if (group.size() > 2) phase.scope.fabric().allow_unordered_reductions();

  const UserView source =
      source_of(phase, blocks.extent(), phase.own_block_loaded ? mine : Slice{});
  if (!phase.own_block_loaded) source.load(phase.scope, mine);
  Exchange step = phase.step();
  for_each_other(group, [&](int other) {
    source.send(step, group[other], blocks.at(other), reducing);
    step.receive(group[other], mine, reducing);
  });
  phase.scope.exchange_in_parallel(step);
  phase.store(mine);
}

void Mesh::reduce_in_order(const Phase& phase, const Blocks& blocks) {
  const Group& group = phase.group;
  const Slice mine = blocks.at(group.me);
  const auto slots_of = [&](int owner) {
    const Bytes length = blocks.at(owner).length;
    return Blocks::strided(scratch_at(phase.space.spare.offset, length), group.size(), length);
  };
  const Blocks slots = slots_of(group.me);
  const Slice own_slot = slots.at(group.me);

  const UserView source = source_of(phase, blocks.extent());
  Exchange step = phase.step();
  for_each_other(group, [&](int other) {
    source.send(step, group[other], slots_of(other).at(group.me), blocks.at(other));
    step.receive(group[other], slots.at(other));
  });
  phase.scope.concurrently({[&](LaneScope& scope) {
                              if (!source) return scope.copy(own_slot, mine);
                              source.moved(mine.offset, own_slot.offset).load(scope, own_slot);
                            },
                            [&](LaneScope& scope) { scope.exchange_in_parallel(step); }});
  phase.deliver(mine, fold(phase.scope, slots));
}

void Mesh::all_gather(const Phase& phase, const Blocks& blocks) const {
  const Group& group = phase.group;
  const Slice mine = blocks.at(group.me);
  const bool fetches = phase.out && group.reaches_user_memory();
  phase.load(mine);

  Exchange step = phase.step();
  for_each_other(group, [&](int other) {
    if (fetches) {
      phase.out.fetch(step, group[other], blocks.at(other));
      step.offer(group[other], mine);
    } else {
      step.send(group[other], mine, mine).receive(group[other], blocks.at(other));
    }
  });
  phase.scope.concurrently({[&](LaneScope& scope) {
                              if (fetches) phase.out.store(scope, mine);
                            },
                            [&](LaneScope& scope) { scope.exchange_in_parallel(step); }});
  if (!fetches) phase.store(blocks.extent());
}

void Mesh::scatter(const Phase& phase, const Blocks& blocks, int root) const {
  const Group& group = phase.group;
  const Slice mine = blocks.at(group.me);
  if (group.me == root) {
    const UserView source = source_of(phase, blocks.extent());
    Exchange step = phase.step();
    for_each_other(
        group, [&](int other) { source.send(step, group[other], blocks.at(other), !reducing); });
    phase.scope.concurrently({[&](LaneScope& scope) { source.load(scope, mine); },
                              [&](LaneScope& scope) { scope.exchange_in_parallel(step); }});
  } else {
    phase.scope.exchange(phase.step().receive(group[root], mine));
  }
  phase.store(mine);
}

void Mesh::gather(const Phase& phase, const Blocks& blocks, int root) const {
  const Group& group = phase.group;
  const Slice mine = blocks.at(group.me);
  const bool fetches = phase.out && group.reaches_user_memory();
  Exchange step = phase.step();
  if (group.me != root) {
    return phase.scope.exchange(fetches ? step.offer(group[root], mine)
                                        : step.send(group[root], mine, mine));
  }
  for_each_other(group, [&](int other) {
    if (fetches) return phase.out.fetch(step, group[other], blocks.at(other));
    step.receive(group[other], blocks.at(other));
  });
  phase.scope.exchange_in_parallel(step);
  phase.store(fetches ? mine : blocks.extent());
}

const Pattern& patterns::mesh() {
  static const Mesh pattern;
  return pattern;
}

}  // namespace plait
