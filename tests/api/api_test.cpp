#include <gmock/gmock.h>

#include <algorithm>
#include <future>
#include <plait/plait.hpp>

namespace plait {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr BytesPerSecond nic = 25e9;

Topology flat_ideal() {
  return Topology::parse("{product: ideal, servers: 4, network: {latency: 0}}");
}

TEST(Predict, GivesTheClosedFormOfARing) {
  constexpr Bytes bytes = 4 << 20;
  const Prediction ring = predict(flat_ideal(), {.count = bytes / 4}, {.algorithm = "ring"});
  const Seconds expected = 2 * 0.75 * bytes / nic;
  EXPECT_EQ(ring.algorithm, "ring");
  EXPECT_EQ(ring.ranks, 4);
  EXPECT_EQ(ring.bytes, bytes);
  EXPECT_NEAR(ring.time / expected, 1, 1e-3);
  EXPECT_NEAR(ring.bound / expected, 1, 1e-9);
  EXPECT_NEAR(ring.bus_bandwidth / nic, 1, 1e-3);
  EXPECT_DOUBLE_EQ(ring.algorithm_bandwidth, bytes / ring.time);
}

TEST(Predict, BothSimulatorsAgree) {
  const Topology cluster = Topology::parse("{product: atlas-800t-a2, servers: [4, 4]}");
  const Collective call{.count = 1 << 16, .type = DataType::int32};
  const Settings reference{.simulator = Simulator::simgrid};
  const Seconds fast = predict(cluster, call).time;
  EXPECT_NEAR(predict(cluster, call, reference).time / fast, 1, 1e-3);

  Simulation with_data(cluster, call, reference);
  for (Rank rank = 0; rank < 8; ++rank) std::ranges::fill(with_data.input<int>(rank), rank);
  EXPECT_NEAR(with_data.run().time / fast, 1, 1e-3);
  EXPECT_THAT(with_data.output<int>(3), Each(28));
}

TEST(Predict, ThreadsGetTheSameAnswer) {
  const Topology server = Topology::load("atlas-800t-a2");
  const auto time = [&] { return predict(server, {.count = 4096}).time; };
  auto first = std::async(std::launch::async, time);
  auto second = std::async(std::launch::async, time);
  EXPECT_EQ(first.get(), second.get());
}

TEST(Predict, ThrowsTheDocumentedErrors) {
  EXPECT_THROW(Topology::load("no-such-product"), InputError);
  EXPECT_THROW(predict(flat_ideal(), {}, {.ranks = {0, 4}}), InputError);
  EXPECT_THROW(predict(flat_ideal(), {}, {.iterations = 0}), InputError);
  EXPECT_THROW(predict(flat_ideal(), {.count = 4, .type = DataType::hif8}), InputError);
  EXPECT_THROW(predict(flat_ideal(), {.op = Op::alltoall}, {.algorithm = "rhd"}), Unsupported);
  const auto broken =
      Topology::parse("{product: ideal, servers: 2, faults: [{nic: 1, down_at: 1us}]}");
  EXPECT_THROW(predict(broken, {.count = 1 << 20}), JobFailure);
}

TEST(Simulation, TakesThePredictedTimeAndRunsAgain) {
  const Topology cluster = Topology::parse("{product: atlas-800t-a2, servers: 2}");
  const Collective call{.count = 100, .type = DataType::int32, .reduction = ReduceOp::max};
  Simulation allreduce(cluster, call);
  for (const int peak : {7, 9}) {
    std::ranges::fill(allreduce.input<int>(peak), peak);
    EXPECT_EQ(allreduce.run().time, predict(cluster, call).time);
    EXPECT_THAT(allreduce.output<int>(15), Each(peak));
  }
}

TEST(Simulation, RunsInPlaceOnASubgroup) {
  Simulation gather(flat_ideal(), {.op = Op::allgather, .count = 1}, {.ranks = {3, 0, 2}},
                    Placement::in_place);
  ASSERT_EQ(gather.ranks(), 3);
  EXPECT_EQ(gather.input<float>(2).data(), &gather.output<float>(2)[2]);
  for (Rank rank = 0; rank < 3; ++rank) std::ranges::fill(gather.input<float>(rank), 10 + rank);
  gather.run();
  EXPECT_THAT(gather.output<float>(1), ElementsAre(10, 11, 12));
}

TEST(Simulation, BroadcastsTheInputOfItsRoot) {
  Simulation broadcast(flat_ideal(), {.op = Op::broadcast, .count = 3, .root = 2});
  EXPECT_THAT(broadcast.input<float>(0), IsEmpty());
  std::ranges::fill(broadcast.input<float>(2), 1.5F);
  broadcast.run();
  EXPECT_THAT(broadcast.output<float>(0), ElementsAre(1.5, 1.5, 1.5));
}

TEST(Simulation, RefusesAccessThatMakesNoSense) {
  Simulation allreduce(flat_ideal(), {.count = 2});
  EXPECT_THAT([&] { allreduce.input<double>(0); }, ThrowsMessage<InputError>(HasSubstr("fp32")));
  EXPECT_THAT([&] { allreduce.output(4); }, ThrowsMessage<InputError>(HasSubstr("0 to 3")));
  EXPECT_THROW(Simulation(flat_ideal(), {.op = Op::alltoall}, {}, Placement::in_place), InputError);
}

TEST(Predict, SaysWhichLibraryRunsTheCall) {
  const auto server = Topology::parse("product: atlas-800t-a2");
  const Collective sum{.op = Op::allreduce, .count = 1024};
  EXPECT_EQ(predict(server, sum).library, Library::plait);
  EXPECT_EQ(predict(server, sum, {.algorithm = "stock"}).library, Library::vendor);
  const Settings deployed{.algorithm = "deployed", .expansion_mode = "AIV"};
  EXPECT_EQ(predict(server, sum, deployed).time,
            predict(server, sum, {.algorithm = "stock", .engine = Engine::aiv}).time);
  EXPECT_EQ(Simulation(server, sum, deployed).run().library, Library::vendor);
}

}  // namespace
}  // namespace plait
