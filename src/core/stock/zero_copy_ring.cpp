// Within a server, HCCL's zero-copy executors run a ring on the callers' own buffers, in one round
// however long they are. The reduce-scatter adds up in the inputs, and so destroys them. Between
// servers the data still passes through scratch, and the levels do not overlap.
//
// Where the ring runs both ways, whole blocks travel half-way round from either side, and only the
// block of the opposite rank is split between the two.
#include "core/stock/zero_copy_ring.hpp"

#include "core/algorithms/composition.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/stock/vendor_policies.hpp"

namespace plait {
namespace {

class ZeroCopyRing {
 public:
  ZeroCopyRing(bool both_ways, const Pattern& between_servers, const Team& team, const Call& call,
               Rank rank)
      : team_(team),
        call_(call),
        pattern_(between_servers),
        island_(team.shape().islands.group(rank)),
        rail_(team.shape().rails.group(rank)),
        directions_(both_ways && island_.size() > 2 ? std::vector{1, -1} : std::vector{1}),
        steps_(directions_.size() == 2 ? island_.size() / 2 : island_.size() - 1),
        window_(window_for(pieces(Region::input, 0).longest(), room_for_a_piece(), 1, team, call)) {
  }

  bool fits() const { return window_ > 0; }

  void run(LaneScope& scope) const {
    if (reduces(call_.op)) reduce_scatter(scope);
    cross_servers(scope);
    if (call_.op != Op::reduce_scatter) all_gather(scope);
  }

 private:
  // The block of the rank so far ahead in the server: a share for each server, or one piece of an
  // AllReduce.
  Blocks pieces(Region region, int ahead) const {
    const int position = wrap(island_.me + ahead, island_.size());
    if (call_.op == Op::allreduce) {
      return Blocks::split({region, 0, call_.input.longest()}, island_.size(),
                           unit_of(team_, call_))
          .at(position);
    }
    std::vector<Slice> shares;
    for (const Ranks& island : team_.shape().islands.groups) {
      shares.push_back(data_of(call_).at(island.at(position)));
    }
    return Blocks(std::move(shares));
  }

  // `half` is 1 or -1 for the first or second half of each piece, or 0 for all of it.
  template <class Visit>
  void for_each_piece(Region region, int ahead, int half, const Visit& visit) const {
    const Blocks block = pieces(region, ahead);
    for (int at = 0; at < block.size(); ++at) {
      const Slice piece = block.at(at);
      visit(half == 0 ? piece : Blocks::split(piece, 2, size_of(call_.type)).at(half > 0 ? 0 : 1));
    }
  }

  void reduce_scatter(LaneScope& scope) const {
    const auto pass = [&](int ahead, int half) {
      Exchange step;
      for (const int way : directions_) {
        for_each_piece(Region::input, way * (ahead + 1), way * half, [&](Slice piece) {
          step.send(island_[island_.me + way], piece, piece, reducing);
        });
        for_each_piece(Region::input, way * ahead, way * half, [&](Slice piece) {
          step.receive(island_[island_.me - way], piece, reducing);
        });
      }
      scope.exchange_in_parallel(step);
    };
    const bool both_ways = directions_.size() == 2;
    for (int ahead = steps_ - 1; ahead >= 0; --ahead) {
      pass(ahead, both_ways && (ahead == steps_ - 1 || ahead == 0) ? 1 : 0);
    }
    // Both neighbours add to a rank's own block, so they take its halves in turn.
    if (both_ways) pass(0, -1);
  }

  void all_gather(LaneScope& scope) const {
    for (int behind = 1; behind <= steps_; ++behind) {
      Exchange step;
      for (const int way : directions_) {
        const int half = directions_.size() == 2 && behind == steps_ ? way : 0;
        for_each_piece(Region::output, -way * behind, half,
                       [&](Slice piece) { step.fetch(island_[island_.me - way], piece, piece); });
        for_each_piece(Region::output, -way * (behind - 1), half,
                       [&](Slice piece) { step.offer(island_[island_.me + way], piece); });
      }
      scope.exchange_in_parallel(step);
    }
  }

  Bytes room_for_a_piece() const {
    return Workspace::capacity(all_scratch(team_).length, pattern_.spare_copies(rail_.size()),
                               team_, call_) /
           pieces(Region::input, 0).size();
  }

  void cross_servers(LaneScope& scope) const {
    const Blocks from = reduces(call_.op) ? pieces(Region::input, 0) : call_.input;
    const Blocks to = call_.op == Op::reduce_scatter ? call_.output : pieces(Region::output, 0);
    if (rail_.size() == 1) return scope.copy(to.at(0), from.at(0));
    for (Bytes done = 0; done < from.longest(); done += window_) {
      const Blocks in = from.window(done, window_);
      const Blocks out = to.window(done, window_);
      const Blocks all = (in.size() > 1 ? in : out).packed_at(Region::scratch, 0);
      // A side with a single piece has only this rank's share.
      const auto place_of = [&](const Blocks& side) {
        return side.size() == all.size() ? all.extent() : all.at(rail_.me);
      };
      const Phase phase{.scope = scope,
                        .group = rail_,
                        .space = Workspace::within(all_scratch(team_), all.total(), team_, call_),
                        .policy = hccl_policy};
      UserView(in, place_of(in).offset).load(scope, place_of(in));
      if (call_.op == Op::allreduce) pattern_.all_reduce(phase, all.extent());
      if (call_.op == Op::allgather) pattern_.all_gather(phase, all);
      if (call_.op == Op::reduce_scatter) pattern_.reduce_scatter(phase, all);
      UserView(out, place_of(out).offset).store(scope, place_of(out));
    }
  }

  const Team& team_;
  const Call& call_;
  const Pattern& pattern_;
  Group island_;
  Group rail_;
  std::vector<int> directions_;
  int steps_;
  Bytes window_;
};

}  // namespace

Algorithm zero_copy_ring(bool both_ways, std::string_view between_servers) {
  const Pattern* pattern = Composition::parse(between_servers).value().patterns.front();
  return {.name = "hccl-zero-copy",
          .summary = "HCCL's rings on symmetric memory",
          .obstacle = [=](const Team& team, const Call& call) -> std::optional<std::string> {
            if (ZeroCopyRing(both_ways, *pattern, team, call, 0).fits()) return std::nullopt;
            return scratch_too_small(team);
          },
          .run =
              [=](Fabric& fabric, const Team& team, const Call& call) {
                LaneScope scope = main_scope(fabric, team, call, hccl_policy);
                ZeroCopyRing(both_ways, *pattern, team, call, fabric.rank()).run(scope);
              },
          .uniform = true,
          .works_in_input = true};
}

}  // namespace plait
