#include "calibrate/fit.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "calibrate/topology_writer.hpp"
#include "core/topology/load.hpp"
#include "core/topology/parameters.hpp"

namespace plait::calibrate {
namespace {

TEST(Fit, RecoversKnownFiguresFromNoisyTimesWithOutliers) {
  const auto server = [](const std::string& figures) {
    return parse_cluster("product: atlas-800t-a2\n" + figures);
  };
  const Cluster truth =
      server("mesh: {bandwidth: 12GB/s}\nengines: {host: {launch: 20us, issue: 2us, signal: 8us}}");
  const Cluster guess =
      server("mesh: {bandwidth: 20GB/s}\nengines: {host: {launch: 40us, issue: 1us, signal: 4us}}");
  std::vector<Measurement> rows;
  for (const Op op : {Op::allreduce, Op::allgather}) {
    for (const int ranks : {2, 4}) {
      for (Bytes bytes = 4096; bytes <= 1 << 28; bytes *= 3) {
        for (const int iterations : {1, 20}) {
          rows.push_back({.op = op, .ranks = ranks, .bytes = bytes, .iterations = iterations});
        }
      }
    }
  }
  const Vector exact = MeasurementSimulator(truth, rows).times(truth.product());
  std::mt19937 random(1);
  std::normal_distribution noise(0.0, 0.03);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    rows[row].time = exact[row] * std::exp(noise(random)) * (row % 11 == 0 ? 3 : 1);
  }

  const Fit found = fit(MeasurementSimulator(guess, rows), "a test");
  const EngineCosts& costs = found.product.device.costs(Engine::host);
  EXPECT_NEAR(found.product.mesh.bandwidth / 12e9, 1, 0.03);
  EXPECT_NEAR(costs.launch / 20e-6, 1, 0.15);
  EXPECT_NEAR(costs.issue / 2e-6, 1, 0.1);
  EXPECT_NEAR(costs.signal / 8e-6, 1, 0.15);
  EXPECT_THAT(found.undetermined,
              testing::IsSupersetOf({"network.bandwidth", "engines.host_ts.issue"}));
  EXPECT_EQ(found.product.network.nic.bandwidth, guess.product().network.nic.bandwidth);
  EXPECT_EQ(found.product.validated[static_cast<int>(Engine::host)].ranks, 4);
}

TEST(Fit, TakesItsErrorFactorsFromTheRowsThatItWasNotGiven) {
  const Cluster cluster = parse_cluster("product: atlas-800t-a2");
  std::vector<Measurement> rows;
  for (Bytes bytes = 1 << 22; bytes <= 1 << 29; bytes *= 2) {
    rows.push_back({.op = Op::allreduce, .ranks = 2, .bytes = bytes});
  }
  const Vector exact = MeasurementSimulator(cluster, rows).times(cluster.product());
  for (std::size_t row = 0; row < rows.size(); ++row)
    rows[row].time = exact[row] / (row == 4 ? 1.295 : 1);

  Product product = cluster.product();
  Validated& range = product.validated[static_cast<int>(Engine::host)];
  range.short_error = range.long_error = 0;
  set_error_factors(MeasurementSimulator(cluster, rows), product);
  EXPECT_DOUBLE_EQ(range.long_error, 1.3);
  EXPECT_EQ(range.short_error, 0) << "two rows are too few";
}

TEST(TopologyWriter, KeepsEveryParameterSeatAndFault) {
  for (const char* yaml :
       {"product: atlas-800t-a3\nservers: [16, 4, 2]\nservers_per_pod: 2\nname: \"ours: #1\"\n"
        "port: {latency: {value: 1us, basis: measured, spread: 1.5, source: 'a \"lab\"'}}\n"
        "faults: [{link: [0, 1], bandwidth_factor: 0.25}, {nic: 3, down_at: 1ms}, {npu: 2, "
        "late_by: 5us}]",
        "product: atlas-800t-a2\nservers: 4\nnetwork: {servers_per_leaf: 2, oversubscription: 2}",
        "product: ascend-950\ncann: 9.2\nvalidated: {aicpu: {ranks: 16}}",
        "{product: atlas-800t-a2, servers: 8, network: {nominal_bandwidth: 400Gb/s, "
        "servers_per_leaf: 2, "
        "leaves_per_block: 2, hop_latency: 1us, nics: [{servers: '1-2, 7', nominal_bandwidth: "
        "100Gb/s}]}, "
        "faults: [{uplink: [3, 1], down_at: 0}, {spine: 2, down_at: 1ms}, {server: 5, "
        "bandwidth_factor: 0.5}]}",
        "product: ideal\nservers: [3, 3]"}) {
    const Cluster cluster = parse_cluster(yaml);
    const Cluster again = parse_cluster(topology_yaml(cluster));
    Product ours = cluster.product();
    Product theirs = again.product();
    const std::vector<Parameter> reread = parameters_of(theirs);
    for (std::size_t index = 0; const Parameter& parameter : parameters_of(ours)) {
      const std::string got = reread[index++].get();
      if (parameter.name == "mesh.latency" && !ours.mesh) continue;
      EXPECT_EQ(got, parameter.get()) << parameter.name;
      EXPECT_EQ(theirs.provenance[parameter.name].spread, ours.provenance[parameter.name].spread);
    }
    EXPECT_EQ(again.ranks(), cluster.ranks());
    EXPECT_EQ(again.pods(), cluster.pods());
    for (const auto& [server, nic] : ours.network.other_nics) {
      EXPECT_DOUBLE_EQ(theirs.network.nic_of(server).bandwidth, nic.bandwidth);
    }
    ASSERT_EQ(again.faults().size(), cluster.faults().size());
    for (std::size_t index = 0; const Fault& fault : cluster.faults()) {
      const Fault& other = again.faults()[index++];
      EXPECT_EQ(describe(other), describe(fault));
      EXPECT_DOUBLE_EQ(other.down_at, fault.down_at);
      EXPECT_DOUBLE_EQ(other.late_by, fault.late_by);
      EXPECT_EQ(other.bandwidth_factor, fault.bandwidth_factor);
    }
  }
}

}  // namespace
}  // namespace plait::calibrate
