#include "core/algorithms/layered.hpp"

#include <fmt/core.h>

#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait {
namespace {

// A chunk is in the first layer, in the later ones, and in the first again.
constexpr int pipeline_depth = 3;

std::vector<Layer> without_lone_ranks(const std::vector<Layer>& layers) {
  std::vector<Layer> kept;
  for (const Layer& layer : layers) {
    if (layer.level.largest > 1) kept.push_back(layer);
  }
  return kept;
}

Blocks merged_into(const Blocks& blocks, int count) {
  const int run = blocks.size() / count;
  if (run == 1) return blocks;
  std::vector<Slice> slices;
  slices.reserve(count);
  for (int first = 0; first < blocks.size(); first += run) {
    const Bytes begin = blocks.at(first).offset;
    slices.push_back(scratch_at(begin, blocks.at(first + run - 1).end() - begin));
  }
  return Blocks(std::move(slices));
}

class Layered {
 public:
  Layered(const Recipe& recipe, const Team& team, const Call& call)
      : team_(team),
        call_(call),
        layers_(without_lone_ranks(recipe.layers)),
        lockstep_(recipe.lockstep),
        shares_(has_shares(call.op) ? team.size() : 1),
        length_(data_of(call).longest()),
        buffers_(recipe.chunks > 1 && layers_.size() > 1 ? pipeline_depth : 1),
        area_(round_down(team.limits().scratch / buffers_, unit_of(team, call))) {
    double copies = 1;
    for (const auto& [level, pattern] : layers_) {
      const double crowding = static_cast<double>(level.largest) / level.smallest;
      copies = std::max(copies, pattern.spare_copies(level.largest) * crowding);
    }
    const Bytes room = Workspace::capacity(area_, copies, team.size(), size_of(call.type));
    window_ = window_for(length_, room / shares_, buffers_ > 1 ? recipe.chunks : 1, team, call);
    // Buffers that lie close together keep an unlimited scratch's addresses small.
    area_ = std::min(area_, round_up(static_cast<Bytes>(2 + 2 * copies) * shares_ * window_ +
                                         4 * team.size() * size_of(call.type),
                                     unit_of(team, call)));
  }

  bool fits() const { return window_ > 0; }

  void run(Fabric& fabric) {
    me_ = fabric.rank();
    Strand strand(fabric, call_.type, call_.reduction);
    if (layers_.empty()) return copy_own_share(strand, call_);
    if (call_.op == Op::barrier) return barrier(strand);
    if (shares_ > 1) order_shares();

    const int rounds = static_cast<int>(divide_up(length_, window_));
    if (buffers_ == 1) {
      for (int index = 0; index < rounds; ++index) work_from(0, strand, round(index));
      return;
    }
    const auto inner = [&](Strand& s, int chunk) { work_from(1, s, round(chunk)); };
    const auto down = [&](Strand& s, int chunk) { descend(0, s, round(chunk)); };
    const auto up = [&](Strand& s, int chunk) { ascend(0, s, round(chunk)); };
    strand.pipeline(rounds, {{{1, inner}}, {{0, down}, {2, up}}});
  }

 private:
  struct Round {
    Workspace space;
    View in;
    View out;
    /// For each layer that this rank is in: the data, and how its group shares it out.
    std::vector<Slice> data;
    std::vector<Blocks> blocks;
  };

  // Scratch holds the shares so that each layer's blocks are contiguous.
  void order_shares() {
    ordered_ = data_of(call_);
    const auto place_of = [&](Rank rank) {
      int place = 0;
      for (const auto& [level, _] : layers_)
        place = place * level.largest + level.position_of[rank];
      return place;
    };
    own_place_ = place_of(me_);
    if (&layers_.front().level == &team_.shape().all) return;
    std::vector<Slice> slices(shares_);
    for (Rank rank = 0; rank < shares_; ++rank) slices[place_of(rank)] = ordered_.at(rank);
    ordered_ = Blocks(std::move(slices));
  }

