// A request for predictions, and its expansion into rows: one for each size and algorithm.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/text/counts.hpp"
#include "service/budget.hpp"
#include "service/predictor.hpp"

namespace plait {

/// One operator, at several sizes or with one table of counts.
struct CollectiveRequest {
  /// The operator, data type, reduction and root. Its counts are filled in from the members below.
  Collective collective;
  /// Of the whole buffer. A barrier has none, nor has an operator that reads counts.
  std::vector<Bytes> sizes{};
  /// For an operator that reads counts.
  text::Counts counts{};
  /// What errors call the counts, such as the name of their file.
  std::string counts_source = "counts";
};

struct PredictionRequest {
  /// Its `algorithm` is ignored in favour of `algorithms`.
  Settings settings{};
  /// Groups of ranks that call at once. With none, the ranks of the settings are the only group.
  std::vector<std::vector<Rank>> groups{};
  CollectiveRequest collective{};
  /// Names, auto, stock, deployed or best. `all` stands for every algorithm that can run.
  std::vector<std::string> algorithms{"auto"};
};

/// One size and one algorithm of a request, ready to be simulated.
struct PlannedRow {
  /// An index into `PlannedRequest::sizes`.
  std::size_t size = 0;
  /// As it was asked for: a name, auto, stock, deployed or best.
  std::string algorithm;
  /// One plan, or for `best` all those among which `fastest` chooses.
  std::vector<Plan> plans;
  HostUsage cost{};

  /// For progress and errors, as "ring, 64 MiB".
  std::string label() const;
};

struct PlannedRequest {
  Predictor predictor;
  /// For each size, the collectives of the groups.
  std::vector<Collectives> sizes;
  /// By size, and then in the order of the request's algorithms.
  std::vector<PlannedRow> rows;
};

/// What the caller's work on one row's plans, such as simulating or proving them, will cost.
using RowCost = std::function<HostUsage(std::span<const Plan>)>;

/// Chooses the algorithms, and simulates nothing. Throws InputError if a named algorithm cannot
/// run, or if the rows exceed the budget.
PlannedRequest plan_request(const Cluster& cluster, const PredictionRequest& request, Budget budget,
                            const RowCost& cost);

}  // namespace plait
