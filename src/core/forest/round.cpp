#include "core/forest/round.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>

#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/fabric/view.hpp"

namespace plait::forest {
namespace {

// A shorter window is cut at any element, since its aligned parts would be too unequal.
constexpr Bytes fewest_aligned_units = 256;

bool overlap(const Slice& a, const Slice& b) { return a.offset < b.end() && b.offset < a.end(); }

/// Joins the copies or writes that continue each other at both ends, or repeat each other.
void coalesce(std::vector<Move>& moves) {
  const auto kind = [](const Move& move) {
    return std::tuple(move.reduces, move.from.region, move.to.region,
                      move.to.offset - move.from.offset);
  };
  std::ranges::sort(moves, {},
                    [&](const Move& move) { return std::pair(kind(move), move.to.offset); });
  std::vector<Move> joined;
  for (const Move& move : moves) {
    if (joined.empty() || kind(joined.back()) != kind(move) ||
        joined.back().to.end() < move.to.offset) {
      joined.push_back(move);
      continue;
    }
    Move& last = joined.back();
    last.from.length = last.to.length = std::max(last.to.end(), move.to.end()) - last.to.offset;
  }
  moves = std::move(joined);
}

/// For each byte of scratch that has one, the last tick in which something happens to it.
class LastTicks {
 public:
  static constexpr int none = -1;

  /// It replaces the ticks that the range had.
  void set(const Slice& range, int tick) {
    const int behind = std::prev(starts_.upper_bound(range.end()))->second;
    starts_.erase(starts_.lower_bound(range.offset), starts_.upper_bound(range.end()));
    starts_[range.offset] = tick;
    starts_[range.end()] = behind;
  }
  /// Calls `visit` with each part of the range that has a tick, and with that tick.
  void for_each(const Slice& range, const auto& visit) const {
    for (auto at = std::prev(starts_.upper_bound(range.offset));
         std::next(at) != starts_.end() && at->first < range.end(); ++at) {
      const Bytes begin = std::max(at->first, range.offset);
      const Bytes end = std::min(std::next(at)->first, range.end());
      if (at->second != none) visit(Slice{Region::scratch, begin, end - begin}, at->second);
    }
  }

 private:
  std::map<Bytes, int> starts_{{0, none}};
};

class RoundBuilder {
 public:
  RoundBuilder(const IndexedTable& indexed, const Team& team, Rank rank, const Call& call,
               const RoundLayout& layout, Bytes round)
      : indexed_(indexed),
        table_(indexed.table),
        team_(team),
        rank_(rank),
        layout_(layout),
        stride_(round_up(layout.window, layout.unit)),
        input_(call.input.window(round * layout.window, layout.window)),
        output_(call.output.window(round * layout.window, layout.window)),
        data_(&data_of(call) == &call.input ? input_ : output_) {}

  std::vector<Tick> build() && {
    const std::vector<int>& own = indexed_.transfers_of[rank_];
    ticks_.resize((own.empty() ? 0 : table_.transfers[own.back()].tick) + 2);
    for (const int index : own) note_use(index);
    for (const int index : own) {
      if (part_of(table_.transfers[index]).length == 0) continue;
      table_.transfers[index].from == rank_ ? send(index) : receive(index);
    }
    copy_own_block();
    if (reduces(table_.op)) copy_finished_sums();
    coalesce(ticks_.front().before);
    for (std::size_t tick = 0; tick < ticks_.size(); ++tick) {
      // Reductions keep their order, and come before the copies of their results.
      coalesce(copies_[tick]);
      ticks_[tick].beside.insert(ticks_[tick].beside.end(), copies_[tick].begin(),
                                 copies_[tick].end());
      for (auto& [peer, meeting] : ticks_[tick].meetings) {
        coalesce(meeting.writes);
        // Posted writes that are still under way would slow down those to the next peer.
        meeting.is_acknowledged =
            meeting.always_grants && !ticks_[tick + 1].meetings.contains(peer);
      }
    }
    return std::move(ticks_);
  }

 private:
  /// Where the block starts out, if it does so on this rank.
  std::optional<Slice> source_of(int block) const {
    switch (table_.op) {
      case Op::allgather: return block == rank_ ? std::optional(input_.at(0)) : std::nullopt;
      case Op::broadcast: return rank_ == table_.root ? std::optional(output_.at(0)) : std::nullopt;
      case Op::scatter:
        return rank_ == table_.root ? std::optional(input_.at(block)) : std::nullopt;
      case Op::alltoall:
        if (block / table_.ranks != rank_) return std::nullopt;
        return input_.at(block % table_.ranks);
      default: return input_.at(block);
    }
  }