  Round round(int index) const {
    const Slice area = scratch_at(index % buffers_ * area_, area_);
    const auto part = [&](const Blocks& blocks) { return blocks.window(index * window_, window_); };
    const Blocks user = part(shares_ > 1 ? ordered_ : data_of(call_));
    Blocks shares = user.packed_at(Region::scratch, area.offset);

    Round round{
        Workspace::within(area, shares_ * window_, size_of(call_.type), team_.limits().alignment)};
    const Bytes own = shares.at(own_place_).offset;
    const bool gathers = user.region() == Region::output;
    const View whole(user, area.offset);
    round.in = !gathers || call_.op == Op::broadcast ? whole : View(part(call_.input), own);
    round.out = gathers ? whole : View(part(call_.output), own);

    Slice data = scratch_at(area.offset, user.total());
    for (const auto& [level, _] : layers_) {
      if (!level.includes(me_)) break;
      const Group group = level.group(me_);
      round.data.push_back(data);
      round.blocks.push_back(shares_ > 1 ? merged_into(shares, group.size())
                                         : round.space.split(data, level.smallest, group.size()));
      data = round.blocks.back().at(group.me);
      const int run = shares.size() / group.size();
      if (shares_ > 1) shares = shares.every(group.me * run, 1, run);
    }
    return round;
  }

  Phase phase(std::size_t layer, Strand& strand, const Round& round, bool reads_input,
              bool writes_output) const {
    return {strand,
            layers_[layer].level.group(me_),
            round.space,
            reads_input ? round.in : View{},
            writes_output ? round.out : View{},
            team_.determinism() == Determinism::none,
            lockstep_};
  }

  int root_in(std::size_t layer) const { return layers_[layer].level.position_of[call_.root]; }

  // Whether the root's data passes through this rank's group at this layer.
  bool serves_root(std::size_t layer) const {
    for (std::size_t later = layer + 1; later < layers_.size(); ++later) {
      if (layers_[later].level.position_of[me_] != root_in(later)) return false;
    }
    return true;
  }

  void work_from(std::size_t layer, Strand& strand, const Round& round) const {
    if (layer == round.blocks.size()) return;
    if (layer + 1 == layers_.size()) return innermost(layer, strand, round);
    descend(layer, strand, round);
    work_from(layer + 1, strand, round);
    ascend(layer, strand, round);
  }

  void descend(std::size_t layer, Strand& strand, const Round& round) const {
    const Phase down = phase(layer, strand, round, layer == 0, false);
    const Pattern& pattern = layers_[layer].pattern;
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

  void ascend(std::size_t layer, Strand& strand, const Round& round) const {
    if (shares_ > 1 && data_of(call_).region() == Region::input) return;
    if (call_.op == Op::reduce && !serves_root(layer)) return;
    const Phase up = phase(layer, strand, round, false, layer == 0);
    const Pattern& pattern = layers_[layer].pattern;
    const Blocks& blocks = round.blocks[layer];
    if (up.group.size() == 1) {
      up.store(blocks.at(0));
    } else if (call_.op == Op::reduce) {
      pattern.gather(up, blocks, root_in(layer));
    } else {
      pattern.all_gather(up, blocks);
    }
  }

  void innermost(std::size_t layer, Strand& strand, const Round& round) const {
    const Pattern& pattern = layers_[layer].pattern;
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

  // Dissemination: after the step at distance d, a rank has heard from the 2d ranks up to itself.
  void barrier(Strand& strand) const {
    const Group all = team_.shape().all.group(me_);
    std::vector<Exchange> steps;
    for (int distance = 1; distance < all.size(); distance *= 2) {
      steps.push_back(Exchange({.meet_when_empty = true})
                          .fetch(all[me_ + distance], {}, {})
                          .offer(all[me_ - distance], {}));
    }
    strand.exchange_in_steps(steps, true);
  }

  const Team& team_;
  const Call& call_;
  std::vector<Layer> layers_;
  bool lockstep_;
  int shares_;
  Bytes length_;  // Of the longest share.
  int buffers_;
  Bytes area_;
  Bytes window_ = 0;  // How much of each share a round takes.
  Rank me_ = 0;
  Blocks ordered_;
  int own_place_ = 0;
};

}  // namespace

std::optional<std::string> layered_obstacle(const Recipe& recipe, const Team& team,
                                            const Call& call) {
  if (is_alltoall(call.op) || is_point_to_point(call.op)) return not_served(call);
  int channels = 0;
  for (const auto& [level, pattern] : recipe.layers) {
    if (has_shares(call.op) && !level.is_even()) {
      return fmt::format("its {} needs equally many ranks on each server", name(call.op));
    }
    channels += pattern.channels(level.largest);
  }
  if (!Layered(recipe, team, call).fits()) return scratch_too_small(team);
  return too_many_channels(team, channels);
}

void run_layered(const Recipe& recipe, Fabric& fabric, const Team& team, const Call& call) {
  Layered(recipe, team, call).run(fabric);
}

}  // namespace plait
