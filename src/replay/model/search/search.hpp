// Finds the layouts in which a model fits on a cluster, and ranks them by a quick estimate.
#pragma once

#include <optional>
#include <vector>

#include "core/topology/cluster.hpp"
#include "replay/model/training.hpp"

namespace plait::replay::model {

struct Proposal {
  Training training;
  Seconds estimate = 0;
};

struct SearchResult {
  /// For each tensor, context, expert and pipeline degree that can fit, the best choice of all
  /// else. The fastest comes first.
  std::vector<Proposal> proposals{};
  /// How many combinations had their memory counted.
  int tried = 0;
  /// The one that needs the least memory, and its bytes. Missing if no layout is valid.
  std::optional<Training> leanest{};
  double least_memory = 0;
};

/// About four million tokens, as a multiple of the ranks so that every data degree divides it.
int usual_global_batch(int sequence, int ranks);

/// It keeps the job's model, sequence and global batch, and uses the first `ranks` of the cluster.
/// In both functions, a global batch of 0 stands for the usual one. Both report their progress.
SearchResult search_layouts(Training job, const Cluster& cluster, int ranks,
                            const FixedDegrees& fixed = {});

/// The fewest full servers, above `too_few`, on which some layout fits.
std::optional<int> fewest_servers(const Training& job, const Product& product, int too_few,
                                  const FixedDegrees& fixed = {});

}  // namespace plait::replay::model
