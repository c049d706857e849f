// Each test changes a topology, lets `plait predict` play the hardware, and calibrates the
// unchanged topology from the log. The changed values are the right answers.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <regex>

#include "cli/run_plait.hpp"
#include "core/text/units.hpp"
#include "core/topology/load.hpp"

namespace plait::cli {
namespace {

using testing::HasSubstr;
using testing::Not;

// Its links are stated, so that the tests do not rest on the product's fitted values.
std::string two_servers(const char* mesh = "20GB/s", const char* network = "24GB/s") {
  return fmt::format(
      "product: atlas-800t-a2\nservers: 2\nmesh: {{bandwidth: {{value: {}, basis: measured}}}}\n"
      "network: {{bandwidth: {{value: {}, basis: measured}}}}\n",
      mesh, network);
}

class SafeCalibration : public RunsPlait {
 protected:
  void given(const std::string& topology, const std::string& truth) {
    write("given.yaml", topology);
    write("truth.yaml", truth);
  }

  Json predict(const std::string& topology, const std::string& arguments) const {
    const Ran ran = plait(
        fmt::format("predict -t {} --algo stock --iters 20 --format json {}", topology, arguments));
    EXPECT_EQ(ran.status, 0) << ran.err;
    return ran.json().at("results");
  }

  /// What hccl_test would print on the hardware of truth.yaml.
  std::string results(const std::string& arguments) const {
    std::string log =
        "\ndata_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:\n";
    for (const Json& row : predict("truth.yaml", arguments)) {
      log += fmt::format("{} | {:.2f} | 1 | success\n", row.at("bytes").get<Bytes>(),
                         row.at("time_us").get<double>());
    }
    return log;
  }

  /// The same for a command that Plait printed.
  std::string run_command(const std::string& command) const {
    std::smatch parts;
    const std::regex form(R"(-n (\d+) \./bin/(\w+)_test -p (\d+) -b (\w+) -e (\w+) -f 2)");
    if (!std::regex_search(command, parts, form))
      throw std::runtime_error("no command: " + command);
    const int per_server = std::stoi(parts[3]);
    const Cluster cluster = parse_cluster(read("truth.yaml"));
    const int stride = cluster.ranks() / cluster.servers();
    std::vector<Rank> ranks(std::stoi(parts[1]));
    for (int at = 0; at < std::ssize(ranks); ++at)
      ranks[at] = at / per_server * stride + at % per_server;
    return command + results(fmt::format("--op {} --ranks {} --bytes {}:{}", parts.str(2),
                                         text::format_ranks(ranks), parts.str(4), parts.str(5)));
  }

  std::string two_server_log() const {
    return "mpirun -n 16 all_reduce_test -p 8" + results("--op allreduce --bytes 4MiB:256MiB");
  }

  Ran calibrate(const std::string& log, const std::string& flags = "") const {
    write("run.log", log);
    return shell("rm -f out.yaml; plait calibrate -t given.yaml run.log -o out.yaml " + flags);
  }
  Product written() const { return parse_cluster(read("out.yaml")).product(); }

