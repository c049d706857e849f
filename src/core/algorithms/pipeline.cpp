// Pipeline: a ring whose members are islands. In each step an island's mesh works on the data of
// one island, while its NICs pass the previous step's data on to the next island. Each island cuts
// that data among its own ranks, so islands may differ in size.
//
// With s islands of d ranks, a reduce-scatter or an all-gather costs s * (alpha + n/(s*d) * beta)
// of the slower of a mesh link and a NIC.
//
// The NICs idle for one of those steps. `braid` uses it for the relief: a small part of the data
// that crosses the network first and the mesh afterwards, as a layered algorithm. Each NIC carries
// d times as much of that part as it otherwise would, and the mesh 1/s as much.
#include "core/algorithms/pipeline.hpp"

#include "core/algorithms/layered.hpp"
#include "core/algorithms/pipeline_layout.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait {
namespace {

Slice overlap(Slice a, Slice b) {
  const Bytes begin = std::max(a.offset, b.offset);
  const Bytes end = std::min(a.end(), b.end());
  return scratch_at(begin, end > begin ? end - begin : 0);
}

// One round, as one rank runs it. The all-gather of an AllReduce continues the step numbers of its
// reduce-scatter. `relief` is null if the round has none.
class RingOfIslands {
 public:
  RingOfIslands(LaneScope& scope, const Team& team, const PipelineLayout& layout, Call call,
                const Layered::Round* relief)
      : scope_(scope),
        team_(team),
        layout_(layout),
        call_(std::move(call)),
        relief_(relief),
        islands_(team.shape().islands),
        group_(islands_.group(scope.fabric().rank())),
        here_(islands_.group_of[scope.fabric().rank()]),
        own_step_(reduces(call_.op) ? islands_.count() - 1 : 0) {}

  void run() const {
    if (reduces(call_.op)) reduce_scatter();
    if (call_.op == Op::allreduce || !reduces(call_.op)) return all_gather();
    UserView(call_.output, mine(own_step_).offset).store(scope_, mine(own_step_));
  }

 private:
  // In each step an island sums its ranks' inputs for one owner island, and adds the partial sum
  // that arrives from the island before it. In the last step it is the owner itself.
  void reduce_scatter() const {
    preload(scope_, 0);
    for (int step = 0; step <= own_step_; ++step) {
      scope_.concurrently(
          {[&](LaneScope& s) {
             if (step < own_step_ && !starts_eagerly(step)) preload(s, step + 1);
           },
           [&](LaneScope& s) { step > 0 ? forward_partial_sums(s, step - 1) : start_network(s); },
           [&](LaneScope& s) {
             reduce_in_island(s, step);
             if (step == own_step_ && relief_ != nullptr) relief_->middle(s);
           }});
    }
    absorb(scope_, own_step_);
  }

  // In each step an island shares one owner's data among its ranks, and sends it to the next.
  void all_gather() const {
    const bool alone = !reduces(call_.op);
    const int last = own_step_ + islands_.count() - 1;
    if (alone) UserView(call_.input, mine(0).offset).load(scope_, mine(0));
    Exchange owed;
    for (int step = own_step_; step <= last; ++step) {
      scope_.concurrently({[&](LaneScope& s) {
                             pass_on(s, step < last ? hand_over(step, !reducing) : Exchange(),
                                     owed);
                             if (step == last && relief_ != nullptr) relief_->last(s);
                           },
                           [&](LaneScope& s) {
                             if (alone && step == 0 && relief_ != nullptr) relief_->middle(s);
                             gather_in_island(s, step);
                           }});
    }
  }

  // Unordered reductions add straight into the rank's block, so it must first hold the input.
  void preload(LaneScope& scope, int step) const {
    if (layout_.unordered) view(call_.input, step).load(scope, mine(step));
  }

  void reduce_in_island(LaneScope& scope, int step) const {
    Phase phase{scope, group_, space(step), view(call_.input, step)};
    phase.any_order = phase.own_block_loaded = layout_.unordered;
    if (group_.size() > 1) return patterns::mesh().reduce_scatter(phase, parts(here_, step));
    if (!layout_.unordered) phase.load(mine(step));
  }

  void gather_in_island(LaneScope& scope, int step) const {
    const Phase phase{scope, group_, space(step), {}, view(call_.output, step)};
    if (group_.size() == 1) return phase.store(mine(step));
    patterns::mesh().all_gather(phase, parts(here_, step));
  }

  bool starts_eagerly(int step) const { return layout_.eager && step == 0; }

  // The network has nothing to forward in the first step, so it serves the relief, and sends the
  // next step's grant ahead.
  void start_network(LaneScope& scope) const {
    if (relief_ != nullptr) relief_->first(scope);
    if (!layout_.eager) return;
    preload(scope, 1);
    scope.grant(hand_over(0, reducing));
  }

  void forward_partial_sums(LaneScope& scope, int step) const {
    if (layout_.unordered) scope.fabric().allow_unordered_reductions();
    if (step > 0) absorb(scope, step);
    const Exchange moves = hand_over(step, reducing);
    if (!starts_eagerly(step)) return scope.exchange_in_parallel(moves);
    scope.complete(moves);
    scope.settle(moves);
  }

  // `owed` is the exchange whose acknowledgement is still to come.
  void pass_on(LaneScope& scope, Exchange moves, Exchange& owed) const {
    if (!layout_.eager) return scope.exchange_in_parallel(moves);
    scope.grant(moves);
    scope.settle(owed);
    scope.complete(moves);
    owed = std::move(moves);
  }

