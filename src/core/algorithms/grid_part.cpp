#include "core/algorithms/grid_part.hpp"

#include <algorithm>
#include <utility>

#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait {
namespace {

// A cell is aligned only if it has at least so many units, as the cells would else differ too much.
constexpr Bytes fewest_aligned_units = 8;

Slice in_buffer(Bytes buffer, Slice data) { return scratch_at(buffer + data.offset, data.length); }

// The same for the part `data` of a block that lies at `place`.
Slice within(Slice place, Slice block, Slice data) {
  return place.window(data.offset - block.offset, data.length);
}

Bytes unit_for(Bytes cell, const Team& team, const Call& call) {
  const Bytes aligned = unit_of(team, call);
  return cell >= fewest_aligned_units * aligned ? aligned : size_of(call.type);
}

}  // namespace

GridPart::GridPart(const Team& team, std::span<const Axis> axes, std::span<const int> order,
                   Call call)
    : team_(team), axes_(axes), call_(std::move(call)) {
  const Link& weakest = team.shape().all.link;
  reads_ = !weakest.posted && (!reduces(call_.op) || weakest.reduces(call_.type, call_.reduction));
  gathers_in_output_ = reads_ && reaches_output(weakest, call_.op);

  // The grid's index of each cell's rank.
  std::vector<int> indices{0};
  for (int cells = team.size(), first = 0; const int number : order) {
    const Axis& axis = axes[number];
    cells /= axis.size();
    hops_.push_back({&axis, cells, first});
    first += axis.me * cells;
    std::vector<int> finer;
    for (const int index : indices) {
      for (int at = 0; at < axis.size(); ++at) finer.push_back(index + at * axis.stride);
    }
    indices = std::move(finer);
  }
  if (has_shares(call_.op)) {
    std::vector<Slice> shares;
    shares.reserve(indices.size());
    for (const int index : indices) shares.push_back(data_of(call_).at(rank_in_grid(team, index)));
    shares_ = Blocks(std::move(shares));
  }

  if (reduces(call_.op)) plan_reduce_scatter();
  if (call_.op == Op::allreduce || !reduces(call_.op)) plan_all_gather();
  under_way_.resize(lag_ + 1);
}

void GridPart::add_stage(Work work, int hop, std::optional<AxisStage::Access> access) {
  AxisStage& stage = stages_.emplace_back(AxisStage{.lag = lag_});
  stage.run = [=, this](LaneScope& scope, int index, int distance) {
    (this->*work)(scope, chunk(index), hop, distance);
  };
  if (!access) return;
  stage.axis = static_cast<int>(hops_[hop].axis - axes_.data());
  stage.access = *access;
}

// The order of every sum is fixed. So only one peer may add into a place at a time, and a second
// lane needs a slot of its own.
void GridPart::plan_reduce_scatter() {
  using enum AxisStage::Access;
  for (int number = 0; number <= last_hop(); ++number) {
    Hop& hop = hops_[number];
    hop.slots = for_sums_.cells;
    if (number > 0) ++lag_;
    if (reads_ && number > 0) {
      hop.adds_in_place = true;
      for_sums_.cells += (hop.axis->lanes - 1) * hop.cells;
      add_stage(&GridPart::add_from_peer, number, reads);
      if (hop.axis->lanes == 1) continue;
      ++lag_;
      add_stage(&GridPart::add_lanes, number);
    } else if (reads_ && hop.axis->size() == 2) {
      sums_in_output_ = gathers_in_output_ && call_.op == Op::allreduce;
      for_sums_.cells += sums_in_output_ ? 0 : hop.cells;
      add_stage(&GridPart::load_own_block, number);
      ++lag_;
      add_stage(&GridPart::add_to_peer, number, writes);
    } else {
      for_sums_.cells += (hop.axis->size() - 1) * hop.cells;
      add_stage(&GridPart::write_to_slot, number, number == 0 ? writes_input : writes);
      ++lag_;
      add_stage(&GridPart::fold_slots, number);
    }
  }
  if (!sums_in_output_) {
    if (stages_.back().axis) ++lag_;
    add_stage(&GridPart::deliver_sum, last_hop());
  }
  for_sums_.chunks = lag_ + 1 + ticks_until_reuse;
}

