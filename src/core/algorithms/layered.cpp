#include "core/algorithms/layered.hpp"

#include <fmt/core.h>

#include <array>
#include <numeric>
#include <utility>

#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait {
namespace {

// A chunk passes through three stages: the first layer, the later ones, and the first again.
constexpr int layered_depth = 3;
// A block is padded only if that lengthens it by less than one part in this many.
constexpr Bytes negligible = 30;

// How many copies of the data the spare scratch must hold. Uneven groups and weights make some
// blocks longer than average, and the slots for those must grow in proportion.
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

// A dissemination barrier: after the step at distance d, a rank has heard from 2d - 1 others.
void barrier(LaneScope& scope, const Group& all) {
  std::vector<Exchange> steps;
  for (int distance = 1; distance < all.size(); distance *= 2) {
    steps.push_back(Exchange({.meet_when_empty = true})
                        .fetch(all[all.me + distance], {}, {})
                        .offer(all[all.me - distance], {}));
  }
  scope.exchange_in_steps(steps, true);
}

}  // namespace

Layered::Layered(Recipe recipe, const Team& team, Call call, Rank me, Slice area)
    : recipe_(std::move(recipe)),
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

void Layered::run(LaneScope& scope) const {
  if (recipe_.layers.empty()) return copy_own_share(scope, call_);
  if (call_.op == Op::barrier) return barrier(scope, team_.shape().all.group(me_));
  if (buffers_.size() == 1) {
    for (int index = 0; index < rounds(); ++index) Round(*this, index).run(scope);
    return;
  }
  std::array<std::optional<Round>, layered_depth> under_way;
  const auto round = [&](int index) -> auto& { return under_way[index % layered_depth]; };
  const auto first = [&](LaneScope& s, int index) { round(index).emplace(*this, index).first(s); };
  const auto middle = [&](LaneScope& s, int index) { round(index)->middle(s); };
  const auto last = [&](LaneScope& s, int index) { round(index)->last(s); };
  scope.pipeline(rounds(), {{{1, middle}}, {{0, first}, {2, last}}});
}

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

