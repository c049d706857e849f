#include "service/request.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/log.hpp"
#include "core/text/units.hpp"
#include "plait/error.hpp"
#include "service/sizes.hpp"

#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "service/confidence.hpp"

namespace plait {
namespace {

/// For each size, the collectives of groups with so many ranks.
std::vector<Collectives> collectives_by_size(const CollectiveRequest& request,
                                             const std::vector<int>& ranks) {
  const Collective& common = request.collective;
  if (reads_counts(common.op)) {
    if (const auto [least, most] = std::ranges::minmax(ranks); least != most) {
      throw InputError(
          fmt::format("one file of counts cannot fit groups of {} and of {} ranks; "
                      "`plait replay` takes a file for each",
                      least, most));
    }
    return {Collectives(ranks.size(),
                        with_counts(common, request.counts, request.counts_source, ranks.front()))};
  }
  if (common.op == Op::barrier) return {Collectives(ranks.size(), common)};
  std::vector<Collectives> sized;
  for (const Bytes size : request.sizes) {
    Collectives& of_size = sized.emplace_back();
    for (const int group : ranks) of_size.push_back(with_size(common, size, group));
    if (size > 0 && std::ranges::count(of_size, 0, &Collective::count) > 0) {
      log::warn("--bytes {} rounds down to nothing: it is the whole buffer, not one rank's share",
                size);
    }
  }
  return sized;
}

/// Replaces `all` by the algorithms that can run and are not named anyway.
std::vector<std::string> with_all_expanded(const std::vector<std::string>& algorithms,
                                           const Predictor& predictor,
                                           const Collectives& collectives) {
  std::vector<std::string> names;
  for (const std::string& wanted : algorithms) {
    if (wanted != "all") {
      names.push_back(wanted);
      continue;
    }
    for (const Candidate& candidate : predictor.candidates(collectives, Estimates::unwanted)) {
      const std::string& name = candidate.algorithm.name;
      if (!candidate.obstacle && std::ranges::count(algorithms, name) == 0) names.push_back(name);
    }
  }
  return names;
}

/// Warns once, of the last size that has them.
void warn_of_unaligned_shares(const std::vector<PlannedRow>& rows) {
  for (const PlannedRow& row : rows) {
    const GroupPlan& group = row.plans.front().groups.front();
    if (!has_long_unaligned_shares(group)) continue;
    const Bytes alignment = group.team.limits().alignment;
    const Bytes unit = alignment * group.team.size();
    const Bytes bytes = group.calls.bytes();
    log::warn(
        "the shares of {} bytes are unaligned, which can make HCCL up to nine times slower on {}; "
        "pad each share to a multiple of {} bytes{}",
        bytes, group.team.cluster().product().name, alignment,
        takes_counts(group.collective.op) ? ""
                                          : fmt::format(", for {} in all", round_up(bytes, unit)));
    return;
  }
}

}  // namespace

std::string PlannedRow::label() const {
  return fmt::format("{}, {}", algorithm,
                     text::format_size(plans.front().groups.front().calls.bytes()));
}

PlannedRequest plan_request(const Cluster& cluster, const PredictionRequest& request, Budget budget,
                            const RowCost& cost) {
  Predictor predictor(cluster, request.settings, request.groups);
  std::vector<Collectives> sizes = collectives_by_size(request.collective, predictor.ranks());
  std::vector<PlannedRow> rows;
  // Sizes usually rise, and the budget should see the largest first.
  for (std::size_t size = sizes.size(); size-- > 0;) {
    for (const std::string& name : with_all_expanded(request.algorithms, predictor, sizes[size])) {
      PlannedRow row{size, name, predictor.plans(sizes[size], name)};
      row.cost = cost(row.plans);
      budget.spend(row.label(), row.cost);
      rows.push_back(std::move(row));
    }
  }
  warn_of_unaligned_shares(rows);
  std::ranges::stable_sort(rows, {}, &PlannedRow::size);
  return {std::move(predictor), std::move(sizes), std::move(rows)};
}

}  // namespace plait
