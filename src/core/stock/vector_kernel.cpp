// HCCL's kernels for the vector cores (AIV). A rank uses one core for itself and one for each peer,
// and each core is a lane here. A rank copies its data to its own scratch, and the peers read it
// from there.
//
// On a full mesh, each kernel costs that copy and one read. A two-shot AllReduce and a long
// Broadcast read twice.
#include "core/stock/vector_kernel.hpp"

#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/fabric/view.hpp"

namespace plait {
namespace {

// The longest AllReduce in which every rank reads the whole buffer of every other.
constexpr Bytes longest_one_shot = 64 * KiB;
// What a core's own buffer holds. All ranks read a Broadcast up to this length from the root.
constexpr Bytes core_buffer = 190 * KiB;
constexpr int broadcast_cores_for_two = 2;
constexpr int vector_cores = 48;

// The kernels stage in the input half of the HCCL buffer, with a slot for each rank.
Bytes slot_room(const Team& team, const Call& call) {
  return round_down(all_scratch(team).length / 2 / team.size(), size_of(call.type));
}

// The lanes that stand for one rank's vector cores, and the signals and transfers on them.
class CoreLanes {
 public:
  using Slices = std::function<Slice(Rank)>;

  explicit CoreLanes(Fabric& fabric)
      : fabric_(fabric),
        count_(std::min({fabric.size(), fabric.limits().lanes, signals_per_channel})) {
    for (int turn = 1; turn < fabric.size(); ++turn) {
      peers_.push_back(wrap(fabric.rank() + turn, fabric.size()));
    }
  }

  const std::vector<Rank>& peers() const { return peers_; }
  Lane own() const { return static_cast<Lane>(count_ > 1 ? 1 : 0); }
  // The lane that serves a peer. If there are too few, peers share all lanes but `own`.
  Lane of(Rank peer) const {
    const int lane = wrap(peer - fabric_.rank() - 1, fabric_.size()) % std::max(1, count_ - 1);
    return static_cast<Lane>(lane == 0 ? 0 : lane + 1);
  }

  // Starts every lane. Signal 0 is free for that, since the round before has joined all lanes.
  void start() const {
    for (int lane = 0; lane < count_; ++lane) tell(Lane::main, static_cast<Lane>(lane), 0);
  }
  // Makes every lane wait for what `from` has done so far.
  void tell_all(Lane from) const {
    for (int lane = 0; lane < count_; ++lane) tell(from, static_cast<Lane>(lane), lane);
  }
  // Makes `to` wait for what every lane has done so far.
  void hear_all(Lane to) const {
    for (int lane = 0; lane < count_; ++lane) tell(static_cast<Lane>(lane), to, lane);
  }

  void offer(Rank peer) const { fabric_.signal(of(peer), peer, LaneScope::ready); }
  void fetch(Rank peer, Slice to, Slice remote, bool reduces = false) const {
    fabric_.wait(of(peer), peer, LaneScope::ready);
    if (reduces) {
      fabric_.read_reduce(of(peer), peer, to, remote);
    } else {
      fabric_.read(of(peer), peer, to, remote);
    }
    fabric_.signal(of(peer), peer, LaneScope::done);
  }
  void send(Rank peer, Slice remote, Slice from) const {
    fabric_.wait(of(peer), peer, LaneScope::ready);
    fabric_.write(of(peer), peer, remote, from);
    fabric_.signal(of(peer), peer, LaneScope::done);
  }
  void reclaim(Rank peer) const { fabric_.wait(of(peer), peer, LaneScope::done); }

  // Offers scratch to all peers, and reads from each.
  void swap(const Slices& to, const Slices& remote, bool reduces = false) const {
    for (const Rank peer : peers_) offer(peer);
    for (const Rank peer : peers_) fetch(peer, to(peer), remote(peer), reduces);
    for (const Rank peer : peers_) reclaim(peer);
  }

 private:
  void tell(Lane from, Lane to, int signal) const {
    if (from == to) return;
    fabric_.signal(from, to, static_cast<Signal>(signal));
    fabric_.wait(to, static_cast<Signal>(signal));
  }

  Fabric& fabric_;
  int count_;
  std::vector<Rank> peers_;
};

class VectorKernel {
 public:
  VectorKernel(Fabric& fabric, const Team& team, const Call& call)
      : fabric_(fabric),
        call_(call),
        cores_(fabric),
        me_(fabric.rank()),
        element_(size_of(call.type)),
        room_(slot_room(team, call)),
        one_shot_limit_(team.shape().islands.count() == 1 ? std::min(longest_one_shot, room_) : 0),
        window_(has_shares(call.op) || is_alltoall(call.op) ? room_ : room_ * (team.size() - 1)) {}

