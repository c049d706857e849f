#include "service/request.hpp"

#include <gmock/gmock.h>

#include "core/topology/load.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<PlannedRow> rows_of(const PredictionRequest& request) {
  const auto cost = [](std::span<const Plan> plans) { return host_usage_of(plans); };
  return plan_request(parse_cluster("{product: ideal, servers: 3}"), request,
                      Budget({.force = true}), cost)
      .rows;
}

TEST(Request, HasARowForEachSizeAndThenEachAlgorithm) {
  std::vector<std::string> labels;
  for (const PlannedRow& row :
       rows_of({.collective = {.sizes = {1024, 2048}}, .algorithms = {"ring", "auto"}})) {
    labels.push_back(row.label());
  }
  EXPECT_THAT(labels, ElementsAre("ring, 1 KiB", "auto, 1 KiB", "ring, 2 KiB", "auto, 2 KiB"));
}

TEST(Request, OneRowOfCountsServesEverySender) {
  PredictionRequest request{
      .collective = {.collective = {.op = Op::alltoallv},
                     .counts = {.rows = 1, .columns = 3, .values = {1, 2, 3}}}};
  EXPECT_THAT(rows_of(request).at(0).plans.at(0).groups.at(0).collective.counts,
              ElementsAre(1, 2, 3, 1, 2, 3, 1, 2, 3));
  request.groups = {{0, 1}};
  EXPECT_THAT([&] { rows_of(request); },
              ThrowsMessage<InputError>(HasSubstr("counts: alltoallv on 2 ranks takes")));
}

TEST(Request, SimGridCostsAsManyTasksAsExactAndMoreForEach) {
  const auto cost = [](Settings settings) {
    settings.iterations = 1000;
    return rows_of({.settings = settings, .collective = {.sizes = {1 << 20}}}).at(0).cost.processor;
  };
  const Seconds exact = cost({.exact = true});
  const Seconds simgrid = cost({.simulator = Simulator::simgrid});
  EXPECT_GT(exact, 10 * cost({}));
  EXPECT_GT(simgrid, exact);
  EXPECT_EQ(simgrid, cost({.exact = true, .simulator = Simulator::simgrid}));
}

}  // namespace
}  // namespace plait
