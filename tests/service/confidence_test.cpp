#include <gmock/gmock.h>

#include "plait/predict.hpp"

namespace plait {
namespace {

TEST(Confidence, SaysWhyAPredictionExtrapolates) {
  struct Case {
    std::string yaml;
    Collective collective;
    Settings settings;
    std::string why;
  };
  const std::string a2 = "product: atlas-800t-a2\n";
  const std::string a3 = "product: atlas-800t-a3\n";
  const Collective usual{Op::allreduce, 1 << 22};
  const Settings stock{.algorithm = "stock"};
  for (const Case& c : std::vector<Case>{
           {a2, usual, stock, ""},
           {a2 + "network: {bandwidth: 100Gb/s}", usual, stock, ""},
           {a3 + "servers: 2", {Op::allreduce, 1 << 25}, stock, ""},
           {a2, usual, {}, "only stock was measured"},
           {a2, usual, {.engine = Engine::host_ts}, "host_ts is uncalibrated"},
           {a2, usual, {.algorithm = "deployed", .preferred = "ring"}, "only stock was measured"},
           {a2, usual, {.algorithm = "deployed", .engine = Engine::host_ts}, ""},
           {a2 + "servers: 2",
            {Op::allgather, 1024},
            {.algorithm = "stock", .expansion_mode = "AIV"},
            "this expansion mode is not modelled"},
           {"product: ascend-950",
            usual,
            {.algorithm = "deployed", .expansion_mode = "CCU_MS"},
            "this expansion mode is not modelled"},
           {a3, usual, {}, "only stock was measured"},
           {a2 + "servers: 2", usual, stock, "RoCE was not measured"},
           {a3 + "servers: 3", usual, stock, "fewer ranks were measured"},
           {a3, usual, {.algorithm = "stock", .ranks = {0, 2}}, "this placement was not measured"},
           {a2, {Op::reduce, 1 << 22}, stock, "reduce was not measured"},
           {a2, {Op::allreduce, 1}, stock, "this size was not measured"},
           {a2, {Op::reduce_scatter, 1'000'001}, stock, "unaligned shares may be far slower"},
           {a2 + "mesh: {bandwidth: 5GB/s}", usual, stock, "mesh.bandwidth is overridden"},
           {a2 + "mesh: {bandwidth: {value: 5GB/s, basis: estimated}}", usual, stock,
            "mesh.bandwidth is overridden"},
           {"product: ascend-950\nservers: 2",
            {Op::allreduce, 1 << 26},
            {.algorithm = "stock", .hccl_algo = "level0:NA;level1:ring"},
            "this value of HCCL_ALGO is not modelled"},
           {a2 + "faults: [{npu: 1, late_by: 1us}]", usual, stock, "faults were not measured"},
           {"product: atlas-800", usual, stock, "host is uncalibrated"},
           {"product: atlas-200t-a2-box16", usual, stock, "host is uncalibrated"},
           {a2, {Op::allreduce, 1024}, stock, "measurements of such calls disagree with the model"},
           {a2 + "servers: [2]", {Op::allreduce, 1024}, stock, ""},
           {a2,
            usual,
            {.algorithm = "stock", .synchronised = true},
            "the host's wait differs between machines"},
           {a3 + "cann: 9.1", usual, stock, "CANN 8.5 was measured"},
           {"product: ascend-950\ncann: 9.2\nservers: 2", usual, stock,
            "fewer ranks were measured"},
           {"product: ascend-950", usual, stock, ""}}) {
    const Prediction prediction = predict(Topology::parse(c.yaml), c.collective, c.settings);
    EXPECT_EQ(prediction.confidence.extrapolates, c.why) << c.yaml;
    EXPECT_LT(prediction.confidence.low, prediction.time) << c.yaml;
    EXPECT_GT(prediction.confidence.high, prediction.time) << c.yaml;
  }
}

TEST(Confidence, FollowsTheSpreadOfTheFigureThatLimits) {
  const Topology topology = Topology::parse(
      "product: atlas-800t-a2\nservers: [1, 1]\nnetwork: {bandwidth: {value: 0.1GB/s, spread: 3}}");
  for (const Collective& collective :
       {Collective{Op::allreduce, 1 << 26}, Collective{Op::sendrecv, 1 << 26},
        Collective{.op = Op::alltoallv, .counts = {0, 1 << 26, 1 << 20, 0}}}) {
    const Prediction prediction = predict(topology, collective);
    EXPECT_NEAR(prediction.confidence.high / prediction.time, 3, 0.03);
    EXPECT_NEAR(prediction.time / prediction.confidence.low, 3, 0.03);
  }
}

TEST(Confidence, OfAValidatedCallIsTheErrorOfItsMeasurements) {
  const Topology topology = Topology::parse(
      "product: atlas-800t-a2\nvalidated: {host: {short_error: 1.4, long_error: 1.1, misses: "
      "allgather 0:1GiB 8-8}}");
  const auto factors = [&](Op op, Count count) {
    const Prediction prediction = predict(topology, {op, count}, {.algorithm = "stock"});
    return std::vector{prediction.time / prediction.confidence.low,
                       prediction.confidence.high / prediction.time};
  };
  EXPECT_THAT(factors(Op::allreduce, 1 << 21), testing::Each(testing::DoubleEq(1.4)));
  EXPECT_THAT(factors(Op::allreduce, 1 << 22), testing::Each(testing::DoubleEq(1.1)));
  EXPECT_THAT(factors(Op::allgather, 1 << 22), testing::Each(testing::DoubleEq(2)));
}

Confidence relative_range(const std::string& yaml) {
  Prediction prediction =
      predict(Topology::parse(yaml), {Op::allreduce, 1 << 28}, {.algorithm = "stock"});
  prediction.confidence.low /= prediction.time;
  prediction.confidence.high /= prediction.time;
  return prediction.confidence;
}

TEST(Confidence, KeepsTheSpreadOfAGuessThatReplacesAMeasuredFigure) {
  const Confidence range = relative_range(
      "product: atlas-800t-a2\nmesh: {bandwidth: {value: 0.5GB/s, basis: estimated, spread: 3}}");
  EXPECT_NEAR(range.high, 3, 0.05);
  EXPECT_NEAR(1 / range.low, 3, 0.05);
}

TEST(Confidence, DoesNotNarrowWhenAResultIsNoLongerValidated) {
  const std::string product = "product: ascend-950\n";
  const Confidence validated = relative_range(product);
  ASSERT_EQ(validated.extrapolates, "");
  for (const std::string more : {"mesh: {latency: 4.5us}", "validated: {aicpu: {ops: none}}"}) {
    const Confidence range = relative_range(product + more);
    EXPECT_NE(range.extrapolates, "") << more;
    EXPECT_GT(range.high, 0.99 * validated.high) << more;
    EXPECT_LT(range.low, 1.01 * validated.low) << more;
  }
}

TEST(Confidence, TakesTheLatenessOfAnNpuAsExact) {
  const auto range = [](const std::string& faults, std::vector<Rank> ranks = {}) {
    return predict(Topology::parse("product: atlas-800t-a2\nfaults: " + faults),
                   {Op::allreduce, 1 << 24}, {.ranks = std::move(ranks)})
        .confidence;
  };
  const std::string late = "[{npu: 3, late_by: 100ms}]";
  EXPECT_NEAR(range(late).low, 0.1 + range("[]").low, 1e-4);
  EXPECT_NEAR(range(late).high, 0.1 + range("[]").high, 1e-4);
  EXPECT_EQ(range(late, {0, 1}).low, range("[]", {0, 1}).low);
}

}  // namespace
}  // namespace plait