  /// Where the finished block belongs, if this rank needs it.
  std::optional<Slice> destination_of(int block) const {
    switch (table_.op) {
      case Op::scatter:
      case Op::reduce_scatter: return block == rank_ ? std::optional(output_.at(0)) : std::nullopt;
      case Op::reduce: return rank_ == table_.root ? std::optional(output_.at(0)) : std::nullopt;
      case Op::alltoall:
        if (block % table_.ranks != rank_) return std::nullopt;
        return output_.at(block / table_.ranks);
      default: return output_.at(block);
    }
  }

  /// The transfer's bytes, counted from the start of its block.
  Slice part_of(const Transfer& transfer) const {
    const Bytes length = data_.at(table_.op == Op::alltoall ? 0 : transfer.block).length;
    const auto offset_of = [&](int position) {
      return std::min(length,
                      position * divide_up(length, layout_.unit) / block_end * layout_.unit);
    };
    const Bytes begin = offset_of(transfer.begin);
    return {Region::scratch, begin, offset_of(transfer.end) - begin};
  }
  Slice part_of(const Transfer& transfer, const Slice& block) const {
    const Slice part = part_of(transfer);
    return block.window(part.offset, part.length);
  }
  Slice slot(int number) const { return scratch_at(number * stride_, stride_); }

  // Rounding may make a transfer one unit longer than its positions, so each has one to spare.
  Slice landing_of(int index) const {
    const Transfer& transfer = table_.transfers[index];
    const IndexedTable::Places& places = indexed_.places[index];
    if (!transfer.reduces || !layout_.has_inbox) return part_of(transfer, slot(places.target_slot));
    const Bytes units =
        places.earlier_positions * (stride_ / layout_.unit) / block_end + places.earlier_reductions;
    return scratch_at(indexed_.slots * stride_ + units * layout_.unit, part_of(transfer).length);
  }

  void note_use(int index) {
    const Transfer& transfer = table_.transfers[index];
    const IndexedTable::Places& places = indexed_.places[index];
    if (part_of(transfer).length == 0) return;
    if (transfer.from == rank_) {
      sent_[transfer.tick].push_back(part_of(transfer, slot(places.source_slot)));
      if (transfer.reduces) passed_on_.push_back(sent_[transfer.tick].back());
    } else if (transfer.reduces) {
      reduced_.set(part_of(transfer, slot(places.target_slot)), transfer.tick);
    }
  }

  // Data leaves straight from the caller's memory, unless the link cannot reach that or a peer's
  // data is added to it first.
  void send(int index) {
    const Transfer& transfer = table_.transfers[index];
    Slice from = part_of(transfer, slot(indexed_.places[index].source_slot));
    const bool is_result = table_.op == Op::allreduce && !transfer.reduces;
    if (const auto source = is_result ? std::nullopt : source_of(transfer.block)) {
      bool is_staged = team_.link(rank_, transfer.to).scratch_only;
      reduced_.for_each(from, [&](const Slice&, int) { is_staged = true; });
      if (is_staged) ticks_.front().before.push_back({from, part_of(transfer, *source)});
      if (!is_staged) from = part_of(transfer, *source);
    }
    meeting_with(transfer.to, transfer.tick)
        .writes.push_back({landing_of(index), from, transfer.reduces && !layout_.has_inbox});
  }

  void receive(int index) {
    const Transfer& transfer = table_.transfers[index];
    const Slice data = part_of(transfer, slot(indexed_.places[index].target_slot));
    Meeting& meeting = meeting_with(transfer.from, transfer.tick);
    const bool is_needed_next =
        transfer.reduces || std::ranges::any_of(sent_[transfer.tick + 1], [&](const Slice& sent) {
          return overlap(sent, data);
        });
    if (transfer.reduces) {
      ticks_.front().before.push_back({data, part_of(transfer, source_of(transfer.block).value())});
      Tick& next = ticks_[transfer.tick + 1];
      if (layout_.has_inbox) {
        (table_.rests_after_reducing ? next.beside : next.before)
            .push_back({data, landing_of(index), reducing});
      }
    } else if (const auto destination = destination_of(transfer.block)) {
      const bool is_late = meeting.may_arrive_late && !is_needed_next;
      copies_[transfer.tick + (is_late ? 2 : 1)].push_back({part_of(transfer, *destination), data});
    }
    if (is_needed_next) meeting.may_arrive_late = false;
  }

  // Near the end, late data would leave more to copy once the links are idle.
  Meeting& meeting_with(Rank peer, int tick) {
    const bool is_posted = team_.link(rank_, peer).posted;
    const Meeting usual{.may_arrive_late = !is_posted && tick + 3 < std::ssize(ticks_),
                        .always_grants = is_posted && !table_.is_steady};
    return ticks_[tick].meetings.try_emplace(peer, usual).first->second;
  }

