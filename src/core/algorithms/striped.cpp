// Striped AllGather. Each island first gathers its own shares, which make its stripe. Fetching the
// other islands' stripes is then divided among its ranks. A rank gets its first stripe from the
// island that owns it, and the rest by recursive doubling along its rail, with ever nearer ranks.
// It then shares them over the mesh, while the next chunk of stripes crosses the network.
// ReduceScatter is the same backwards.
//
// With s islands of d ranks it costs n/d * beta of the slower of a mesh link and a NIC, plus one
// chunk. A layered algorithm needs a task for each share in each chunk, and this only one for each
// stripe. Stripes are numbered by their distance from the rank's own island, so all islands run the
// same tasks for any s, and the steps that carry most are between neighbours.
#include "core/algorithms/striped.hpp"

#include <algorithm>
#include <bit>

#include "core/algorithms/pattern.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait {
namespace {

// A chunk is on the mesh in one tick and on the network in the next, or the other way round.
constexpr int striped_buffers = 2;

// How a call is cut into rounds, each of a window of every share, and a round into chunks.
struct StripedLayout {
  StripedLayout(int least_chunks, const Team& team, const Call& call) {
    const Grouping& islands = team.shape().islands;
    const int ranks = islands.largest;
    const int others = islands.count() - 1;
    // The island's own stripe has an area too. It could be smaller, but equal areas are simpler.
    areas = buffers_in(all_scratch(team), striped_buffers + 1, team, call);
    const bool in_flight = team.determinism() == Determinism::none &&
                           team.shape().all.link.reduces(call.type, call.reduction);
    const Bytes room =
        Workspace::capacity(areas.longest(), reduces(call.op) && !in_flight ? 1 : 0, team, call);
    window = window_for(data_of(call).longest(), room / ranks / ranks, 1, team, call);
    if (window == 0) return;
    const auto rows = static_cast<Bytes>(divide_up(others, ranks));
    depth = static_cast<int>(
        std::min(room / ranks / ranks / window, divide_up(rows, static_cast<Bytes>(least_chunks))));
    chunks = static_cast<int>(divide_up(divide_up(others, ranks), depth));
  }

  Blocks areas;
  /// It is 0 if scratch is too small.
  Bytes window = 0;
  /// The most stripes that a rank carries in a chunk.
  int depth = 0;
  int chunks = 0;
};

// The stripes that one rail carries in a chunk, in the order in which doubling appends them.
struct Carried {
  Carried(int nearest, int count) : step(count == 2 ? -1 : 1) {
    if (count > 0) distances.push_back(step > 0 ? nearest : nearest + 1);
    for (int hop = static_cast<int>(std::bit_ceil(static_cast<unsigned>(count))) / 2; hop > 0;
         hop /= 2) {
      Doubling& doubling = doublings.emplace_back(step * hop, static_cast<int>(distances.size()));
      for (int slot = 0; slot < doubling.held; ++slot) {
        const int distance = distances[slot] + doubling.distance;
        if (distance < nearest + count) {
          distances.push_back(distance);
        } else {
          doubling.left_out = slot;
        }
      }
    }
  }

  // The rank `distance` islands on sends all that it holds, except perhaps its farthest stripe.
  struct Doubling {
    Doubling(int apart, int slots) : distance(apart), held(slots), left_out(slots) {}
    int distance;
    int held;
    int left_out;
  };

  // 1, or -1 to take exactly two stripes in reverse. In order, their two tasks on the mesh would
  // merge into one, except on the island where the numbers wrap round. That island would then
  // differ from the others, which keeps the simulator from treating all alike.
  int step;
  std::vector<int> distances;
  std::vector<Doubling> doublings;
};

// One round, as one rank runs it.
class Striped {
 public:
  Striped(const StripedLayout& layout, const Team& team, const Call& call, Rank me, Bytes skip)
      : layout_(layout),
        team_(team),
        call_(call),
        islands_(team.shape().islands),
        home_(islands_.group(me)),
        rail_(team.shape().rails.group(me)),
        shares_(data_of(call).window(skip, layout.window)),
        own_share_((reduces(call.op) ? call.output : call.input).window(skip, layout.window)),
        stripe_(shares_.longest() * home_.size()),
        own_space_(Workspace::within(layout.areas.at(striped_buffers), stripe_, team, call)),
        own_blocks_(Blocks::split(own_space_.work, home_.size(), shares_.longest())) {}

  void all_gather(LaneScope& scope) const {
    Phase own = phase(scope, own_space_);
    own.in = UserView(own_share_, own_blocks_.at(home_.me).offset);
    patterns::mesh().all_gather(own, own_blocks_);
    const auto store_own = [&](LaneScope& s, int chunk) {
      if (chunk == 0) view({0}, own_space_).store(s, own_space_.work);
    };
    scope.pipeline(layout_.chunks, {{stage(0, this, &Striped::cross)},
                                    {{0, store_own}, stage(1, this, &Striped::share_in_island)}});
  }

  void reduce_scatter(LaneScope& scope) const {
    const auto load_own = [&](LaneScope& s, int chunk) {
      if (chunk == 0) view({0}, own_space_).load(s, own_space_.work);
    };
    // A rank's copy of the own stripe starts as its input and takes in what its rail brings. The
    // last reduce-scatter over the mesh then counts every contribution once.
    scope.pipeline(layout_.chunks, {{{0, load_own}, stage(1, this, &Striped::cross)},
                                    {stage(0, this, &Striped::share_in_island)}});
    Phase own = phase(scope, own_space_);
    own.out = UserView(own_share_, own_blocks_.at(home_.me).offset);
    patterns::mesh().reduce_scatter(own, own_blocks_);
  }

