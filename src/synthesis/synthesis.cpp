#include "synthesis/synthesis.hpp"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <tuple>

#include "core/algorithms/support.hpp"
#include "core/fabric/call.hpp"
#include "core/forest/forest.hpp"
#include "core/forest/round.hpp"
#include "synthesis/packing.hpp"
#include "synthesis/table_search.hpp"

namespace plait::synthesis {

class Synthesiser::State {
 public:
  explicit State(Team team) : team_(std::move(team)) {}

  std::optional<std::string> obstacle(const Call& call) {
    if (!forest::has_table(call.op)) return not_served(call);
    const int limit = takes_paths(call.op) ? most_ranks_on_paths : forest::most_ranks;
    if (team_.size() > limit) {
      return fmt::format("it is synthesised for at most {} ranks, and not for {}", limit,
                         team_.size());
    }
    if (team_.determinism() == Determinism::strict && reduces(call.op) && is_rounded(call.type)) {
      return "HCCL_DETERMINISTIC=strict needs one order of reduction for all sizes";
    }
    const std::scoped_lock lock(mutex_);
    const Rank lost = graph_for(call.op).unreachable_rank();
    if (lost < 0) return std::nullopt;
    return fmt::format("no surviving links join ranks {} and {}", team_.members().front(),
                       team_.members()[lost]);
  }

  const Synthesised& synthesise(const Call& call) {
    const Op op = forest::tabled_op(call.op);
    const Rank root = has_root(op) ? call.root : 0;
    const std::scoped_lock lock(mutex_);
    const CallKey key{op, root, data_of(call).total(), forest::reduces_in_flight(team_, call)};
    if (const auto known = results_.find(key); known != results_.end()) return known->second;
    if (team_.size() == 1) return results_[key] = {{op}, forest::algorithm_of({op})};
    const LinkGraph& graph = graph_for(op);
    std::vector<Forest>& forests = forests_[{op, root}];
    if (forests.empty()) forests = pack_forests(graph, op, root);
    TimedTable best = fastest_table(graph, team_, call, forests);
    Algorithm algorithm = forest::algorithm_of(best.table);
    return results_[key] = {std::move(best.table), std::move(algorithm), best.time};
  }

 private:
  using CallKey = std::tuple<Op, Rank, Bytes, bool>;

  const LinkGraph& graph_for(Op op) {
    const Pairs pairs = takes_paths(op) ? Pairs::all : Pairs::sparse;
    return graphs_.try_emplace(pairs, team_, pairs).first->second;
  }

  Team team_;
  std::mutex mutex_;
  std::map<Pairs, LinkGraph> graphs_;
  std::map<std::pair<Op, Rank>, std::vector<Forest>> forests_;
  std::map<CallKey, Synthesised> results_;
};

Synthesiser::Synthesiser(Team team) : state_(std::make_shared<State>(std::move(team))) {}

std::optional<std::string> Synthesiser::obstacle(const Call& call) const {
  return state_->obstacle(call);
}

const Synthesised& Synthesiser::synthesise(const Call& call) const {
  return state_->synthesise(call);
}

}  // namespace plait::synthesis