  // This step's data goes to the next island, which works on it in the next step.
  Exchange hand_over(int step, bool reduces) const {
    const bool lands = reduces && !layout_.unordered;
    const auto target = [&](Slice slice, Bytes base) {
      const Slice buffer = lands ? layout_.landing : space(step + 1).work;
      return scratch_at(buffer.offset + slice.offset - base, slice.length);
    };

    Exchange moves;
    const int next = island(here_ + 1);
    const Blocks theirs = parts(next, step + 1).shifted(base(step) - base(step + 1));
    for (int position = 0; position < theirs.size(); ++position) {
      const Slice shared = overlap(mine(step), theirs.at(position));
      moves.send(islands_.groups[next].at(position), target(shared, base(step)), shared,
                 reduces && !lands);
    }
    const int previous = island(here_ - 1);
    const Blocks coming = parts(previous, step).shifted(base(step + 1) - base(step));
    for (int position = 0; position < coming.size(); ++position) {
      const Slice shared = overlap(mine(step + 1), coming.at(position));
      moves.receive(islands_.groups[previous].at(position), target(shared, base(step + 1)));
    }
    return moves;
  }

  // In a fixed order, the partial sum from the network has landed apart, and is added here.
  void absorb(LaneScope& scope, int step) const {
    if (layout_.unordered) return;
    const Slice own = mine(step);
    scope.reduce(own, layout_.landing.window(own.offset - base(step), own.length));
  }

  int island(int number) const { return wrap(number, islands_.count()); }
  // The island whose data the island `worker` handles in a step.
  int owner(int worker, int step) const { return island(worker + own_step_ - step); }
  Bytes base(int step) const { return layout_.buffers.at(step % layout_.buffers.size()).offset; }
  Slice mine(int step) const { return parts(here_, step).at(group_.me); }

  Workspace space(int step) const {
    return {layout_.buffers.at(step % layout_.buffers.size()), layout_.slots, size_of(call_.type),
            unit_of(team_, call_)};
  }

  // What the ranks of an island own of the input or the output.
  Blocks owned(const Blocks& user, int number) const {
    const Ranks& ranks = islands_.groups[number];
    if (!has_shares(call_.op)) {
      const int count = islands_.count();
      const Slice share = space(0).split(user.at(0), count, count).at(number);
      return space(0).split(share, ranks.size(), ranks.size());
    }
    std::vector<Slice> slices;
    slices.reserve(ranks.size());
    for (int position = 0; position < ranks.size(); ++position) {
      slices.push_back(user.at(ranks.at(position)));
    }
    return Blocks(std::move(slices));
  }

  UserView view(const Blocks& user, int step) const {
    return {owned(user, owner(here_, step)), base(step)};
  }

  // How an island cuts a step's data among its ranks.
  Blocks parts(int worker, int step) const {
    const Blocks shares = owned(data_of(call_), owner(worker, step));
    const int ranks = islands_.groups[worker].size();
    if (worker == owner(worker, step) || (shares.size() == ranks && shares.all_equal())) {
      return shares.packed_at(Region::scratch, base(step));
    }
    return space(step).split(scratch_at(base(step), shares.total()), ranks, ranks);
  }

  LaneScope& scope_;
  const Team& team_;
  const PipelineLayout& layout_;
  Call call_;
  const Layered::Round* relief_;
  const Grouping& islands_;
  Group group_;
  int here_;
  int own_step_;  // The step in which an island works on its own data.
};

}  // namespace

std::optional<std::string> pipeline_obstacle(const Team& team, const Call& call) {
  if (call.op != Op::allreduce && (!has_shares(call.op) || call.op == Op::scatter)) {
    return not_served(call);
  }
  if (team.shape().islands.count() == 1) return single_island();
  // This policy needs the most scratch, so a call that fits it fits any other.
  if (PipelineLayout(plait_policy, team, call).window == 0) return scratch_too_small(team);
  return std::nullopt;
}

void run_pipeline(const SchedulePolicy& policy, Fabric& fabric, const Team& team,
                  const Call& call) {
  const PipelineLayout layout(policy, team, call);
  const Team::Shape& shape = team.shape();
  const Pattern& across = shape.rails.largest == 2 ? patterns::mesh() : patterns::bruck();
  const Recipe rails_first{{{&shape.rails, &across}, {&shape.islands, &patterns::mesh()}}};
  LaneScope scope = main_scope(fabric, team, call, policy);

  for (int round = 0; round < layout.rounds; ++round) {
    const Call all = window_of(call, round * layout.window, layout.window);
    const Bytes length = data_of(all).longest();
    const Bytes unit = unit_of(team, call) * (has_shares(call.op) ? 1 : team.size());
    const Bytes relieved =
        round_down(static_cast<Bytes>(static_cast<double>(length) * layout.part), unit);
    std::optional<Layered> layered;
    std::optional<Layered::Round> relief;
    if (relieved > 0) {
      layered.emplace(rails_first, team, window_of(all, length - relieved, relieved), fabric.rank(),
                      layout.relief);
      relief.emplace(*layered, 0);  // The layout has left room for all of it.
    }
    RingOfIslands(scope, team, layout, window_of(all, 0, length - relieved),
                  relief ? &*relief : nullptr)
        .run();
  }
}

}  // namespace plait
