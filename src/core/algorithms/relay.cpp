// Relay: a pipelined Broadcast in which each byte leaves the root, and the root's island, only
// once. The ranks of an island that use their NICs are its carriers. A chunk passes through four
// stages:
//  - The root scatters it among the carriers of its own island.
//  - Each of those scatters its part along its rail, to one carrier in every other island.
//  - The receivers on each rail all-gather that part.
//  - The ranks of each island all-gather the chunk.
//
// Reduce is the same backwards. With m carriers in an island it costs n/m * beta of the slower of a
// mesh link and a NIC, plus three chunks to fill the pipeline, however many islands there are.
#include "core/algorithms/relay.hpp"

#include "core/algorithms/pattern.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {
namespace {

// A chunk stays in the pipeline for up to five ticks.
constexpr int relay_buffers = 5;
// Beyond this many ranks, a rail gathers with fewer tasks in logarithmic steps.
constexpr int widest_direct_gather = 8;

// A group whose last rank is the source of the data, and the same group without that rank.
struct SourceGroup {
  SourceGroup(std::vector<Rank> ranks, Rank me, const Link& link)
      : all{Ranks(ranks), static_cast<int>(std::ranges::find(ranks, me) - ranks.begin()), link} {
    ranks.pop_back();
    others = {Ranks(std::move(ranks)), all.me, link};
  }
  int source() const { return all.size() - 1; }
  bool is_source() const { return all.me == source(); }

  Group all;
  Group others;
};

// The ranks of an island that can carry: all but the root, unless it is alone.
std::vector<Rank> without_root(const Ranks& island, Rank root) {
  std::vector<Rank> ranks;
  for (int position = 0; position < island.size(); ++position) {
    if (island.at(position) != root || island.size() == 1) ranks.push_back(island.at(position));
  }
  return ranks;
}

int carrier_count(const Team& team, Rank root) {
  const Grouping& islands = team.shape().islands;
  return std::min(islands.smallest, std::max(1, islands.group(root).size() - 1));
}

Bytes chunk_length(int chunks, const Team& team, const Call& call) {
  const Bytes area = buffers_in(all_scratch(team), relay_buffers, team, call).longest();
  const double crowding =
      static_cast<double>(team.shape().islands.largest) / carrier_count(team, call.root);
  const Bytes room = Workspace::capacity(area, call.op == Op::reduce ? crowding : 1, team, call);
  return window_for(data_of(call).longest(), room, chunks, team, call);
}

class Relay {
 public:
  Relay(int chunks, const Team& team, const Call& call, Rank me)
      : team_(team),
        call_(call),
        is_root_(me == call.root),
        carriers_(carrier_count(team, call.root)),
        window_(chunk_length(chunks, team, call)),
        buffers_(buffers_in(all_scratch(team), relay_buffers, team, call)) {
    const Team::Shape& shape = team.shape();
    const int source = shape.islands.group_of[call.root];
    std::vector<Rank> local = without_root(shape.islands.group(me).ranks, call.root);
    const int place = static_cast<int>(std::ranges::find(local, me) - local.begin());
    const int size = static_cast<int>(local.size());
    if (place < size) home_ = Group{Ranks(local), place, shape.islands.link};

    if (shape.islands.group_of[me] == source && local.front() != call.root &&
        (place < carriers_ || is_root_)) {
      local.resize(carriers_);
      local.push_back(call.root);
      dealt_.emplace(std::move(local), me, shape.islands.link);
    }
    if (shape.islands.count() > 1 && place < std::min(size, carriers_)) {
      std::vector<Rank> rail;
      for (int step = 1; step <= shape.islands.count(); ++step) {
        const Ranks& island = shape.islands.groups[(source + step) % shape.islands.count()];
        rail.push_back(step < shape.islands.count() ? island.at(place)
                                                    : without_root(island, call.root)[place]);
      }
      // Carriers in the root's island are counted without the root, so they may sit on another
      // physical rail than their peers. The link is therefore taken to be the team's weakest.
      rail_.emplace(std::move(rail), me, shape.all.link);
    }
  }

  void run(LaneScope& scope) const {
    // One island needs neither stage on the rails, and two need no gather there. Such stages get no
    // tick.
    const int depth = std::min(team_.shape().islands.count(), 3);
    const int chunks = static_cast<int>(divide_up(data_of(call_).longest(), window_));
    if (call_.op == Op::broadcast) {
      scope.pipeline(chunks, {{stage(1, this, &Relay::deal_on_rail)},
                              {stage(2, this, &Relay::gather_on_rail)},
                              {stage(0, this, &Relay::deal_in_island)},
                              {stage(depth, this, &Relay::gather_in_island)}});
    } else {
      scope.pipeline(chunks, {{stage(depth + 1, this, &Relay::store_at_root)},
                              {stage(1, this, &Relay::reduce_on_rail)},
                              {stage(depth - 1, this, &Relay::collect_on_rail)},
                              {stage(depth, this, &Relay::collect_in_island)},
                              {stage(0, this, &Relay::reduce_in_island)}});
    }
  }