  void copy_own_block() {
    if (reduces(table_.op) || table_.op == Op::broadcast) return;
    const int block = table_.op == Op::alltoall ? rank_ * table_.ranks + rank_ : rank_;
    if (const std::optional<Slice> source = source_of(block); source && source->length > 0) {
      copies_[0].push_back({destination_of(block).value(), *source});
    }
  }

  // A sum is finished if this rank does not pass it on to be added to another.
  void copy_finished_sums() {
    for (const Slice& passed : passed_on_) reduced_.set(passed, LastTicks::none);
    for (int block = 0; block < table_.blocks(); ++block) {
      const Slice whole = slot(block);
      reduced_.for_each(whole, [&](const Slice& part, int tick) {
        copies_[tick + 1].push_back(
            {destination_of(block).value().window(part.offset - whole.offset, part.length), part});
      });
    }
  }

  const IndexedTable& indexed_;
  const TransferTable& table_;
  const Team& team_;
  Rank rank_;
  RoundLayout layout_;
  Bytes stride_;
  Blocks input_;
  Blocks output_;
  /// The one of those two that has the length of every block.
  const Blocks& data_;
  std::vector<Tick> ticks_;
  /// By tick: the scratch that this rank sends, and its copies to the output.
  std::unordered_map<std::size_t, std::vector<Slice>> sent_;
  std::unordered_map<std::size_t, std::vector<Move>> copies_;
  /// The scratch that peers reduce into, and that which this rank sends to be reduced.
  LastTicks reduced_;
  std::vector<Slice> passed_on_;
};

}  // namespace

IndexedTable::IndexedTable(TransferTable indexed)
    : table(std::move(indexed)), transfers_of(table.ranks) {
  // An AlltoAll has too many blocks for each to have a slot on every rank.
  std::vector<std::unordered_map<int, int>> slots_of(table.ranks);
  const auto slot_of = [&](Rank rank, int block) {
    if (table.op != Op::alltoall) return block;
    return slots_of[rank].try_emplace(block, slots_of[rank].size()).first->second;
  };
  std::vector<Places> inboxes(table.ranks);
  std::vector<std::set<Rank>> peers_of(table.ranks);
  slots = table.op == Op::alltoall ? 1 : table.blocks();
  places.reserve(table.transfers.size());
  for (const Transfer& transfer : table.transfers) {
    for (const auto& [rank, peer] :
         {std::pair(transfer.from, transfer.to), std::pair(transfer.to, transfer.from)}) {
      transfers_of[rank].push_back(static_cast<int>(places.size()));
      peers_of[rank].insert(peer);
      peers = std::max(peers, static_cast<int>(peers_of[rank].size()));
    }
    Places& inbox = inboxes[transfer.to];
    Places& own = places.emplace_back(inbox);
    own.source_slot = slot_of(transfer.from, transfer.block);
    own.target_slot = slot_of(transfer.to, transfer.block);
    slots = std::max({slots, own.source_slot + 1, own.target_slot + 1});
    if (!transfer.reduces) continue;
    reductions = std::max(reductions, ++inbox.earlier_reductions);
    reduced_positions =
        std::max(reduced_positions, inbox.earlier_positions += transfer.end - transfer.begin);
  }
}

bool reduces_in_flight(const Team& team, const Call& call) {
  return team.determinism() == Determinism::none &&
         team.shape().all.link.reduces(call.type, call.reduction);
}

RoundLayout layout_of(const IndexedTable& indexed, const Team& team, const Call& call) {
  RoundLayout layout{.has_inbox = reduces(call.op) && !reduces_in_flight(team, call)};
  const Bytes element = size_of(call.type);
  const Bytes longest = data_of(call).longest();
  const Bytes spare_units = layout.has_inbox ? indexed.reductions : 0;
  const Bytes positions =
      Bytes{block_end} * indexed.slots + (layout.has_inbox ? indexed.reduced_positions : 0);
  for (const Bytes unit : {unit_of(team, call), element}) {
    const Bytes units = all_scratch(team).length / unit;
    const Bytes room = (units - std::min(units, spare_units)) * block_end / positions;
    if (room == 0) continue;
    const Bytes needed = divide_up(longest, unit);
    layout.unit = unit;
    layout.rounds = divide_up(needed, room);
    layout.window = std::max<Bytes>(1, divide_up(needed, std::max<Bytes>(1, layout.rounds))) * unit;
    if (layout.window >= fewest_aligned_units * unit) break;
  }
  return layout;
}

std::vector<Tick> ticks_of_round(const IndexedTable& indexed, const Team& team, Rank rank,
                                 const Call& call, const RoundLayout& layout, Bytes round) {
  return RoundBuilder(indexed, team, rank, call, layout, round).build();
}

}  // namespace plait::forest
