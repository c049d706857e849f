#include "core/verify/specimens.hpp"

#include <utility>

#include "core/base/arithmetic.hpp"
#include "plait/error.hpp"

namespace plait::verify {
namespace {

class Notebook final : public Fabric {
 public:
  Notebook(const Hardware& hardware, Rank rank) : hardware_(hardware), rank_(rank) {}

  Rank rank() const override { return rank_; }
  int size() const override { return hardware_.ranks; }
  Link link(Rank peer) const override { return hardware_.link(rank_, peer); }
  const Limits& limits() const override { return hardware_.limits; }
  void allow_unordered_reductions() override { schedule.deterministic = false; }

  Schedule schedule;

 private:
  void enqueue(const Task& task) override { schedule.passages.push_back({.body = {task}}); }
  void enqueue_repeat(const Passage& passage) override { schedule.passages.push_back(passage); }

  const Hardware& hardware_;
  Rank rank_;
};

Slice parcel_for(const Call& call, Rank peer, Region region) {
  for (const Parcel& parcel : call.parcels) {
    if (parcel.peer == peer && parcel.slice.region == region) return parcel.slice;
  }
  return {};
}

Slice block_for(const Call& call, Rank rank, Rank peer) {
  if (is_point_to_point(call.op)) return parcel_for(call, peer, Region::input);
  if (has_root(call.op) && rank != call.root) return {};
  if (call.op == Op::broadcast) return call.output.at(0);
  return call.input.at(call.input.size() > 1 ? peer : 0);
}

Slice block_from(const Call& call, Rank peer) {
  if (is_point_to_point(call.op)) return parcel_for(call, peer, Region::output);
  if (has_root(call.op) && peer != call.root) return {};
  return call.output.at(call.output.size() > 1 ? peer : 0);
}

}  // namespace

Hardware hardware_of(int ranks, Link link, Limits limits) {
  return {ranks, [link](Rank, Rank) { return link; }, limits};
}

Schedule schedule_of(const Program& program, const Hardware& hardware, Rank rank,
                     const Call& call) {
  Notebook notebook(hardware, rank);
  program(notebook, call);
  return std::move(notebook.schedule);
}

Subject subject_of(const Program& program, const Hardware& hardware, const Collective& collective) {
  const Calls calls(collective, hardware.ranks);
  return {calls, [=](Rank rank) { return schedule_of(program, hardware, rank, calls(rank)); }};
}

std::string violation_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const RuleViolation& violation) {
    return violation.what();
  }
  return {};
}

void exchange(Fabric& fabric, const Peer& to, const Peer& from, const Operand& remote,
              const Operand& local, bool reduce) {
  fabric.signal(main_lane, from, ready);
  fabric.wait(main_lane, to, ready);
  if (reduce) {
    fabric.write_reduce(main_lane, to, remote, local);
  } else {
    fabric.write(main_lane, to, remote, local);
  }
  fabric.signal(main_lane, to, sent);
  fabric.wait(main_lane, from, sent);
  fabric.signal(main_lane, from, taken);
  fabric.wait(main_lane, to, taken);
}

void ring_allreduce(Fabric& fabric, const Call& call) {
  const int ranks = fabric.size();
  const Rank next = wrap(fabric.rank() + 1, ranks);
  const Rank previous = wrap(fabric.rank() - 1, ranks);
  const Slice whole = scratch(0, call.input.total());
  const Blocks blocks = Blocks::split(whole, ranks, size_of(call.type));
  fabric.copy(main_lane, whole, call.input.at(0));
  for (const int phase : {0, 1}) {
    fabric.repeat(ranks - 1, [&](Index step) {
      const Operand block = blocks[fabric.rank() + phase - step];
      exchange(fabric, next, previous, block, block, phase == 0);
    });
  }
  fabric.copy(main_lane, call.output.at(0), whole);
}

void mesh_allreduce(Fabric& fabric, const Call& call) {
  const Bytes length = call.input.total();
  const auto slot = [&](Rank rank) { return scratch(rank * length, length); };
  fabric.copy(main_lane, slot(fabric.rank()), call.input.at(0));
  for (int distance = 1; distance < fabric.size(); ++distance) {
    const Rank peer = wrap(fabric.rank() + distance, fabric.size());
    const auto lane = static_cast<Lane>(distance);
    fabric.signal(main_lane, lane, ready);
    fabric.wait(lane, ready);
    fabric.signal(lane, peer, ready);
    fabric.wait(lane, peer, ready);
    fabric.read(lane, peer, slot(peer), slot(peer));
    fabric.signal(lane, peer, taken);
    fabric.wait(lane, peer, taken);
    fabric.signal(lane, main_lane, static_cast<Signal>(distance));
  }
  for (int distance = 1; distance < fabric.size(); ++distance) {
    fabric.wait(main_lane, static_cast<Signal>(distance));
  }
  fabric.copy(main_lane, call.output.at(0), slot(0));
  for (Rank rank = 1; rank < fabric.size(); ++rank) {
    fabric.reduce(main_lane, call.output.at(0), slot(rank));
  }
}

void direct_moves(Fabric& fabric, const Call& call) {
  constexpr Bytes inbox = 4096;
  const Rank rank = fabric.rank();
  for (int distance = 1; distance < fabric.size(); ++distance) {
    const Rank to = wrap(rank + distance, fabric.size());
    const Rank from = wrap(rank - distance, fabric.size());
    const Slice out = block_for(call, rank, to);
    const Slice in = block_from(call, from);
    fabric.copy(main_lane, scratch(0, out.length), out);
    exchange(fabric, to, from, scratch(inbox, out.length), scratch(0, out.length));
    fabric.copy(main_lane, in, scratch(inbox, in.length));
  }
  fabric.copy(main_lane, block_from(call, rank), block_for(call, rank, rank));
}

}  // namespace plait::verify