// The unit to which the first layer's blocks are rounded up, or 1 for none. Rounded blocks divide
// evenly among the later layers' ranks, so all islands do the same work and none waits for another.
// Short blocks are left alone, as the padding would cost them too much.
Bytes Layered::grain_for(Bytes length) const {
  if (shares_ > 1 || recipe_.layers.size() == 1 || !recipe_.weights.empty()) return 1;
  const Grouping& outer = *recipe_.layers.front().level;
  const Bytes block = length / outer.smallest;
  for (const Bytes unit : {unit_of(team_, call_), size_of(call_.type)}) {
    if (block >= negligible * unit * outer.count()) return unit * outer.count();
  }
  return 1;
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

Layered::Round::Round(const Layered& whole, int index)
    : whole_(whole), recipe_(whole.recipe_), op_(whole.call_.op) {
  const Call& call = whole.call_;
  const Bytes window = whole.window_;
  const Slice area = whole.buffers_.at(index % whole.buffers_.size());
  const auto part = [&](const Blocks& blocks) { return blocks.window(index * window, window); };
  const Blocks user = part(whole.ordered_);
  Blocks shares = user.packed_at(Region::scratch, area.offset);

  Bytes grain = whole.grain_for(user.total());
  space_ = Workspace::within(area, round_up(whole.shares_ * window, grain), whole.team_, call);
  const Bytes own = shares.at(whole.own_place_).offset;
  const bool gathers = user.region() == Region::output;
  const UserView all(user, area.offset);
  in_ = !gathers || op_ == Op::broadcast ? all : UserView(part(call.input), own);
  out_ = gathers ? all : UserView(part(call.output), own);

  Slice data = scratch_at(area.offset, user.total());
  for (const auto& [level, _] : recipe_.layers) {
    if (!level->includes(whole.me_)) break;
    const Group group = level->group(whole.me_);
    if (whole.shares_ > 1) {
      blocks_.push_back(merged_into(shares, group.size()));
      const int run = shares.size() / group.size();
      shares = shares.every(group.me * run, 1, run);
    } else if (blocks_.empty() && !recipe_.weights.empty()) {
      blocks_.push_back(space_.split(data, recipe_.weights, group.size()));
    } else {
      blocks_.push_back(space_.split(data, level->smallest, group.size(), grain));
    }
    data_.push_back(std::exchange(data, blocks_.back().at(group.me)));
    data.length = round_up(data.length, std::exchange(grain, 1));
  }
}

Phase Layered::Round::phase(std::size_t layer, LaneScope& scope, bool reads_input,
                            bool writes_output) const {
  return {scope,
          recipe_.layers[layer].level->group(whole_.me_),
          space_,
          reads_input ? in_ : UserView{},
          writes_output ? out_ : UserView{},
          whole_.team_.determinism() == Determinism::none,
          recipe_.policy};
}

void Layered::Round::work_from(std::size_t layer, LaneScope& scope) const {
  if (layer == blocks_.size()) return;
  // A pattern's own AllReduce would cut equal blocks, so a weighted layer runs the two halves.
  const bool weighted = layer == 0 && !recipe_.weights.empty();
  if (layer + 1 == recipe_.layers.size() && !weighted) return innermost(layer, scope);
  descend(layer, scope);
  work_from(layer + 1, scope);
  ascend(layer, scope);
}

void Layered::Round::descend(std::size_t layer, LaneScope& scope) const {
  const Phase down = phase(layer, scope, layer == 0, false);
  const Pattern& pattern = *recipe_.layers[layer].pattern;
  const Blocks& blocks = blocks_[layer];
  const bool scatters = has_root(op_) && !reduces(op_) && whole_.serves_root(layer);
  if (down.group.size() == 1) {
    if (reduces(op_) || scatters) down.load(blocks.at(0));
  } else if (reduces(op_)) {
    pattern.reduce_scatter(down, blocks);
  } else if (scatters) {
    pattern.scatter(down, blocks, whole_.root_in(layer));
  }
}

void Layered::Round::innermost(std::size_t layer, LaneScope& scope) const {
  const Pattern& pattern = *recipe_.layers[layer].pattern;
  const Slice data = data_[layer];
  const Blocks& blocks = blocks_[layer];
  const bool flat = layer == 0;
  const auto with = [&](bool in, bool out) { return phase(layer, scope, in, out); };
  switch (op_) {
    case Op::allreduce: return pattern.all_reduce(with(flat, flat), data);
    case Op::broadcast: return pattern.broadcast(with(flat, flat), data, whole_.root_in(layer));
    case Op::reduce: return pattern.reduce(with(flat, flat), data, whole_.root_in(layer));
    case Op::scatter: return pattern.scatter(with(flat, true), blocks, whole_.root_in(layer));
    case Op::allgather:
    case Op::allgatherv: return pattern.all_gather(with(true, flat), blocks);
    default: return pattern.reduce_scatter(with(flat, true), blocks);
  }
}

void Layered::Round::ascend(std::size_t layer, LaneScope& scope) const {
  if (whole_.shares_ > 1 && whole_.ordered_.region() == Region::input) return;
  if (op_ == Op::reduce && !whole_.serves_root(layer)) return;
  const Phase up = phase(layer, scope, false, layer == 0);
  const Pattern& pattern = *recipe_.layers[layer].pattern;
  const Blocks& blocks = blocks_[layer];
  if (up.group.size() == 1) {
    up.store(blocks.at(0));
  } else if (op_ == Op::reduce) {
    pattern.gather(up, blocks, whole_.root_in(layer));
  } else {
    pattern.all_gather(up, blocks);
  }
}

std::optional<std::string> layered_obstacle(const Recipe& recipe, const Team& team,
                                            const Call& call) {
  if (is_alltoall(call.op) || is_point_to_point(call.op)) return not_served(call);
  int channels = 0;
  for (const auto& [level, pattern] : recipe.layers) {
    if (level->count() == 0) return "it needs several super-pods, or blocks, of equal size";
    // Only in the first layer can the ranks beyond the smallest group go without a block.
    const bool may_be_uneven = !has_shares(call.op) && level == recipe.layers.front().level;
    if (!level->is_even() && !may_be_uneven) return uneven_servers(call);
    channels += pattern->channels(level->largest);
  }
  if (!Layered(recipe, team, call, 0, all_scratch(team)).fits()) return scratch_too_small(team);
  return too_many_channels(team, channels);
}

void run_layered(const Recipe& recipe, Fabric& fabric, const Team& team, const Call& call) {
  LaneScope scope = main_scope(fabric, team, call, recipe.policy);
  Layered(recipe, team, call, fabric.rank(), all_scratch(team)).run(scope);
}

}  // namespace plait