  void run() {
    if (reduces(call_.op) && fabric_.size() > 2) fabric_.allow_unordered_reductions();
    for (; skip_ < std::max(call_.input.longest(), call_.output.longest()); skip_ += window_) {
      cores_.start();
      round();
      cores_.hear_all(Lane::main);
    }
  }

 private:
  Slice in(Rank block = 0) const { return call_.input.at(block).window(skip_, window_); }
  Slice out(Rank block = 0) const { return call_.output.at(block).window(skip_, window_); }
  Slice slot(Rank rank, Slice like) const { return scratch_at(rank * room_, like.length); }

  void round() const {
    if (is_alltoall(call_.op)) return all_to_all();
    if (has_shares(call_.op)) return reduces(call_.op) ? reduce_scatter() : all_gather();
    if (call_.op == Op::allreduce) {
      if (in().length > one_shot_limit_) return two_shots();
      return fabric_.size() == 2 ? one_shot_of_two() : one_shot();
    }
    if (out().length <= core_buffer) return star();
    return fabric_.size() == 2 ? stream_to_peer() : spread();
  }

  void all_gather() const {
    fabric_.copy(cores_.own(), slot(0, in()), in());
    cores_.tell_all(cores_.own());
    fabric_.copy(cores_.own(), out(me_), in());
    cores_.swap([&](Rank peer) { return out(peer); },
                [&](Rank peer) { return slot(0, out(peer)); });
  }

  void reduce_scatter() const {
    for (const Rank peer : cores_.peers()) {
      fabric_.copy(cores_.of(peer), slot(peer, in(peer)), in(peer));
    }
    fabric_.copy(cores_.own(), out(), in(me_));
    cores_.tell_all(cores_.own());
    cores_.swap([&](Rank) { return out(); }, [&](Rank) { return slot(me_, out()); }, reducing);
  }

  // HCCL adds in the order of arrival, which leaves the ranks with different bits. Plait promises
  // equal bits, so this adds in a fixed order.
  void one_shot() const {
    const Blocks slots = Blocks::strided(slot(0, in()), fabric_.size(), in().length);
    const auto staged = [&](Rank owner) { return slots.at(owner); };
    fabric_.copy(cores_.own(), staged(me_), in());
    cores_.tell_all(cores_.own());
    cores_.swap(staged, staged);
    cores_.hear_all(cores_.own());
    for (int left = slots.size(); left > 1; left -= left / 2) {
      fabric_.reduce(cores_.own(), span_of(slots, 0, left / 2),
                     span_of(slots, left - left / 2, left / 2));
    }
    fabric_.copy(cores_.own(), out(), staged(0));
  }

  void one_shot_of_two() const {
    fabric_.copy(cores_.own(), slot(0, in()), in());
    fabric_.copy(cores_.own(), out(), in());
    cores_.tell_all(cores_.own());
    cores_.swap([&](Rank) { return out(); }, [&](Rank) { return slot(0, out()); }, reducing);
  }

  void two_shots() const {
    const Blocks from = Blocks::split(in(), fabric_.size(), element_);
    const Blocks to = Blocks::split(out(), fabric_.size(), element_);
    const auto staged = [&](Rank owner) { return slot(owner, from.at(owner)); };
    for (const Rank peer : cores_.peers())
      fabric_.copy(cores_.of(peer), staged(peer), from.at(peer));
    fabric_.copy(cores_.own(), staged(me_), from.at(me_));
    cores_.tell_all(cores_.own());
    cores_.swap([&](Rank) { return staged(me_); }, [&](Rank) { return staged(me_); }, reducing);

    cores_.hear_all(cores_.own());
    cores_.tell_all(cores_.own());
    fabric_.copy(cores_.own(), to.at(me_), staged(me_));
    cores_.swap([&](Rank peer) { return to.at(peer); }, staged);
  }

  // Only the two ends know a block's length, so an empty one needs no handshake.
  void all_to_all() const {
    fabric_.copy(cores_.own(), out(me_), in(me_));
    for (const Rank peer : cores_.peers()) {
      fabric_.copy(cores_.of(peer), slot(peer, in(peer)), in(peer));
      if (in(peer).length > 0) cores_.offer(peer);
    }
    for (const Rank peer : cores_.peers()) {
      if (out(peer).length > 0) cores_.fetch(peer, out(peer), slot(me_, out(peer)));
    }
    for (const Rank peer : cores_.peers()) {
      if (in(peer).length > 0) cores_.reclaim(peer);
    }
  }