void GridPart::plan_all_gather() {
  using enum AxisStage::Access;
  const int first_lag = lag_;
  // A first hop of writes takes a rank's own cell straight from the input.
  const bool has_input = !reduces(call_.op);
  const bool sends_input = has_input && !reads_;
  if (sends_input || (has_input && gathers_in_output_))
    add_stage(&GridPart::store_own_cell, last_hop());
  if (has_input && !gathers_in_output_ && (reads_ || hops_.size() > 1)) {
    add_stage(&GridPart::stage_own_cell, last_hop());
  }
  for (int hop = last_hop(); hop >= 0; --hop) {
    const bool from_input = sends_input && hop == last_hop();
    if (!from_input) ++lag_;
    if (reads_) {
      add_stage(&GridPart::read_block, hop, reads);
    } else {
      add_stage(&GridPart::write_block, hop, from_input ? writes_input : writes);
    }
  }
  if (gathers_in_output_) return;
  if (!reads_) ++lag_;
  add_stage(reads_ ? &GridPart::store_own_block : &GridPart::store_received, 0);
  for_gathering_ = {team_.size(), lag_ - first_lag + 1 + ticks_until_reuse};
}

Bytes GridPart::share() const {
  if (has_shares(call_.op)) return shares_.longest();
  return round_up(divide_up(call_.input.longest(), team_.size()), size_of(call_.type));
}

Bytes GridPart::lay_out(int chunks, Bytes offset) {
  // Nothing overlaps the local work on the last chunk. With posted writes that work takes about a
  // third of the time of the transfers, so a last chunk of a third just hides the one before.
  const Bytes thirds = Bytes{3} * chunks - (team_.shape().all.link.posted ? 2 : 0);
  const Bytes cell = std::min(share(), divide_up(3 * share(), thirds));
  window_ = round_up(cell, unit_for(cell, team_, call_));
  const auto take = [&](Demand demand) {
    const Bytes length = demand.cells * window_;
    const int count = std::min(chunks, demand.chunks);
    return Blocks::strided(scratch_at(std::exchange(offset, offset + count * length), length),
                           count, length);
  };
  sum_buffers_ = take(for_sums_);
  gather_buffers_ = take(for_gathering_);
  return offset;
}

const GridPart::Chunk& GridPart::chunk(int index) {
  auto& known = under_way_[index % under_way_.size()];
  if (known && known->first == index) return known->second;
  Chunk made{.sums = sum_buffers_.at(index % sum_buffers_.size()).offset,
             .gathered = gather_buffers_.at(index % gather_buffers_.size()).offset};
  const Bytes length = has_shares(call_.op) ? window_ : team_.size() * window_;
  const auto part = [&](const Blocks& blocks) { return blocks.window(index * length, length); };
  if (has_shares(call_.op)) {
    const Blocks shares = part(shares_);
    made.cells = shares.packed_at(Region::scratch, 0);
    const Bytes own = block(made, last_hop()).offset;
    made.in = reduces(call_.op) ? UserView(shares, 0) : UserView(part(call_.input), own);
    made.out = reduces(call_.op) ? UserView(part(call_.output), own) : UserView(shares, 0);
  } else {
    made.cells = Blocks::split(scratch_at(0, part(call_.input).total()), team_.size(),
                               unit_for(window_, team_, call_));
    made.in = UserView(part(call_.input), 0);
    made.out = UserView(part(call_.output), 0);
  }
  return known.emplace(index, std::move(made)).second;
}

Slice GridPart::block(const Chunk& chunk, int hop, int distance) const {
  const Hop& own = hops_[hop];
  const int first = own.first + own.axis->position_at(distance) * own.cells;
  return scratch_at(chunk.cells.at(first).offset, chunk.cells.every(first, 1, own.cells).total());
}

Slice GridPart::slot(const Chunk& chunk, int hop, int index, Bytes length) const {
  return scratch_at(chunk.sums + hops_[hop].slots * window_ + index * length, length);
}

Slice GridPart::sum_after(const Chunk& chunk, int hop, Slice data) const {
  if (sums_in_output_) return data.length == 0 ? data : chunk.out.pieces(data).front().user;
  while (hops_[hop].adds_in_place) --hop;
  const Slice own = block(chunk, hop);
  return within(slot(chunk, hop, 0, own.length), own, data);
}

void GridPart::load_own_block(LaneScope& scope, const Chunk& chunk, int hop, int) const {
  for (const auto& [user, data] : chunk.in.pieces(block(chunk, hop))) {
    scope.copy(sum_after(chunk, hop, data), user);
  }
}

void GridPart::add_to_peer(LaneScope& scope, const Chunk& chunk, int hop, int distance) const {
  const Slice theirs = block(chunk, hop, distance);
  const Slice sum =
      sums_in_output_ ? sum_after(chunk, hop, theirs) : slot(chunk, hop, 0, theirs.length);
  for (const auto& [user, data] : chunk.in.pieces(theirs)) {
    scope.fabric().write_reduce(scope.lane(), peer(hop, distance), within(sum, theirs, data), user);
  }
}

