#include "core/algorithms/layered.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait {
namespace {

// A chunk is in the first layer, in the later ones, and in the first again.
constexpr int layered_depth = 3;
// Padding stays below one part in this many.
constexpr Bytes negligible = 30;

// A block that is longer than average needs longer slots.
double spare_copies(const Recipe& recipe) {
  double copies = 1;
  for (const auto& [level, pattern] : recipe.layers) {
    const double crowding = static_cast<double>(level->largest) / level->smallest;
    copies = std::max(copies, pattern->spare_copies(level->largest) * crowding);
  }
  if (recipe.weights.empty()) return copies;
  return copies * std::ranges::max(recipe.weights) * static_cast<double>(recipe.weights.size()) /
         std::accumulate(recipe.weights.begin(), recipe.weights.end(), 0.0);
}

// Dissemination: after the step at distance d, a rank has heard from the 2d ranks up to itself.
void barrier(Strand& strand, const Group& all) {
  std::vector<Exchange> steps;
  for (int distance = 1; distance < all.size(); distance *= 2) {
    steps.push_back(Exchange({.meet_when_empty = true})
                        .fetch(all[all.me + distance], {}, {})
                        .offer(all[all.me - distance], {}));
  }
  strand.exchange_in_steps(steps, true);
}

}  // namespace

struct Layered::Round {
  Workspace space;
  View in{};
  View out{};
  /// For each layer that this rank is in: the data, and how its group shares it out.
  std::vector<Slice> data{};
  std::vector<Blocks> blocks{};
};

Layered::Layered(const Recipe& recipe, const Team& team, Call call, Rank me, Slice area)
    : recipe_(recipe),
      team_(team),
      call_(std::move(call)),
      me_(me),
      shares_(has_shares(call_.op) ? team.size() : 1),
      ordered_(data_of(call_)) {
  std::erase_if(recipe_.layers, [](const Layer& layer) { return layer.level->largest == 1; });
  const int chunks = recipe_.layers.size() > 1 ? recipe_.chunks : 1;
  buffers_ = buffers_in(area, chunks > 1 ? layered_depth : 1, team, call_);
  const Bytes room = Workspace::capacity(buffers_.longest(), spare_copies(recipe_), team, call_);
  window_ = window_for(ordered_.longest(), room / shares_, chunks, team, call_);
  if (shares_ > 1) order_shares();
}

int Layered::rounds() const { return static_cast<int>(divide_up(ordered_.longest(), window_)); }

void Layered::run(Strand& strand) const {
  if (recipe_.layers.empty()) return copy_own_share(strand, call_);
  if (call_.op == Op::barrier) return barrier(strand, team_.shape().all.group(me_));
  if (buffers_.size() == 1) {
    for (int index = 0; index < rounds(); ++index) work_from(0, strand, round(index));
    return;
  }
  const auto stage = [this](int lag, auto member) {
    return Strand::Stage{lag, std::bind_front(member, this)};
  };
  strand.pipeline(rounds(), {{stage(1, &Layered::middle)},
                             {stage(0, &Layered::first), stage(2, &Layered::last)}});
}

void Layered::first(Strand& strand, int index) const { descend(0, strand, round(index)); }
void Layered::middle(Strand& strand, int index) const { work_from(1, strand, round(index)); }
void Layered::last(Strand& strand, int index) const { ascend(0, strand, round(index)); }

// Scratch holds the shares so that each layer's blocks are contiguous.
void Layered::order_shares() {
  const auto place_of = [&](Rank rank) {
    int place = 0;
    for (const auto& [level, _] : recipe_.layers) {
      place = place * level->largest + level->position_of[rank];
    }
    return place;
  };
  own_place_ = place_of(me_);
  if (recipe_.layers.front().level == &team_.shape().all) return;
  std::vector<Slice> slices(shares_);
  for (Rank rank = 0; rank < shares_; ++rank) slices[place_of(rank)] = ordered_.at(rank);
  ordered_ = Blocks(std::move(slices));
}

// Where it costs little, the first layer's blocks divide evenly among the later layers' ranks, and
// the last block is padded to do so too. All islands then do alike, and none waits for another.
Bytes Layered::grain_for(Bytes length) const {
  if (shares_ > 1 || recipe_.layers.size() == 1 || !recipe_.weights.empty()) return 1;
  const Grouping& outer = *recipe_.layers.front().level;
  const Bytes block = length / outer.smallest;
  for (const Bytes unit : {unit_of(team_, call_), size_of(call_.type)}) {
    if (block >= negligible * unit * outer.count()) return unit * outer.count();
  }
  return 1;
}

Layered::Round Layered::round(int index) const {
  const Slice area = buffers_.at(index % buffers_.size());
  const auto part = [&](const Blocks& blocks) { return blocks.window(index * window_, window_); };
  const Blocks user = part(ordered_);
  Blocks shares = user.packed_at(Region::scratch, area.offset);

  Bytes grain = grain_for(user.total());
  Round round{Workspace::within(area, round_up(shares_ * window_, grain), team_, call_)};
  const Bytes own = shares.at(own_place_).offset;
  const bool gathers = user.region() == Region::output;
  const View whole(user, area.offset);
  round.in = !gathers || call_.op == Op::broadcast ? whole : View(part(call_.input), own);
  round.out = gathers ? whole : View(part(call_.output), own);

  Slice data = scratch_at(area.offset, user.total());
  for (const auto& [level, _] : recipe_.layers) {
    if (!level->includes(me_)) break;
    const Group group = level->group(me_);
    if (shares_ > 1) {
      round.blocks.push_back(merged_into(shares, group.size()));
      const int run = shares.size() / group.size();
      shares = shares.every(group.me * run, 1, run);
    } else if (round.blocks.empty() && !recipe_.weights.empty()) {
      round.blocks.push_back(round.space.split(data, recipe_.weights, group.size()));
    } else {
      round.blocks.push_back(round.space.split(data, level->smallest, group.size(), grain));
    }
    round.data.push_back(std::exchange(data, round.blocks.back().at(group.me)));
    data.length = round_up(data.length, std::exchange(grain, 1));
  }
  return round;
}