  Product from_suggested_runs() const {
    const Json runs = plait("calibrate --suggest -t given.yaml --format json").json().at("runs");
    const std::string script = plait("calibrate --suggest -t given.yaml").out;
    EXPECT_LE(runs.size(), 8);
    std::string log;
    for (const Json& run : runs) {
      const std::string command = run.at("command");
      EXPECT_THAT(script, HasSubstr("\n" + command + "\n"));
      log += run_command("+ " + command);
    }
    const Ran ran = calibrate(log);
    EXPECT_EQ(ran.status, 0) << ran.err;
    EXPECT_THAT(ran.err, Not(HasSubstr("add a run")));
    return written();
  }
};

struct SlowLink {
  std::string name;
  const char* mesh;
  const char* network;
};

class TwoServerLog : public SafeCalibration, public testing::WithParamInterface<SlowLink> {};

TEST_P(TwoServerLog, IsNotTrustedUntilTheRunThatItAsksForIsAdded) {
  given(two_servers(), two_servers(GetParam().mesh, GetParam().network));
  const Product truth = parse_cluster(read("truth.yaml")).product();
  const std::string log = two_server_log();
  const Ran first = calibrate(log);
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_THAT(first.err, HasSubstr("cannot tell"));
  Product fitted = written();
  EXPECT_LT(std::abs(std::log(fitted.mesh.bandwidth / truth.mesh.bandwidth)),
            std::log(fitted.provenance["mesh.bandwidth"].spread));
  EXPECT_LT(std::abs(std::log(fitted.network.nic.bandwidth / truth.network.nic.bandwidth)),
            std::log(fitted.provenance["network.bandwidth"].spread));
  const std::string one_server = "--op allreduce --bytes 64MiB --ranks 0-7";
  EXPECT_EQ(predict("out.yaml", one_server)[0].at("validated"), false);

  std::smatch asked;
  ASSERT_TRUE(std::regex_search(first.err, asked, std::regex("one server: (mpirun.*)")))
      << first.err;
  const Ran second = calibrate(log + run_command(asked[1]));
  EXPECT_THAT(second.err, Not(HasSubstr("cannot tell")));
  EXPECT_NEAR(written().mesh.bandwidth / truth.mesh.bandwidth, 1, 0.03);
  EXPECT_NEAR(written().network.nic.bandwidth / truth.network.nic.bandwidth, 1, 0.03);
}

INSTANTIATE_TEST_SUITE_P(Links, TwoServerLog,
                         testing::Values(SlowLink{"SlowNetwork", "20GB/s", "3GB/s"},
                                         SlowLink{"SlowMesh", "8GB/s", "24GB/s"}),
                         [](const auto& link) { return link.param.name; });

TEST_F(SafeCalibration, DoesNotValidateALinkThatNoRowWaitedFor) {
  // The mesh is slow, but the network is slower still, and so hides it.
  given(two_servers("20GB/s", "2GB/s"), two_servers("10GB/s", "2GB/s"));
  const Ran ran = calibrate(two_server_log());
  EXPECT_THAT(ran.err, HasSubstr("depend on mesh.bandwidth"));
  EXPECT_EQ(predict("out.yaml", "--op allreduce --bytes 64MiB --ranks 0-7")[0].at("validated"),
            false);
}

TEST_F(SafeCalibration, SuggestedRunsRecoverTheMeshAndTheNetwork) {
  // In a run on all NPUs, the mesh would hide a network that is this fast.
  given(two_servers(), two_servers("13GB/s", "40GB/s"));
  const Product fitted = from_suggested_runs();
  EXPECT_NEAR(fitted.mesh.bandwidth / 13e9, 1, 0.03);
  EXPECT_NEAR(fitted.network.nic.bandwidth / 40e9, 1, 0.03);
  EXPECT_EQ(fitted.validated[static_cast<int>(Engine::host)].servers, 2);
}

TEST_F(SafeCalibration, SuggestedRunsRecoverEveryLinkOfSuperPods) {
  const std::string pods = "product: atlas-800t-a3\nservers: [4, 4, 4, 4]\nservers_per_pod: 2\n";
  given(pods, pods +
                  "sio: {bandwidth: 100GB/s}\nport: {bandwidth: 70GB/s}\npod: {bandwidth: 30GB/s}\n"
                  "network: {bandwidth: 6GB/s}\n");
  const Product fitted = from_suggested_runs();
  EXPECT_NEAR(fitted.sio.bandwidth / 100e9, 1, 0.05);
  EXPECT_NEAR(fitted.port.bandwidth / 70e9, 1, 0.05);
  EXPECT_NEAR(fitted.pod.bandwidth / 30e9, 1, 0.05);
  EXPECT_NEAR(fitted.network.nic.bandwidth / 6e9, 1, 0.05);
}

TEST_F(SafeCalibration, FitsTheEngineThatTheCommandAsksFor) {
  given("product: atlas-800t-a3", "product: atlas-800t-a3");
  const Ran ran =
      calibrate("mpirun -x HCCL_OP_EXPANSION_MODE=AIV -n 2 all_reduce_test" +
                    results("--op allreduce --ranks 0-1 --bytes 8KiB:1MiB --engine aiv"),
                "--format json");
  EXPECT_LT(ran.json().at("errors")[0].at("median_before_percent").get<double>(), 1);
  EXPECT_THAT(ran.json().at("fitted").dump(), Not(HasSubstr("aicpu")));
}

TEST_F(SafeCalibration, WritesNoFileWhoseErrorStaysLargeUnlessForced) {
  given(two_servers(), two_servers());
  // No cost makes a longer call quicker.
  const std::string log =
      "mpirun -n 2 all_reduce_test\ndata_size | t | b\n1048576 | 9000 | 1\n4194304 | 3000 | 1\n"
      "16777216 | 900 | 1\n67108864 | 300 | 1\n268435456 | 100 | 1\n";
  const Ran refused = calibrate(log);
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, testing::AllOf(HasSubstr("--engine"), HasSubstr("--iters"),
                                          HasSubstr("atlas-800t-a2"), HasSubstr("--force")));
  EXPECT_NE(shell("test -e out.yaml").status, 0);