void GridPart::write_to_slot(LaneScope& scope, const Chunk& chunk, int hop, int distance) const {
  const Slice theirs = block(chunk, hop, distance);
  const auto write = [&](Slice from, Slice data) {
    scope.fabric().write(scope.lane(), peer(hop, distance),
                         within(slot(chunk, hop, distance - 1, theirs.length), theirs, data), from);
  };
  if (hop > 0) return write(sum_after(chunk, hop - 1, theirs), theirs);
  for (const auto& [user, data] : chunk.in.pieces(theirs)) write(user, data);
}

void GridPart::fold_slots(LaneScope& scope, const Chunk& chunk, int hop, int) const {
  const Slice own = block(chunk, hop);
  const Slice sum = fold(scope, Blocks::strided(slot(chunk, hop, 0, own.length),
                                                hops_[hop].axis->size() - 1, own.length));
  if (hop > 0) return scope.reduce(sum, sum_after(chunk, hop - 1, own));
  for (const auto& [user, data] : chunk.in.pieces(own)) scope.reduce(within(sum, own, data), user);
}

// The peer worked on the same block as this rank until now, so it holds the data at the same place.
void GridPart::add_from_peer(LaneScope& scope, const Chunk& chunk, int hop, int distance) const {
  const Slice own = sum_after(chunk, hop, block(chunk, hop));
  const int lanes = hops_[hop].axis->lanes;
  const int lane = (distance - 1) % lanes;
  const Slice sum = lane == 0 ? own : slot(chunk, hop, lane - 1, own.length);
  if (lane > 0 && distance <= lanes) {
    scope.fabric().read(scope.lane(), peer(hop, distance), sum, own);
  } else {
    scope.fabric().read_reduce(scope.lane(), peer(hop, distance), sum, own);
  }
}

void GridPart::add_lanes(LaneScope& scope, const Chunk& chunk, int hop, int) const {
  const Slice own = sum_after(chunk, hop, block(chunk, hop));
  scope.reduce(own, fold(scope, Blocks::strided(slot(chunk, hop, 0, own.length),
                                                hops_[hop].axis->lanes - 1, own.length)));
}

void GridPart::deliver_sum(LaneScope& scope, const Chunk& chunk, int hop, int) const {
  const Slice own = block(chunk, hop);
  const Slice sum = sum_after(chunk, hop, own);
  if (for_gathering_.cells > 0) return scope.copy(in_buffer(chunk.gathered, own), sum);
  for (const auto& [user, data] : chunk.out.pieces(own)) scope.copy(user, sum);
}

void GridPart::stage_own_cell(LaneScope& scope, const Chunk& chunk, int hop, int) const {
  chunk.in.moved(0, chunk.gathered).load(scope, in_buffer(chunk.gathered, block(chunk, hop)));
}

void GridPart::store_own_cell(LaneScope& scope, const Chunk& chunk, int hop, int) const {
  for (const auto& [user, data] : chunk.in.pieces(block(chunk, hop))) {
    scope.copy(chunk.out.pieces(data).front().user, user);
  }
}

void GridPart::write_block(LaneScope& scope, const Chunk& chunk, int hop, int distance) const {
  const Slice own = block(chunk, hop);
  if (own.length == 0) return;
  const Slice place = in_buffer(chunk.gathered, own);
  const bool from_input = !reduces(call_.op) && hop == last_hop();
  scope.fabric().write(scope.lane(), peer(hop, distance), place,
                       from_input ? chunk.in.pieces(own).front().user : place);
}

// An AllGather's own cell is left out: in place it is the source of writes that may be under way.
void GridPart::store_received(LaneScope& scope, const Chunk& chunk, int, int) const {
  const UserView out = chunk.out.moved(0, chunk.gathered);
  if (reduces(call_.op)) return out.store(scope, scratch_at(chunk.gathered, chunk.cells.total()));
  for (int hop = 0; hop <= last_hop(); ++hop) {
    for (int distance = 1; distance < hops_[hop].axis->size(); ++distance) {
      out.store(scope, in_buffer(chunk.gathered, block(chunk, hop, distance)));
    }
  }
}

void GridPart::read_block(LaneScope& scope, const Chunk& chunk, int hop, int distance) const {
  const Slice theirs = block(chunk, hop, distance);
  const auto read = [&](Slice to, Slice from) {
    scope.fabric().read(scope.lane(), peer(hop, distance), to, from);
  };
  if (hop > 0 && !gathers_in_output_) {
    return read(in_buffer(chunk.gathered, theirs), in_buffer(chunk.gathered, theirs));
  }
  for (const auto& [user, data] : chunk.out.pieces(theirs)) {
    read(user, gathers_in_output_ ? user : in_buffer(chunk.gathered, data));
  }
}

void GridPart::store_own_block(LaneScope& scope, const Chunk& chunk, int hop, int) const {
  chunk.out.moved(0, chunk.gathered).store(scope, in_buffer(chunk.gathered, block(chunk, hop)));
}

}  // namespace plait
