// Closed forms for the parts of the device model that only some products have.
#include <gmock/gmock.h>

#include "core/base/arithmetic.hpp"
#include "plait/error.hpp"
#include "plait/predict.hpp"

namespace plait {
namespace {

// The chip's rules, with free tasks and copies and no latencies, so that only rates count.
const std::string bare_950 =
    "chip: 950\nfabric: ub\nnpus_per_server: 8\nservers_per_pod: 4\nlimits: {scratch: unlimited}\n"
    "mesh: {bandwidth: 50GB/s}\ndetour: {bandwidth: 200GB/s}\npod: {bandwidth: 200GB/s}\n"
    "network: {bandwidth: 25GB/s}\nengines: {vendor: aicpu, plait: aicpu}\n";
const std::string bare_a2 =
    "chip: a2\nnpus_per_server: 8\nlimits: {scratch: unlimited, alignment: 512}\n"
    "mesh: {bandwidth: 20GB/s}\nnetwork: {bandwidth: 25GB/s}\nengines: {plait: host}\n"
    "device:\n  hbm: 1400GB/s\n"
    "  unaligned: {line: 128, transfer: 16GB/s, transfer_reduce: 4GB/s, reduce: 14GB/s}\n";

constexpr Count share = Count{1} << 23;
constexpr double share_bytes = 4 * share;

class BothSimulators : public testing::TestWithParam<Simulator> {
 protected:
  static Prediction run(const std::string& yaml, const Collective& collective,
                        const std::string& algorithm = "stock") {
    return predict(Topology::parse(yaml), collective,
                   {.algorithm = algorithm, .simulator = GetParam()});
  }
};

INSTANTIATE_TEST_SUITE_P(DeviceModel, BothSimulators,
                         testing::Values(Simulator::fast, Simulator::simgrid),
                         [](const auto& row) { return std::string(name(row.param)); });

TEST_P(BothSimulators, HalfOfALongAllGatherTakesTheSwitch) {
  const auto time = [](const std::string& more) {
    return run(bare_950 + more, {Op::allgather, share}).time;
  };
  EXPECT_NEAR(time("cann: 9.1"), share_bytes / 50e9, 1e-9);
  // With seven peers the ports are the limit, and with two the mesh is.
  EXPECT_NEAR(time("cann: 9.2"), 7 * share_bytes / 2 / 200e9, 1e-9);
  EXPECT_NEAR(time("cann: 9.2\nservers: [3]"), share_bytes / 2 / 50e9, 1e-9);
  EXPECT_NEAR(time("cann: 9.2\nfaults: [{port: 0, bandwidth_factor: 0.5}]"),
              7 * share_bytes / 200e9, 1e-9);
  EXPECT_THROW(time("cann: 9.2\nfaults: [{port: 0, down_at: 0}]"), JobFailure);
}

TEST_P(BothSimulators, AFlatPatternAcrossServersTakesOnlyTheSwitch) {
  const Prediction gathered = run(bare_950 + "servers: 2", {Op::allgather, MiB / 4});
  EXPECT_EQ(gathered.algorithm, "hccl-nhr");
  EXPECT_NEAR(gathered.time, 15.0 * MiB / 200e9, 1e-9);
}

// One half crosses the mesh and then the switch with 8 shares. The other crosses the switch and
// then the mesh with 2 shares. Each stage takes as long as its slower half.
TEST_P(BothSimulators, ParallelLevelsOverlapTheMeshAndTheSwitch) {
  const double half = share_bytes / 2;
  EXPECT_NEAR(run(bare_950 + "servers: 2", {Op::allgather, share}).time,
              std::max(half / 50e9, half / 200e9) + std::max(8 * half / 200e9, 2 * half / 50e9),
              1e-9);
}

TEST_P(BothSimulators, UnalignedSharesTakeTheSlowPath) {
  const auto rate = [](const std::string& more, Op op, Count count,
                       const char* algorithm = "stock") {
    return 4.0 * static_cast<double>(count) / run(bare_a2 + more, {op, count}, algorithm).time /
           1e9;
  };
  // The copies at the start and end take up to a tenth of the time of an aligned call.
  EXPECT_NEAR(rate("servers: [2]", Op::reduce_scatter, share + 32), 20, 2);
  EXPECT_NEAR(rate("servers: [2]", Op::reduce_scatter, share + 1), 4, 0.1);
  EXPECT_NEAR(rate("", Op::reduce_scatter, share + 1), 14.0 / 7, 0.1);
  EXPECT_NEAR(rate("", Op::allgather, share + 1), 16, 1);
  EXPECT_NEAR(rate("", Op::allreduce, 8 * share + 1), rate("", Op::allreduce, 8 * share), 0.01);
  // Staging reads and writes all eight shares once more.
  EXPECT_NEAR(rate("", Op::reduce_scatter, share + 1, "mesh"), 1 / (1 / 20.0 + (16 + 2) / 1400.0),
              0.1);
}

TEST(DeviceModel, DeployedKeepsAnUnalignedReduceScatterFromTheVendor) {
  for (const std::string servers : {"[2]", "1", "4"}) {
    const Topology topology = Topology::parse("product: atlas-800t-a2\nservers: " + servers);
    const auto time = [&](Count count, const char* algorithm) {
      return predict(topology, {Op::reduce_scatter, count}, {.algorithm = algorithm}).time;
    };
    EXPECT_GT(time(share + 1, "stock"), 3 * time(share, "stock")) << servers;
    EXPECT_LT(time(share + 1, "deployed"), 1.4 * time(share, "stock")) << servers;
  }
}

TEST(DeviceModel, ShortUnalignedSharesArePlannedAsUnaligned) {
  const Topology topology = Topology::parse("product: atlas-800t-a2\nservers: 12");
  for (const Count count : {5'461, 10'922, 21'845}) {
    const auto time = [&](const char* algorithm) {
      return predict(topology, {Op::reduce_scatter, count}, {.algorithm = algorithm}).time;
    };
    EXPECT_LT(time("auto"), time("stock")) << count;
  }
}

TEST(DeviceModel, DeployedKnowsThatTheVendorDetours) {
  const auto library = [](const std::string& release) {
    return predict(Topology::parse("product: ascend-950\ncann: " + release), {Op::allgather, share},
                   {.algorithm = "deployed"});
  };
  EXPECT_EQ(library("9.2").library, Library::vendor);
  EXPECT_LT(library("9.2").time, 0.75 * library("9.1").time);
}

TEST(DeviceModel, ALaunchIsHiddenOnlyBehindTheCallBefore) {
  const Topology topology =
      Topology::parse("product: ideal\nservers: 2\nengines: {aicpu: {launch: 80us}}");
  const auto time = [&](Engine engine, int iterations) {
    return predict(topology, {Op::allreduce, share},
                   {.algorithm = "ring", .engine = engine, .iterations = iterations})
        .time;
  };
  EXPECT_NEAR(time(Engine::aicpu, 1) - time(Engine::host, 1), 80e-6, 1e-9);
  EXPECT_NEAR(time(Engine::aicpu, 20) - time(Engine::host, 20), 80e-6 / 20, 1e-9);
}

TEST(DeviceModel, ASynchronisedCallAddsTheHostsWait) {
  const Topology topology =
      Topology::parse("product: ideal\nservers: 8\nhost: {wait: 70us, skew: 10us}");
  const Collective call{Op::allreduce, 1024};
  EXPECT_NEAR(predict(topology, call, {.synchronised = true}).time - predict(topology, call).time,
              70e-6 + 3 * 10e-6, 1e-12);
  EXPECT_THROW(predict(topology, call, {.iterations = 2, .synchronised = true}), InputError);
}

TEST(DeviceModel, TheBoundCountsLineRatesAndTheSwitchBesideTheMesh) {
  const auto bound = [](const std::string& yaml) {
    return predict(Topology::parse(yaml), {Op::allgather, share}, {.algorithm = "mesh"}).bound;
  };
  EXPECT_DOUBLE_EQ(bound("product: ascend-950"), 7 * share_bytes / (7 * 56e9 + 448e9));
  EXPECT_DOUBLE_EQ(bound("product: atlas-800t-a2"), share_bytes / 28e9);
  // A link that the user describes has no other line rate, unless it was only fitted.
  EXPECT_DOUBLE_EQ(bound("product: atlas-800t-a2\nmesh: {bandwidth: 10GB/s}"), share_bytes / 10e9);
  EXPECT_DOUBLE_EQ(
      bound("product: atlas-800t-a2\nmesh: {bandwidth: {value: 10GB/s, basis: fitted}}"),
      share_bytes / 28e9);
  EXPECT_DOUBLE_EQ(bound("product: atlas-800t-a2\nmesh: {bandwidth: 40GB/s, peak: 30GB/s}"),
                   share_bytes / 40e9);
}

}  // namespace
}  // namespace plait
