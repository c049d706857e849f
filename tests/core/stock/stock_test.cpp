#include <gtest/gtest.h>

#include "core/algorithms/trials.hpp"
#include "core/base/arithmetic.hpp"
#include "core/stock/barrier_mesh.hpp"
#include "core/stock/vector_kernel.hpp"
#include "plait/predict.hpp"
#include "service/sizes.hpp"

namespace plait {
namespace {

TEST(VectorKernel, IsProvedAndRunsRight) {
  int served = 0;
  for (const char* shape : {"servers: [2]", "servers: [3]", "servers: [3, 3]\nlimits: {lanes: 4}",
                            "servers: [4]\nlimits: {lanes: 1}"}) {
    // Short data; the kernels for long data; and several rounds.
    for (const auto& [count, scratch] :
         {std::pair<Count, Bytes>{7, MiB}, {50'001, 8 * MiB}, {333, 2 * KiB}}) {
      const Team team = trials::team_of(std::string("product: atlas-800t-a3\n") + shape,
                                        {.engine = Engine::aiv, .scratch = scratch});
      for (const Collective& collective :
           trials::every_operator(team.size(), count, DataType::int32, ReduceOp::sum)) {
        if (!trials::serves(vector_kernel(), team, collective)) continue;
        ++served;
        ASSERT_TRUE(trials::is_proved(vector_kernel(), team, collective));
        if (count > 1000) continue;
        ASSERT_TRUE(trials::runs_right(vector_kernel(), team, collective, false));
      }
    }
  }
  EXPECT_GE(served, 4 * 3 * 9);
}

TEST(BarrierMesh, IsProvedAndRunsRight) {
  for (const std::string servers : {"[2]", "[5]"}) {
    const Team team =
        trials::team_of("product: atlas-800t-a2\nservers: " + servers, {.scratch = 4 * KiB});
    for (const Collective& collective :
         trials::every_operator(team.size(), 333, DataType::int32, ReduceOp::sum)) {
      if (is_point_to_point(collective.op)) continue;
      ASSERT_TRUE(trials::is_proved(barrier_mesh(), team, collective));
      ASSERT_TRUE(trials::runs_right(barrier_mesh(), team, collective, false));
    }
  }
}

// The limits are those of HCCL's selectors: see docs/stock.md.
TEST(Stock, LeavesTheVectorCoresAboveHcclsLimits) {
  struct Limit {
    const char* servers;
    Op op;
    Bytes largest;
  };
  for (const auto& [servers, op, largest] : {Limit{"[4]", Op::allreduce, 4 * MiB},
                                             {"[4]", Op::allgather, 2 * MiB},
                                             {"[4]", Op::reduce_scatter, 4 * MiB},
                                             {"[2, 2]", Op::allreduce, 512 * KiB},
                                             {"[2, 2]", Op::allgather, 4 * MiB},
                                             {"2", Op::allgather, MiB},
                                             {"2", Op::reduce_scatter, 4 * MiB}}) {
    const Topology topology =
        Topology::parse(std::string("product: atlas-800t-a3\nservers: ") + servers);
    const auto engine_at = [&, called = op](Bytes bytes) {
      return predict(topology, with_size({called}, bytes, topology.ranks()),
                     {.algorithm = "stock", .engine = Engine::aiv})
          .engine;
    };
    EXPECT_EQ(engine_at(largest), Engine::aiv) << servers << name(op);
    EXPECT_EQ(engine_at(largest + KiB), Engine::aicpu) << servers << name(op);
  }
}

TEST(Stock, ItsAlgorithmsCanBeAskedForByName) {
  const Topology server = Topology::load("atlas-800t-a2");
  for (const char* name : {"hccl-mesh+nhr", "hccl-barrier-mesh", "hccl-aiv"}) {
    EXPECT_EQ(predict(server, {Op::allreduce, 1024}, {.algorithm = name}).algorithm, name);
  }
}

TEST(Stock, FallsBackToTheHostOnA2) {
  const Settings settings{.algorithm = "stock", .engine = Engine::aiv};
  const Topology server = Topology::load("atlas-800t-a2");
  EXPECT_EQ(predict(server, {Op::allreduce, 1024}, settings).algorithm, "hccl-aiv");
  EXPECT_EQ(predict(server, {Op::reduce, 1024}, settings).engine, Engine::host);
  EXPECT_EQ(predict(server, {Op::allreduce, 1024, DataType::fp32, ReduceOp::prod}, settings).engine,
            Engine::host);
}

TEST(DeviceModel, OneTaskIsNoFasterThanItsEngine) {
  const Topology topology =
      Topology::parse("product: atlas-800t-a3\ndevice: {transfer: 1GB/s, core_transfer: 0.5GB/s}");
  const auto seconds = [&](Rank peer, Engine engine) {
    return predict(topology, {Op::sendrecv, 250'000'000}, {.ranks = {0, peer}, .engine = engine})
        .time;
  };
  EXPECT_NEAR(seconds(2, Engine::aicpu), 1, 0.01);
  EXPECT_NEAR(seconds(2, Engine::aiv), 2, 0.03);
  EXPECT_LT(seconds(1, Engine::aicpu), 0.02) << "the other die of the card";
}

TEST(DeviceModel, NoCallIsShorterThanItsEnginesMinimum) {
  const Topology topology = Topology::parse(
      "product: ideal\nservers: [2]\nmesh: {bandwidth: 1GB/s, latency: 0}\n"
      "engines: {aicpu: {launch: 10us, shortest: 100us}}");
  const auto microseconds = [&](Count count, int iterations) {
    const Settings settings{.engine = Engine::aicpu, .iterations = iterations};
    return 1e6 * predict(topology, {Op::sendrecv, count, DataType::int8}, settings).time;
  };
  EXPECT_NEAR(microseconds(50'000, 1), 110, 1e-3);
  EXPECT_NEAR(microseconds(50'000, 20), 110, 1e-3);
  EXPECT_NEAR(microseconds(500'000, 1), 510, 1e-3);
}

}  // namespace
}  // namespace plait