  void star() const {
    if (me_ != call_.root) return cores_.fetch(call_.root, out(), slot(0, out()));
    fabric_.copy(cores_.own(), slot(0, out()), out());
    cores_.tell_all(cores_.own());
    for (const Rank peer : cores_.peers()) cores_.offer(peer);
    for (const Rank peer : cores_.peers()) cores_.reclaim(peer);
  }

  // A core moves a long Broadcast one piece at a time, through its own buffer, and raises a flag
  // for each. A single peer reads each piece while the root stages the next.
  void stream_to_peer() const {
    constexpr Bytes piece = broadcast_cores_for_two * core_buffer;
    const Rank peer = 1 - me_;
    const Slice staged = slot(0, out());
    const auto stage = [&](Bytes skip) {
      fabric_.copy(cores_.of(peer), staged.window(skip, piece), out().window(skip, piece));
    };
    if (me_ == call_.root) stage(0);
    for (Bytes skip = 0; skip < staged.length; skip += piece) {
      if (me_ != call_.root) {
        cores_.fetch(peer, out().window(skip, piece), staged.window(skip, piece));
        continue;
      }
      cores_.offer(peer);
      stage(skip + piece);
      cores_.reclaim(peer);
    }
  }

  // A long Broadcast to several peers. Each gets one part from the root, and reads the other parts
  // from the ranks that got those. One core both receives a piece and stores it, which limits the
  // rate. HCCL's root copies to scratch while the others read, which takes as long as the direct
  // writes here.
  void spread() const {
    const Rank root = call_.root;
    const Blocks parts = Blocks::split(out(), fabric_.size() - 1, element_);
    const auto piece = [&](Rank owner, Bytes skip) {
      return parts.at(owner > root ? owner - 1 : owner).window(skip, core_buffer);
    };
    const auto staged = [&](Rank owner, Bytes skip) {
      return scratch_at(owner * room_ + skip, piece(owner, skip).length);
    };
    std::vector<Rank> others = cores_.peers();
    std::erase(others, root);
    // While one piece comes from the root, the ranks read the piece before it from each other.
    for (Bytes skip = 0; skip < parts.longest() + core_buffer; skip += core_buffer) {
      if (skip > 0) {
        cores_.hear_all(Lane::main);
        cores_.start();
      }
      if (skip < parts.longest() && me_ == root) {
        for (const Rank peer : others) cores_.send(peer, staged(peer, skip), piece(peer, skip));
      } else if (skip < parts.longest()) {
        cores_.offer(root);
        cores_.reclaim(root);
        fabric_.copy(cores_.of(root), piece(me_, skip), staged(me_, skip));
      }
      if (me_ == root || skip == 0) continue;
      const Bytes before = skip - core_buffer;
      for (const Rank peer : others) cores_.offer(peer);
      for (const Rank peer : others) cores_.fetch(peer, piece(peer, before), staged(peer, before));
      for (const Rank peer : others) cores_.reclaim(peer);
    }
  }

  Fabric& fabric_;
  const Call& call_;
  CoreLanes cores_;
  Rank me_;
  Bytes element_;
  Bytes room_;
  Bytes one_shot_limit_;
  // How much of each block a round takes, and where this round begins.
  Bytes window_;
  Bytes skip_ = 0;
};

std::optional<std::string> vector_kernel_obstacle(const Team& team, const Call& call) {
  const bool has_kernel =
      has_root(call.op) ? call.op == Op::broadcast
                        : call.op == Op::allreduce || has_shares(call.op) || is_alltoall(call.op);
  if (!has_kernel) return not_served(call);
  const Link& link = team.shape().all.link;
  if (team.size() == 1 || !link.reads || link.scratch_only || link.posted) {
    return "it needs peers whose memory it can read over HCCS";
  }
  if (reduces(call.op) && !link.reduces(call.type, call.reduction)) {
    return "a vector core has no atomic operation for this type and operator";
  }
  if (reduces(call.op) && team.size() > 2 && team.determinism() != Determinism::none) {
    return "its reductions run in any order";
  }
  if (slot_room(team, call) == 0) return scratch_too_small(team);
  return too_many_channels(team, team.size() - 1);
}

}  // namespace

Algorithm vector_kernel() {
  return {"hccl-aiv", "the vendor's kernels for vector cores", vector_kernel_obstacle,
          [](Fabric& fabric, const Team& team, const Call& call) {
            VectorKernel(fabric, team, call).run();
          }};
}

int cores_per_peer(const Team& team, const Call& call, int most_in_alltoall) {
  if (is_alltoall(call.op)) return std::clamp(vector_cores / team.size(), 1, most_in_alltoall);
  const bool long_broadcast = call.op == Op::broadcast && call.output.longest() > core_buffer;
  return long_broadcast && team.size() == 2 ? broadcast_cores_for_two : 1;
}

}  // namespace plait
