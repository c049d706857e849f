// Striped Scatter. The root divides the other islands' stripes among the ranks of its own island,
// which are called carriers. Each carrier sends its stripes to their islands, where the rank that
// receives one scatters its shares over the mesh. The stripes travel in chunks, so that the mesh
// and the NICs work at the same time.
//
// With d ranks in the root's island it costs n/d * beta of the slower of a mesh link and a NIC,
// plus one chunk. There is a task for each stripe, not for each share, and islands may differ in
// size.
#include <algorithm>

#include "core/algorithms/pattern.hpp"
#include "core/algorithms/striped.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {
namespace {

// A carrier's buffer fills in one tick and drains in the next.
constexpr int carrier_buffers = 2;

// `other` numbers the islands from 0, starting after the root's. They go to the carriers in turn.
class StripedScatter {
 public:
  StripedScatter(int least_chunks, const Team& team, const Call& call)
      : team_(team),
        call_(call),
        islands_(team.shape().islands),
        carriers_(islands_.group(call.root)),
        others_(islands_.count() - 1),
        buffers_(buffers_in(all_scratch(team), carrier_buffers + 1, team, call)) {
    const Bytes room = buffers_.longest() / islands_.largest;
    const auto rows = static_cast<int>(divide_up(others_, carriers_.size()));
    // Shares are cut only where whole stripes would make too few chunks, or not fit.
    window_ = window_for(call.input.longest(), room, std::max(1, least_chunks / rows), team, call);
    if (window_ == 0) return;
    depth_ = static_cast<int>(std::min<Bytes>(room / window_, divide_up(rows, least_chunks)));
    per_window_ = static_cast<int>(divide_up(rows, depth_));
    windows_ = divide_up(call.input.longest(), window_);
  }

  bool fits() const { return window_ > 0 && windows_ * per_window_ <= most_windows; }

  void run(LaneScope& scope) const {
    const int windows = static_cast<int>(windows_);
    if (islands_.group_of[scope.fabric().rank()] != islands_.group_of[call_.root]) {
      return scope.pipeline(windows, {{stage(0, this, &StripedScatter::receive)},
                                      {stage(1, this, &StripedScatter::hand_round)}});
    }
    scope.pipeline(windows * per_window_, {{stage(1, this, &StripedScatter::send)},
                                           {stage(0, this, &StripedScatter::deal),
                                            stage(1, this, &StripedScatter::serve_home)}});
  }

 private:
  void deal(LaneScope& scope, int chunk) const {
    const int me = islands_.position_of[scope.fabric().rank()];
    Exchange step;
    const auto for_each_stripe = [&](int carrier, const auto& visit) {
      for (const int other : carried(chunk, carrier)) {
        const Slice place = slot(chunk, other);
        visit(place, UserView(stripe(other, chunk / per_window_), place.offset));
      }
    };
    if (me != carriers_.me) {
      for_each_stripe(me, [&](Slice place, const UserView&) { step.receive(call_.root, place); });
      return scope.exchange(step);
    }
    for (int turn = 1; turn < carriers_.size(); ++turn) {
      const int carrier = wrap(me + turn, carriers_.size());
      for_each_stripe(carrier, [&](Slice place, const UserView& input) {
        input.send(step, carriers_[carrier], place, !reducing);
      });
    }
    scope.concurrently(
        {[&](LaneScope& s) {
           for_each_stripe(me, [&](Slice place, const UserView& input) { input.load(s, place); });
         },
         [&](LaneScope& s) { s.exchange_in_parallel(step); }});
  }

  void send(LaneScope& scope, int chunk) const {
    Exchange step;
    for (const int other : carried(chunk, islands_.position_of[scope.fabric().rank()])) {
      const Slice source = slot(chunk, other);
      step.send(island(other).at(receiver(other)), inbox(chunk / per_window_, source.length),
                source);
    }
    scope.exchange_in_parallel(step);
  }

  // The root's own island gets its shares beside the last chunk of each window.
  void serve_home(LaneScope& scope, int chunk) const {
    if (chunk % per_window_ != per_window_ - 1) return;
    scatter_in_island(scope, chunk / per_window_, carriers_.me, buffers_.at(carrier_buffers));
  }