 private:
  void deal_in_island(LaneScope& scope, int chunk) const {
    if (!dealt_) return is_root_ ? view(call_.output, chunk).load(scope, data(chunk)) : void();
    Phase deal = phase(scope, dealt_->all, chunk);
    deal.in = view(call_.output, chunk);
    patterns::mesh().scatter(deal, parts(chunk, dealt_->all), dealt_->source());
  }

  void deal_on_rail(LaneScope& scope, int chunk) const {
    if (!rail_) return;
    patterns::mesh().scatter(phase(scope, rail_->all, chunk), rail_parts(chunk, rail_->all),
                             rail_->source());
  }

  void gather_on_rail(LaneScope& scope, int chunk) const {
    if (!rail_ || rail_->is_source() || rail_->others.size() == 1) return;
    rail_pattern().all_gather(phase(scope, rail_->others, chunk), rail_parts(chunk, rail_->others));
  }

  void gather_in_island(LaneScope& scope, int chunk) const {
    if (is_root_) return;
    Phase gather = phase(scope, *home_, chunk);
    gather.out = view(call_.output, chunk);
    if (home_->size() == 1) return gather.store(data(chunk));
    patterns::mesh().all_gather(gather, parts(chunk, *home_));
  }

  void reduce_in_island(LaneScope& scope, int chunk) const {
    if (!home_ || home_->size() == 1) return view(call_.input, chunk).load(scope, data(chunk));
    Phase reduce = phase(scope, *home_, chunk);
    reduce.in = view(call_.input, chunk);
    patterns::mesh().reduce_scatter(reduce, parts(chunk, *home_));
  }

  void reduce_on_rail(LaneScope& scope, int chunk) const {
    if (!rail_ || rail_->is_source() || rail_->others.size() == 1) return;
    rail_pattern().reduce_scatter(phase(scope, rail_->others, chunk),
                                  rail_parts(chunk, rail_->others));
  }

  void collect_on_rail(LaneScope& scope, int chunk) const {
    if (rail_) collect(phase(scope, rail_->all, chunk), rail_parts(chunk, rail_->all));
  }

  void collect_in_island(LaneScope& scope, int chunk) const {
    if (dealt_) collect(phase(scope, dealt_->all, chunk), parts(chunk, dealt_->all));
  }

  void store_at_root(LaneScope& scope, int chunk) const {
    if (is_root_) view(call_.output, chunk).store(scope, data(chunk));
  }

  // Every other rank reduces its block into the last one's.
  static void collect(const Phase& phase, const Blocks& blocks) {
    const Group& group = phase.group;
    const int last = group.size() - 1;
    Exchange step = phase.step();
    if (group.me != last) step.send(group[last], blocks[group.me], blocks[group.me], reducing);
    for (int other = 0; group.me == last && other < last; ++other) {
      step.receive(group[other], blocks[other], reducing);
    }
    phase.scope.exchange(step);
  }

  const Pattern& rail_pattern() const {
    return rail_->others.size() <= widest_direct_gather ? patterns::mesh() : patterns::bruck();
  }
  Workspace space(int chunk) const {
    return Workspace::within(buffers_.at(chunk % relay_buffers), window_, team_, call_);
  }
  Phase phase(LaneScope& scope, const Group& group, int chunk) const {
    return {scope, group, space(chunk), {}, {}, team_.determinism() == Determinism::none};
  }
  Slice data(int chunk) const {
    return space(chunk).work.window(0, data_of(call_).window(chunk * window_, window_).total());
  }
  UserView view(const Blocks& user, int chunk) const {
    return {user.window(chunk * window_, window_), data(chunk).offset};
  }
  Blocks parts(int chunk, const Group& group) const {
    return space(chunk).split(data(chunk), carriers_, group.size());
  }
  Blocks rail_parts(int chunk, const Group& group) const {
    return space(chunk).split(parts(chunk, *home_).at(home_->me), rail_->source(), group.size());
  }

  const Team& team_;
  const Call& call_;
  bool is_root_;
  int carriers_;
  Bytes window_;
  Blocks buffers_;
  std::optional<Group> home_;         // This rank's island without the root. Carriers come first.
  std::optional<SourceGroup> dealt_;  // The carriers of the root's island, and the root.
  std::optional<SourceGroup> rail_;   // A carrier of each island, the root's last.
};

}  // namespace

std::optional<std::string> relay_obstacle(const Team& team, const Call& call) {
  if (call.op != Op::broadcast && call.op != Op::reduce) return not_served(call);
  if (team.size() == 1) return "it needs several ranks";
  if (chunk_length(1, team, call) == 0) return scratch_too_small(team);
  return too_many_channels(team, team.shape().islands.count() + team.shape().islands.largest);
}

void run_relay(int chunks, Fabric& fabric, const Team& team, const Call& call) {
  LaneScope scope = main_scope(fabric, team, call, plait_policy);
  Relay(chunks, team, call, fabric.rank()).run(scope);
}

}  // namespace plait
