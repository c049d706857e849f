// Has SimGrid load what `plait topo --format simgrid` writes.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

struct PlatformCase {
  const char* name;
  const char* keys;
  /// Each rank below this sends to the rank so much higher.
  int distance;
};

class Platform : public RunsPlait, public testing::WithParamInterface<PlatformCase> {};

TEST_P(Platform, TakesSimGridAsLongAsPlait) {
  const auto [name, keys, distance] = GetParam();
  write("t.yaml", fmt::format("{{product: ideal, npus_per_server: 2, servers: 16, {}}}", keys));
  ASSERT_EQ(plait("topo t.yaml --format simgrid -o t.xml").status, 0);
  std::string hosts;
  std::string groups;
  for (int rank = 0; rank < distance; ++rank) {
    hosts += fmt::format(" npu{} npu{}", rank, rank + distance);
    groups += fmt::format(" --ranks {},{}", rank, rank + distance);
  }
  const Ran simgrid = shell(PLAIT_TIME_PLATFORM " t.xml 1000000000" + hosts);
  ASSERT_EQ(simgrid.status, 0) << simgrid.err;
  const Json ours =
      plait("predict -t t.yaml --op sendrecv --bytes 1GB --format json" + groups).json();
  EXPECT_NEAR(std::stod(simgrid.out) / ours.at("results").at(0).at("time_us").get<double>(), 1,
              1e-3);
}

INSTANTIATE_TEST_SUITE_P(
    Cases, Platform,
    testing::Values(
        PlatformCase{"Mesh", "faults: [{link: [0, 1], bandwidth_factor: 0.5}]", 1},
        PlatformCase{"OneSwitch", "network: {nics: [{servers: 2, bandwidth: 10GB/s}]}", 4},
        PlatformCase{"Core",
                     "network: {servers_per_leaf: 2, oversubscription: 2, leaves_per_block: 4, "
                     "core_oversubscription: 3}",
                     16},
        PlatformCase{"Rails", "network: {wiring: rail, oversubscription: 8}", 7},
        PlatformCase{"Hashed", "network: {servers_per_leaf: 4, routing: ecmp, planes: 2}", 8},
        PlatformCase{"DeadUplink",
                     "network: {servers_per_leaf: 2}, faults: [{uplink: [1, 0], down_at: 0}]", 4},
        PlatformCase{"SuperPod",
                     "servers_per_pod: 8, pod: {bandwidth: 50GB/s, oversubscription: 3}", 2}),
    [](const auto& instance) { return instance.param.name; });

using PlatformFile = RunsPlait;

TEST_F(PlatformFile, HasTheLatencyOfEachPath) {
  write("t.yaml",
        "{product: ideal, npus_per_server: 2, servers: 8, network: {servers_per_leaf: 2, "
        "leaves_per_block: 2, hop_latency: 10us}}");
  ASSERT_EQ(plait("topo t.yaml --format simgrid -o t.xml").status, 0);
  for (const auto& [host, microseconds] :
       {std::pair{"npu1", 1}, {"npu2", 2}, {"npu4", 22}, {"npu8", 42}}) {
    const Ran ran = shell(PLAIT_TIME_PLATFORM " t.xml 1 npu0 " + std::string(host));
    EXPECT_NEAR(std::stod(ran.out), microseconds, 0.01) << host;
  }
}

TEST_F(PlatformFile, IsRefusedIfItsRoutesAreTooMany) {
  write("t.yaml", "{product: ideal, servers: 2048, network: {servers_per_leaf: 8, routing: ecmp}}");
  const Ran ran = plait("topo t.yaml --format simgrid");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, testing::HasSubstr("above the limit"));
}

}  // namespace
}  // namespace plait::cli