 private:
  void share_in_island(LaneScope& scope, int chunk) const {
    std::vector<int> distances;
    std::vector<Slice> blocks;
    for (int position = 0; position < home_.size(); ++position) {
      const Carried theirs = carried(chunk, position);
      distances.insert(distances.end(), theirs.distances.begin(), theirs.distances.end());
      blocks.push_back(block(chunk, position));
    }
    Phase mesh = phase(scope, space(chunk));
    (reduces(call_.op) ? mesh.in : mesh.out) = view(distances, mesh.space);
    if (reduces(call_.op)) return patterns::mesh().reduce_scatter(mesh, Blocks(std::move(blocks)));
    patterns::mesh().all_gather(mesh, Blocks(std::move(blocks)));
  }

  // Moves the stripes that this rank carries in a chunk along its rail.
  void cross(LaneScope& scope, int chunk) const {
    const Carried mine = carried(chunk, home_.me);
    if (mine.distances.empty()) return;
    const auto slots = [&](int first, int count) {
      return block(chunk, home_.me).window(first * stripe_, count * stripe_);
    };
    // In an AllGather, `source` on the rank `distance` islands further on fills this rank's
    // `target`. In a ReduceScatter the data flows the other way.
    const auto add_move = [&](Exchange& step, int distance, Slice source, Slice target) {
      const Peer ahead = rail_[rail_.me + distance];
      const Peer behind = rail_[rail_.me - distance];
      if (reduces(call_.op)) {
        step.send(ahead, source, target, reducing).receive(behind, source, reducing);
      } else {
        step.send(behind, target, source).receive(ahead, target);
      }
    };

    Exchange with_owner = phase(scope, own_space_).step();
    add_move(with_owner, mine.distances.front(), own_space_.work, slots(0, 1));
    std::vector<Exchange> steps;
    for (const auto& [distance, held, left_out] : mine.doublings) {
      Exchange& step = steps.emplace_back(phase(scope, space(chunk)).step());
      const int rest = std::max(0, held - left_out - 1);
      add_move(step, distance, slots(0, left_out), slots(held, left_out));
      add_move(step, distance, slots(left_out + 1, rest), slots(held + left_out, rest));
    }
    // The steps must each have peers of their own, and the owner may be one of those. So its
    // exchange runs apart from them.
    if (reduces(call_.op)) std::ranges::reverse(steps);
    if (!reduces(call_.op)) scope.exchange(with_owner);
    scope.exchange_in_steps(steps, !reduces(call_.op));
    if (reduces(call_.op)) scope.exchange(with_owner);
  }

  // How many of a chunk's stripes go to the positions before this one. Rounding up gives position 0
  // the most, which matters because the cost model takes that rank's time for all.
  int dealt_before(int chunk, int position) const {
    const int full = layout_.depth * home_.size();
    const int stripes = std::min(full, rail_.size() - 1 - chunk * full);
    return (stripes * position + home_.size() - 1) / home_.size();
  }
  Carried carried(int chunk, int position) const {
    const int before = dealt_before(chunk, position);
    return {1 + chunk * layout_.depth * home_.size() + before,
            dealt_before(chunk, position + 1) - before};
  }
  Slice block(int chunk, int position) const {
    const int before = dealt_before(chunk, position);
    const int count = dealt_before(chunk, position + 1) - before;
    return space(chunk).work.window(before * stripe_, count * stripe_);
  }
  Workspace space(int chunk) const {
    return Workspace::within(layout_.areas.at(chunk % striped_buffers),
                             stripe_ * layout_.depth * home_.size(), team_, call_);
  }
  Phase phase(LaneScope& scope, const Workspace& space) const {
    return {scope, home_, space, {}, {}, team_.determinism() == Determinism::none};
  }

  UserView view(const std::vector<int>& distances, const Workspace& space) const {
    std::vector<Slice> slices;
    slices.reserve(distances.size() * home_.size());
    for (const int distance : distances) {
      const Ranks& island = islands_.groups[wrap(rail_.me + distance, rail_.size())];
      for (int position = 0; position < island.size(); ++position) {
        slices.push_back(shares_.at(island.at(position)));
      }
    }
    return {Blocks(std::move(slices)), space.work.offset};
  }

  const StripedLayout& layout_;
  const Team& team_;
  const Call& call_;
  const Grouping& islands_;
  Group home_;
  Group rail_;
  Blocks shares_;
  Blocks own_share_;
  Bytes stripe_;
  Workspace own_space_;
  Blocks own_blocks_;
};

}  // namespace

std::optional<std::string> striped_obstacle(const Team& team, const Call& call) {
  if (call.op != Op::allgather && call.op != Op::reduce_scatter) return not_served(call);
  const Grouping& islands = team.shape().islands;
  if (islands.count() == 1) return single_island();
  if (!islands.is_even()) return uneven_servers(call);
  if (islands.largest == 1) return "it needs several ranks on each server";
  if (StripedLayout(1, team, call).window == 0) return scratch_too_small(team);
  // At worst, each chunk has one stripe for a rank, with a peer to either side.
  const auto stripes = static_cast<int>(divide_up(islands.count(), islands.largest));
  return too_many_channels(team, 2 * stripes + 2 * ceil_log2(islands.count()) + islands.largest);
}

void run_striped(int chunks, Fabric& fabric, const Team& team, const Call& call) {
  const StripedLayout layout(chunks, team, call);
  LaneScope scope = main_scope(fabric, team, call, plait_policy);
  for (Bytes skip = 0; skip < data_of(call).longest(); skip += layout.window) {
    const Striped round(layout, team, call, fabric.rank(), skip);
    reduces(call.op) ? round.reduce_scatter(scope) : round.all_gather(scope);
  }
}

}  // namespace plait
