#include "core/algorithms/pattern.hpp"

#include "core/algorithms/support.hpp"
#include "core/algorithms/tree.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {
namespace {

// Blocks are aligned only where that lengthens them by less than one part in this many.
constexpr Bytes alignment_slack = 16;

Bytes unit_for(const Workspace& space, Slice whole, int blocks) {
  const bool aligned = whole.length >= 2 * alignment_slack * space.alignment * blocks;
  return aligned ? space.alignment : space.element;
}

}  // namespace

// Blocks are rounded up to whole elements or to the alignment, so a slot for each block takes a
// little more room than the data itself.
Bytes Workspace::capacity(Bytes area, double copies, const Team& team, const Call& call) {
  const Bytes element = size_of(call.type);
  const Bytes rounding = std::min(area, 2 * element * team.size());
  const double share = 1 + copies * (1 + 3.0 / alignment_slack);
  return round_down(static_cast<Bytes>(static_cast<double>(area - rounding) / share), element);
}

Workspace Workspace::within(Slice area, Bytes length, const Team& team, const Call& call) {
  const Bytes unit = unit_of(team, call);
  const Bytes spare = length >= alignment_slack * unit ? round_up(length, unit) : length;
  return {area.window(0, length), area.window(spare, area.length), size_of(call.type), unit};
}

Blocks Workspace::split(Slice whole, std::vector<double> weights, int count) const {
  // Groups of different sizes must cut at the same places, so the unit ignores `count`.
  const Bytes unit = unit_for(*this, whole, 2 * static_cast<int>(weights.size()));
  weights.resize(count);
  return Blocks::split(whole, weights, unit);
}

Blocks Workspace::split(Slice whole, int owners, int count, Bytes grain) const {
  Blocks owned = Blocks::split(whole, owners, grain > 1 ? grain : unit_for(*this, whole, owners));
  if (owners == count) return owned;
  std::vector<Slice> slices;
  slices.reserve(count);
  for (int block = 0; block < count; ++block) {
    slices.push_back(whole.window(block * owned.longest(), owned.longest()));
  }
  return Blocks(std::move(slices));
}

void Phase::deliver(Slice place, Slice result) const {
  if (!out) return scope.copy(place, result);
  out.moved(place.offset, result.offset).store(scope, result);
}

void Pattern::scatter(const Phase& phase, const Blocks& blocks, int root) const {
  if (phase.group.me == root) phase.load(blocks.extent());
  flow_down_tree(phase, root, [&](int first, int count) { return span_of(blocks, first, count); });
  phase.store(blocks.at(phase.group.me));
}

void Pattern::gather(const Phase& phase, const Blocks& blocks, int root) const {
  flow_up_tree(phase, root, !reducing,
               [&](int first, int count) { return span_of(blocks, first, count); });
  if (phase.group.me == root) phase.store(blocks.extent());
}

void Pattern::all_reduce(const Phase& phase, Slice data) const {
  const Blocks blocks = phase.space.split(data, phase.group.size(), phase.group.size());
  reduce_scatter(phase.first_half(), blocks);
  all_gather(phase.second_half(), blocks);
}

void Pattern::broadcast(const Phase& phase, Slice data, int root) const {
  const Blocks blocks = phase.space.split(data, phase.group.size(), phase.group.size());
  scatter(phase.first_half(), blocks, root);
  all_gather(phase.second_half(), blocks);
}

void Pattern::reduce(const Phase& phase, Slice data, int root) const {
  const Blocks blocks = phase.space.split(data, phase.group.size(), phase.group.size());
  reduce_scatter(phase.first_half(), blocks);
  gather(phase.second_half(), blocks, root);
}

int Pattern::channels(int ranks) const { return std::min(ranks - 1, 3 * ceil_log2(ranks)); }

}  // namespace plait
