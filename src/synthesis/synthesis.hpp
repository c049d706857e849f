// Derives a schedule from a cluster's graph. Trees are packed into the surviving links, at several
// degrees of fineness. Each forest is then scheduled with several lengths of tick, and the table
// that should be fastest for the call's size on the product is kept.
//
// The search is bounded by counted work and not by a clock, so it always gives the same table.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/algorithms/algorithm.hpp"
#include "core/forest/transfer_table.hpp"

namespace plait::synthesis {

/// An AlltoAll or Scatter may use any pair of ranks, so its limit is below forest::most_ranks.
inline constexpr int most_ranks_on_paths = 256;

struct Synthesised {
  forest::TransferTable table;
  Algorithm algorithm{};
  /// By the model in table_time.hpp.
  Seconds estimate = 0;
};

/// For one team. It keeps its forests for later sizes, and threads may share it.
class Synthesiser {
 public:
  explicit Synthesiser(Team team);

  /// Why it cannot serve the call, if so. It answers at once.
  std::optional<std::string> obstacle(const Call& call) const;
  /// The call must have no obstacle. The result lasts as long as this object, or a copy.
  const Synthesised& synthesise(const Call& call) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace plait::synthesis