  EXPECT_EQ(calibrate(log, "--force").status, 0);
  EXPECT_THAT(written().validated[static_cast<int>(Engine::host)].ops, testing::IsEmpty());
}

TEST_F(SafeCalibration, RefusesOneRunThatContradictsTheOthers) {
  given(two_servers(), two_servers());
  const std::string right =
      "mpirun -n 8 all_reduce_test" + results("--op allreduce --ranks 0-7 --bytes 1MiB:256MiB");
  const std::string mislabelled =
      "mpirun -n 2 all_reduce_test" + results("--op allreduce --ranks 0-7 --bytes 32MiB:128MiB");
  const Ran ran = calibrate(right + mislabelled, "--leave-out none");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.err, HasSubstr("the rows of 2 ranks in run.log"));
}

TEST_F(SafeCalibration, NamesTheProductOrEngineThatTheRowsMatch) {
  given("product: atlas-800t-a2", "product: atlas-800t-a3");
  const std::string launch = "mpirun -n 2 all_reduce_test";
  const Ran other_product =
      calibrate(launch + results("--op allreduce --ranks 0-1 --bytes 16MiB:256MiB"));
  EXPECT_THAT(other_product.err, HasSubstr("mesh.bandwidth moved from"));
  EXPECT_THAT(other_product.err, HasSubstr("match the product atlas-800t-a3"));

  write("given.yaml", read("truth.yaml"));
  const Ran other_engine =
      calibrate(launch + results("--op allreduce --ranks 0-1 --bytes 8KiB:256KiB --engine aiv"));
  EXPECT_THAT(other_engine.err, HasSubstr("match --engine aiv"));
}

TEST_F(SafeCalibration, WarnsOfSettingsThatItCannotSimulate) {
  given(two_servers(), two_servers());
  const Ran ran = calibrate(
      "mpirun -x HCCL_BUFFSIZE -x HCCL_RDMA_TC=132 -x HCCL_SOCKET_IFNAME -n 2 all_reduce_test -z "
      "1" +
      results("--op allreduce --ranks 0-1 --bytes 16MiB:256MiB"));
  EXPECT_THAT(ran.err,
              testing::AllOf(HasSubstr("value of HCCL_BUFFSIZE"), HasSubstr("HCCL_RDMA_TC"),
                             HasSubstr("zero copy"), Not(HasSubstr("SOCKET"))));
  EXPECT_EQ(written().provenance["mesh.bandwidth"].basis, "estimated");
}

}  // namespace
}  // namespace plait::cli