  void receive(LaneScope& scope, int window) const {
    const Rank me = scope.fabric().rank();
    const int other = other_of(me);
    if (islands_.position_of[me] != receiver(other)) return;
    scope.exchange(Exchange().receive(carriers_[other % carriers_.size()],
                                      inbox(window, stripe(other, window).total())));
  }

  void hand_round(LaneScope& scope, int window) const {
    scatter_in_island(scope, window, receiver(other_of(scope.fabric().rank())),
                      buffers_.at(window % carrier_buffers));
  }

  // The stripe starts in `area` on the rank at `source`, or in the input if that is the root.
  void scatter_in_island(LaneScope& scope, int window, int source, Slice area) const {
    const Rank me = scope.fabric().rank();
    const Group group = islands_.group(me);
    const Blocks shares = stripe(other_of(me), window);
    const Blocks blocks = shares.packed_at(Region::scratch, area.offset);
    const Slice mine = blocks.at(group.me);
    const Phase phase{scope, group, Workspace::within(area, shares.total(), team_, call_),
                      me == call_.root ? UserView(shares, area.offset) : UserView(),
                      UserView(call_.output.window(window * window_, window_), mine.offset)};
    if (group.size() > 1) return patterns::mesh().scatter(phase, blocks, source);
    phase.load(mine);
    phase.store(mine);
  }

  std::vector<int> carried(int chunk, int carrier) const {
    const int first = chunk % per_window_ * depth_ * carriers_.size();
    const int end = std::min(others_, first + depth_ * carriers_.size());
    std::vector<int> found;
    for (int other = first + carrier; other < end; other += carriers_.size())
      found.push_back(other);
    return found;
  }
  // The number of a rank's island, in which the root's own comes last.
  int other_of(Rank rank) const {
    return wrap(islands_.group_of[rank] - islands_.group_of[call_.root] - 1, islands_.count());
  }
  const Ranks& island(int other) const {
    return islands_.groups[(islands_.group_of[call_.root] + 1 + other) % islands_.count()];
  }
  // The position that receives an island's stripe: the carrier's own, if the island is that large.
  int receiver(int other) const { return other % carriers_.size() % island(other).size(); }

  // One window of an island's shares, as slices of the root's input. All ranks know their lengths.
  Blocks stripe(int other, int window) const {
    std::vector<Slice> slices;
    slices.reserve(island(other).size());
    for (int position = 0; position < island(other).size(); ++position) {
      slices.push_back(
          call_.input.at(island(other).at(position)).window(window * window_, window_));
    }
    return Blocks(std::move(slices));
  }
  Slice slot(int chunk, int other) const {
    return buffers_.at(chunk % carrier_buffers)
        .window(other / carriers_.size() % depth_ * window_ * islands_.largest,
                stripe(other, chunk / per_window_).total());
  }
  Slice inbox(int window, Bytes length) const {
    return buffers_.at(window % carrier_buffers).window(0, length);
  }

  const Team& team_;
  const Call& call_;
  const Grouping& islands_;
  Group carriers_;  // The root's island, as the root sees it.
  int others_;
  Blocks buffers_;    // The last is for the shares of the root's island.
  Bytes window_ = 0;  // How much of each share travels at once.
  Bytes windows_ = 0;
  int depth_ = 0;       // The most stripes that a carrier takes in a chunk.
  int per_window_ = 0;  // The chunks that one window takes.
};

}  // namespace

std::optional<std::string> striped_scatter_obstacle(const Team& team, const Call& call) {
  const Grouping& islands = team.shape().islands;
  if (islands.count() == 1) return single_island();
  if (!StripedScatter(1, team, call).fits()) return scratch_too_small(team);
  const int carriers = islands.group(call.root).size();
  return too_many_channels(
      team, static_cast<int>(divide_up(islands.count(), carriers)) + islands.largest);
}

void run_striped_scatter(int chunks, Fabric& fabric, const Team& team, const Call& call) {
  LaneScope scope = main_scope(fabric, team, call, plait_policy);
  StripedScatter(chunks, team, call).run(scope);
}

}  // namespace plait
