#include "core/topology/load.hpp"

#include "cli/report/drawing.hpp"
#include "core/text/refusal.hpp"
#include "core/topology/parameters.hpp"

namespace plait {
namespace {

using testing::HasSubstr;
using Load = InFolder;

TEST_F(Load, EveryWayToWriteATopologyGivesTheSameCluster) {
  for (
      const std::string& text :
      {std::string("version: 1\nproduct: atlas-800t-a2\nservers: [8, 4]\nnetwork:\n  bandwidth: "
                   "100Gb/s\n  latency: 2us\n"),
       std::string("\uFEFF# 集群\r\nProduct: Atlas-800T-A2\r\n\r\nSERVERS:\r\n- '8'\r\n- "
                   "4.0\r\nNetwork: {Bandwidth: 100 Gbps, Latency: 2µs}\r\nfaults:\r\n"),
       std::string(
           R"({"product": "atlas-800t-a2", "servers": [8, 4], "network": {"bandwidth": "12.5GB/s", "latency": "2000ns"}})"),
       utf16(u"\uFEFFproduct: atlas_800t_a2 # 产品\r\nservers: [8,4]\r\nnetwork: {bandwidth: "
             u"100Gbit/s, latency: 2 μs}")}) {
    for (const char* file : {"t.yaml", "t.json", "t"}) {
      const Cluster cluster = load_cluster(write(file, text));
      EXPECT_EQ(cluster.ranks(), 12);
      EXPECT_EQ(cluster.link(0, 8).bandwidth, 12.5e9);
      EXPECT_DOUBLE_EQ(cluster.link(0, 8).latency, 2e-6);
    }
  }
}

TEST_F(Load, MistakesGetFileLineCauseAndFix) {
  const std::string a2 = "product: atlas-800t-a2\nservers: 2\n";
  expect_refusals(
      [](std::string_view yaml) { parse_cluster(yaml, "t.yaml"); },
      {{"", "t.yaml:1: the file names no product"},
       {"prodcut: ideal", "t.yaml:1: unknown key 'prodcut'; did you mean 'product'?"},
       {"product: atlas-800-a2",
        "t.yaml:1: 'product': unknown product 'atlas-800-a2'; did you mean 'atlas-800t-a2'?"},
       {"product: absent.yaml", "t.yaml:1: 'product': absent.yaml: cannot read it"},
       {a2 + "version: 2", "t.yaml:3: this Plait reads version 1, not 2"},
       {a2 + "servers: 3", "t.yaml:3: duplicate key 'servers'"},
       {a2 + "network:\n  bandwidth: 200", "t.yaml:4: 'bandwidth': '200' is ambiguous"},
       {a2 + "network:\n  bandwith: 1GB/s",
        "t.yaml:4: unknown key 'bandwith'; did you mean 'bandwidth'?"},
       {a2 + "network: {bandwidth: 0GB/s}", "out of range"},
       {a2 + "network: {latency: 2}", "needs a unit"},
       {a2 + "network: {oversubscription: 0.5}", "from 1 (non-blocking)"},
       {a2 + "network: {wiring: rails}", "did you mean 'rail'?"},
       {a2 + "oversubscription: 2", "indent it under 'network'"},
       {a2 + "network: {npus_per_server: 2}", "belongs at the top level"},
       {a2 + "servers_per_pod: 2", "t.yaml:3: 'atlas-800t-a2' has no super-pods"},
       {a2 + "sio: {latency: 1us}", "t.yaml:3: 'atlas-800t-a2' has no 'sio'"},
       {a2 + "limits: {alignment: 100}", "power of two"},
       {"product: atlas-800t-a3\nmesh: {bandwidth: 1GB/s}", "t.yaml:2: an island has either"},
       {"product: ideal\nservers: 0", "t.yaml:2: 'servers': '0' is out of range"},
       {"product: ideal\nservers: []", "t.yaml:2: a cluster has from 1"},
       {"product: atlas-800\nservers:\n- 8\n- 9", "t.yaml:4: a server of 'atlas-800' has 8 NPUs"},
       {"product: atlas-800\nservers: 200000",
        "t.yaml:2: that makes 1600000 ranks, above the limit"},
       {"{product: ideal, servers: 4, npus_per_server: 2048}", "links, above the limit"},
       {a2 + "faults: {nic: 1, down_at: 0}", "must be a list"},
       {a2 + "faults:\n- {nic: 16, down_at: 0}", "t.yaml:4: nic 16: the ranks are 0 to 15"},
       {a2 + "faults: [{link: [0, 8], down_at: 0}]", "no direct link; write 'nic: 0'"},
       {a2 + "faults: [{link: [1, 1], down_at: 0}]", "two different ranks"},
       {a2 + "faults: [{link: 1, down_at: 0}]", "a link names two ranks"},
       {a2 + "faults: [{port: 1, down_at: 0}]", "no switch port"},
       {a2 + "faults: [{nic: 1}]", "nothing happens to nic 1"},
       {a2 + "faults: [{nic: 1, npu: 1}]", "names one part"},
       {a2 + "faults: [{nic: 1, bandwidth_factor: 0}]", "write 'down_at: 0'"},
       {a2 + "faults: [{nic: 1, bandwidth_factor: 2}]", "at most 1"},
       {a2 + "faults: [{nic: 1, late_by: 1us}]", "only an 'npu' can be late"},
       {a2 + "faults: [{npu: 1, bandwidth_factor: 0.5}]", "an NPU takes late_by or down_at"}});
  expect_refusals(
      [](const std::string& word) { load_cluster(word); },
      {{"idael", "'idael' is neither a file nor a product; did you mean 'ideal'?"},
       {"absent.yaml", "absent.yaml: cannot read it"},
       {write("loop.yaml", "product: loop.yaml"), "is there a loop?"},
       {write("long.yaml", "product: long.yaml\n" + repeated("#\n", 40'000)), "limit of 64 KiB"}});
}

TEST_F(Load, AUserMayDescribeAProductAndOverrideIt) {
  write("box.yaml", R"(
name: <b>box</b>
chip: a3
npus_per_server: 4
port: {bandwidth: {value: 80GB/s, basis: measured, source: our lab}, latency: 1us}
network: {bandwidth: 10GB/s}
)");
  const Cluster cluster = load_cluster(
      write("t.yaml", "product: box.yaml\nservers: 2\nengines: {aicpu: {launch: 3us}}"));
  EXPECT_EQ(cluster.ranks(), 8);
  EXPECT_EQ(cluster.link(0, 3).bandwidth, 80e9);
  EXPECT_EQ(cluster.product().provenance.at("port.bandwidth").source, "our lab");
  EXPECT_EQ(cluster.product().device.costs(Engine::aicpu).launch, 3e-6);
  EXPECT_GT(cluster.product().device.memory, 0);
  EXPECT_THAT(draw_svg(cluster),
              testing::AllOf(HasSubstr("&lt;b&gt;box"), testing::Not(HasSubstr("<b>"))));
}

TEST_F(Load, EveryExampleHasTheRanksInItsName) {
  int examples = 0;
  for (const auto& entry : std::filesystem::directory_iterator(PLAIT_SOURCE_DIR "/topologies")) {
    if (entry.path().extension() != ".yaml") continue;
    const std::string name = entry.path().stem();
    const Cluster cluster = load_cluster(entry.path());
    EXPECT_EQ(cluster.ranks(), std::stoi(name.substr(name.find('-') + 1))) << name;
    EXPECT_LT(draw_svg(cluster).size(), 100'000) << name;
    ++examples;
  }
  EXPECT_GT(examples, 10);
  EXPECT_EQ(parse_cluster("{product: atlas-800t-a2, servers: 8192}").ranks(), 65536);
}

TEST(Product, EveryFigureHasASourceAndReadsBack) {
  for (const std::string_view name : product_names()) {
    Product product = builtin_product(name);
    EXPECT_EQ(product.name, name);
    for (const Parameter& parameter : parameters_of(product)) {
      const std::string written = parameter.get();
      parameter.set(written);
      EXPECT_EQ(parameter.get(), written);
      if (!parameter.figure || *parameter.figure == 0 || *parameter.figure == unlimited_rate)
        continue;
      EXPECT_NE(product.provenance[parameter.name].basis, "") << name << ' ' << parameter.name;
    }
  }
}

TEST(Product, IdealCostsNothing) {
  const Product& ideal = builtin_product("ideal");
  EXPECT_EQ(ideal.npus_per_server, 1);
  EXPECT_EQ(ideal.mesh.latency, 1e-6);
  EXPECT_EQ(ideal.network.nic.latency, 2e-6);
  EXPECT_EQ(ideal.limits.scratch, unlimited_scratch);
  EXPECT_EQ(std::min({ideal.device.hbm, ideal.device.copy, ideal.device.reduce}), unlimited_rate);
  for (const EngineCosts& costs : ideal.device.engines) {
    EXPECT_EQ(costs.launch + costs.issue + costs.task + costs.signal, 0);
  }
}

}  // namespace
}  // namespace plait