Phase Layered::phase(std::size_t layer, Strand& strand, const Round& round, bool reads_input,
                     bool writes_output) const {
  return {strand,
          recipe_.layers[layer].level->group(me_),
          round.space,
          reads_input ? round.in : View{},
          writes_output ? round.out : View{},
          team_.determinism() == Determinism::none,
          recipe_.lockstep};
}

int Layered::root_in(std::size_t layer) const {
  return recipe_.layers[layer].level->position_of[call_.root];
}

// Whether the root's data passes through this rank's group at this layer.
bool Layered::serves_root(std::size_t layer) const {
  for (std::size_t later = layer + 1; later < recipe_.layers.size(); ++later) {
    if (recipe_.layers[later].level->position_of[me_] != root_in(later)) return false;
  }
  return true;
}

void Layered::work_from(std::size_t layer, Strand& strand, const Round& round) const {
  if (layer == round.blocks.size()) return;
  // A pattern's own AllReduce would share the data out equally.
  const bool weighted = layer == 0 && !recipe_.weights.empty();
  if (layer + 1 == recipe_.layers.size() && !weighted) return innermost(layer, strand, round);
  descend(layer, strand, round);
  work_from(layer + 1, strand, round);
  ascend(layer, strand, round);
}

void Layered::descend(std::size_t layer, Strand& strand, const Round& round) const {
  const Phase down = phase(layer, strand, round, layer == 0, false);
  const Pattern& pattern = *recipe_.layers[layer].pattern;
  const Blocks& blocks = round.blocks[layer];
  const bool scatters = has_root(call_.op) && !reduces(call_.op) && serves_root(layer);
  if (down.group.size() == 1) {
    if (reduces(call_.op) || scatters) down.load(blocks.at(0));
  } else if (reduces(call_.op)) {
    pattern.reduce_scatter(down, blocks);
  } else if (scatters) {
    pattern.scatter(down, blocks, root_in(layer));
  }
}

void Layered::innermost(std::size_t layer, Strand& strand, const Round& round) const {
  const Pattern& pattern = *recipe_.layers[layer].pattern;
  const Slice data = round.data[layer];
  const Blocks& blocks = round.blocks[layer];
  const bool flat = layer == 0;
  const auto with = [&](bool in, bool out) { return phase(layer, strand, round, in, out); };
  switch (call_.op) {
    case Op::allreduce: return pattern.all_reduce(with(flat, flat), data);
    case Op::broadcast: return pattern.broadcast(with(flat, flat), data, root_in(layer));
    case Op::reduce: return pattern.reduce(with(flat, flat), data, root_in(layer));
    case Op::scatter: return pattern.scatter(with(flat, true), blocks, root_in(layer));
    case Op::allgather:
    case Op::allgatherv: return pattern.all_gather(with(true, flat), blocks);
    default: return pattern.reduce_scatter(with(flat, true), blocks);
  }
}

void Layered::ascend(std::size_t layer, Strand& strand, const Round& round) const {
  if (shares_ > 1 && ordered_.region() == Region::input) return;
  if (call_.op == Op::reduce && !serves_root(layer)) return;
  const Phase up = phase(layer, strand, round, false, layer == 0);
  const Pattern& pattern = *recipe_.layers[layer].pattern;
  const Blocks& blocks = round.blocks[layer];
  if (up.group.size() == 1) {
    up.store(blocks.at(0));
  } else if (call_.op == Op::reduce) {
    pattern.gather(up, blocks, root_in(layer));
  } else {
    pattern.all_gather(up, blocks);
  }
}

std::optional<std::string> layered_obstacle(const Recipe& recipe, const Team& team,
                                            const Call& call) {
  if (is_alltoall(call.op) || is_point_to_point(call.op)) return not_served(call);
  int channels = 0;
  for (const auto& [level, pattern] : recipe.layers) {
    if (level->count() == 0) return "it needs several super-pods of equal size";
    // Only in the first layer can the ranks beyond the smallest group go without a block.
    const bool may_be_uneven = !has_shares(call.op) && level == recipe.layers.front().level;
    if (!level->is_even() && !may_be_uneven) return uneven_servers(call);
    channels += pattern->channels(level->largest);
  }
  if (!Layered(recipe, team, call, 0, all_scratch(team)).fits()) return scratch_too_small(team);
  return too_many_channels(team, channels);
}

void run_layered(const Recipe& recipe, Fabric& fabric, const Team& team, const Call& call) {
  Strand strand = main_strand(fabric, team, call, recipe.lockstep);
  Layered(recipe, team, call, fabric.rank(), all_scratch(team)).run(strand);
}

}  // namespace plait
