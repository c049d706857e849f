#include <gmock/gmock.h>

#include <map>

#include "cli/run_plait.hpp"
#include "core/text/refusal.hpp"

namespace plait::cli {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::StartsWith;

class Predict : public RunsPlait {
 protected:
  void SetUp() override {
    RunsPlait::SetUp();
    write("flat.yaml", "{product: ideal, servers: 4, network: {latency: 0}}");
    write("two.yaml", "{product: atlas-800t-a2, servers: 2}");
  }

  Json results(const std::string& arguments, const std::string& variables = "") const {
    const Ran ran = shell(variables + " plait predict --format json " + arguments);
    EXPECT_EQ(ran.status, 0) << arguments << '\n' << ran.err;
    EXPECT_EQ(ran.json().at("version"), 1);
    return ran.json().at("results");
  }
  double time_us(const std::string& arguments, const std::string& variables = "") const {
    return results(arguments, variables).at(0).at("time_us").get<double>();
  }
};

TEST_F(Predict, CountsBytesAndBusBandwidthAsNcclTestsDoes) {
  struct Case {
    std::string op;
    double bytes;
    double factor;
  };
  for (const auto& [op, bytes, factor] : std::vector<Case>{{"allreduce", 1004, 1.5},
                                                           {"allgather", 992, 0.75},
                                                           {"reduce_scatter", 992, 0.75},
                                                           {"scatter", 992, 0.75},
                                                           {"alltoall", 992, 0.75},
                                                           {"broadcast", 1004, 1},
                                                           {"reduce", 1004, 1},
                                                           {"sendrecv", 1004, 1}}) {
    const Json row = results("-t flat.yaml --bytes 1007 --check --op " + op).at(0);
    EXPECT_EQ(row.at("op").get<std::string>(), op);
    EXPECT_EQ(row.at("ranks"), 4);
    EXPECT_EQ(row.at("dtype"), "fp32");
    EXPECT_EQ(row.at("bytes").get<double>(), bytes) << op;
    EXPECT_DOUBLE_EQ(row.at("algbw_GBps").get<double>(),
                     bytes / row.at("time_us").get<double>() / 1e3);
    EXPECT_DOUBLE_EQ(row.at("busbw_GBps").get<double>(),
                     row.at("algbw_GBps").get<double>() * factor)
        << op;
    EXPECT_GE(row.at("time_us").get<double>() * (1 + 1e-9), row.at("bound_us").get<double>()) << op;
    EXPECT_THAT(row.at("bottleneck").get<std::string>(), HasSubstr("nic"));
    EXPECT_EQ(row.at("check"), "passed");
  }
}

TEST_F(Predict, ReadsCounts) {
  write("row.csv", "1,0,3,4\n");
  write("matrix.csv", "0,1,2,3\n4,5,6,7\n0,0,0,0\n1,1,1,1\n");
  for (const auto& [arguments, elements] :
       std::vector<std::pair<std::string, int>>{{"allgatherv --counts row.csv", 8},
                                                {"reduce_scatterv --counts row.csv", 8},
                                                {"alltoallv --counts row.csv", 8},
                                                {"alltoallvc --counts matrix.csv", 22},
                                                {"batch_sendrecv --counts matrix.csv", 22}}) {
    const Json row = results("-t flat.yaml --check --dtype fp16 --op " + arguments).at(0);
    EXPECT_EQ(row.at("bytes").get<double>(), 2 * elements) << arguments;
    EXPECT_EQ(row.at("check"), "passed");
  }
}

TEST_F(Predict, PrintsARowForEachSizeAndAlgorithm) {
  const Ran ran =
      plait("predict -t flat.yaml --op AllReduce --bytes 1KiB:4KiB --algo ring,auto --format csv");
  EXPECT_THAT(ran.out, StartsWith("op,ranks,bytes,dtype,requested,algorithm,engine,time_us,"));
  EXPECT_THAT(ran.out, ContainsRegex("1024,fp32,ring.*1024,fp32,auto.*2048.*4096,fp32,auto"));
  EXPECT_EQ(std::ranges::count(ran.out, '\n'), 7);
  EXPECT_EQ(ran.err, "");
}

TEST_F(Predict, StockRunsOnTheVendorsEngineUnlessTold) {
  const std::string call = "-t two.yaml --op allreduce --bytes 1MiB --algo stock,auto";
  for (const Json& row : results(call)) EXPECT_EQ(row.at("engine"), "host");
  write("split.yaml", "{product: atlas-800t-a2, engines: {plait: host_ts}}");
  const Json split = results("-t split.yaml --op allreduce --bytes 1MiB --algo stock,auto");
  EXPECT_EQ(split.at(0).at("engine"), "host");
  EXPECT_EQ(split.at(1).at("engine"), "host_ts");
  for (const Json& row : results(call + " --engine aicpu")) EXPECT_EQ(row.at("engine"), "aicpu");
}

TEST_F(Predict, BestIsTheFastestOfAllAndExplainAgrees) {
  const std::string call = "-t two.yaml --ranks 0-1,8-9 --op allreduce --bytes 4MiB ";
  std::map<std::string, double> times;
  for (const Json& row : results(call + "--algo all")) {
    times[row.at("algorithm").get<std::string>()] = row.at("time_us").get<double>();
  }
  ASSERT_TRUE(times.contains("ring"));
  const Json best = results(call + "--algo best --explain").at(0);
  EXPECT_NE(best.at("reason").get<std::string>(), "");
  std::size_t ruled_out = 0;
  for (const Json& candidate : best.at("candidates")) {
    if (times.contains(candidate.at("algorithm").get<std::string>())) {
      EXPECT_EQ(candidate.at("time_us").get<double>(),
                times[candidate.at("algorithm").get<std::string>()]);
      EXPECT_LE(best.at("time_us").get<double>(), candidate.at("time_us").get<double>());
    } else {
      EXPECT_THAT(candidate.at("note").get<std::string>(), StartsWith("ruled out: "));
      ++ruled_out;
    }
  }
  EXPECT_GT(ruled_out, 0);
}

TEST_F(Predict, AutoAndStockNeverSeeFaults) {
  write("slow.yaml", "{product: atlas-800t-a2, faults: [{link: [0, 1], bandwidth_factor: 0.1}]}");
  const std::string call = " --op allreduce --bytes 64MiB --algo auto,stock";
  const Json healthy = results("-t atlas-800t-a2" + call);
  const Json slow = results("-t slow.yaml" + call);
  for (const int row : {0, 1}) {
    EXPECT_EQ(slow.at(row).at("algorithm").get<std::string>(),
              healthy.at(row).at("algorithm").get<std::string>());
    EXPECT_GT(slow.at(row).at("time_us").get<double>(),
              2 * healthy.at(row).at("time_us").get<double>());
  }
}

TEST_F(Predict, FollowsTheLibrarysVariablesUnlessAFlagOverrides) {
  const std::string call = "-t atlas-800t-a2 --op allreduce --bytes 32MiB --algo ring";
  const double small_buffer = time_us(call + " --buffsize 1");
  EXPECT_GT(small_buffer, time_us(call));
  EXPECT_EQ(time_us(call, "HCCL_BUFFSIZE=1"), small_buffer);
  EXPECT_EQ(time_us(call + " --buffsize 200", "HCCL_BUFFSIZE=1"), time_us(call));
  EXPECT_EQ(time_us("-t atlas-800t-a2 --op allreduce --bytes 32MiB", "PLAIT_ALGO=ring"),
            time_us(call));
  EXPECT_THAT(shell("HCCL_DETERMINISTIC=maybe plait predict " + call).err,
              HasSubstr("HCCL_DETERMINISTIC: "));
}

TEST_F(Predict, IterationsGiveTheMeanOfOneCall) {
  const std::string call = "-t flat.yaml --op sendrecv --bytes 25MB --iters 5";
  EXPECT_NEAR(time_us(call), 1000, 1);
  EXPECT_NEAR(time_us(call + " --ranks 0,1 --ranks 2,3"), 1000, 1);
}

TEST_F(Predict, SaysWhenRatesWereApproximated) {
  write("hashed.yaml",
        "{product: atlas-800t-a2, servers: 16, network: {servers_per_leaf: 4, routing: ecmp}}");
  const std::string call = " --op alltoall --bytes 128MiB --algo direct --engine aicpu";
  EXPECT_THAT(plait("predict -t hashed.yaml" + call).out, HasSubstr("\napproximate: true\n"));
  EXPECT_THAT(plait("predict -t two.yaml" + call).out, testing::Not(HasSubstr("approximate")));
  EXPECT_EQ(results("-t two.yaml" + call).at(0).at("approximate"), false);
}

TEST_F(Predict, GroupsContendForWhatTheyShare) {
  write("leaves.yaml",
        "{product: ideal, servers: 8, network: {latency: 0, servers_per_leaf: 4, oversubscription: "
        "4}}");
  const std::string call = "-t leaves.yaml --op sendrecv --bytes 25MB ";
  EXPECT_NEAR(time_us(call + "--groups consecutive:2"), 1000, 1);
  EXPECT_NEAR(time_us(call + "--ranks 0,4 --ranks 1,5"), 2000, 2);
  EXPECT_NEAR(time_us(call + "--groups strided:4"), 4000, 4);
  const Json row =
      results("-t two.yaml --op allreduce --bytes 4KiB --groups strided:2:4 --check").at(0);
  EXPECT_EQ(row.at("groups"), 4);
  EXPECT_EQ(row.at("ranks"), 4);
  EXPECT_EQ(row.at("check"), "passed");
}

TEST_F(Predict, GroupsMayDifferInSizeAndTheRowDescribesTheLast) {
  write("eight.yaml", "{product: ideal, servers: 8, network: {latency: 0}}");
  // Each rank of a ring of N receives (N-1)/N of the buffer, at 25 GB/s.
  const Json row = results(
                       "-t eight.yaml --op allgather --bytes 1000008 --algo ring --check "
                       "--ranks 0-1 --ranks 2-6")
                       .at(0);
  EXPECT_EQ(row.at("check"), "passed");
  EXPECT_EQ(row.at("groups"), 2);
  EXPECT_EQ(row.at("last_group"), 1);
  EXPECT_EQ(row.at("ranks"), 5);
  EXPECT_EQ(row.at("bytes"), 1'000'000);
  EXPECT_NEAR(row.at("time_us").get<double>(), 32, 0.01);
  EXPECT_NEAR(row.at("bound_us").get<double>(), 32, 0.01);
  EXPECT_NEAR(row.at("busbw_GBps").get<double>(), 25, 0.01);
  const Json pair = row.at("by_group").at(0);
  EXPECT_EQ(pair.at("ranks"), 2);
  EXPECT_EQ(pair.at("bytes"), 1'000'008);
  EXPECT_NEAR(pair.at("time_us").get<double>(), 20, 0.01);
}

TEST_F(Predict, BestShiftsLoadInTheGroupThatHasTheSlowLink) {
  write("slow.yaml",
        "{product: atlas-800t-a2, servers: 2, faults: [{link: [9, 12], bandwidth_factor: 0.25}]}");
  const Json rows = results(
      "-t slow.yaml --op allreduce --bytes 16MiB,256MiB --ranks 0-6 --ranks 8-15 --algo "
      "stock,best");
  EXPECT_GT(rows.at(0).at("time_us").get<double>(), 2 * rows.at(1).at("time_us").get<double>());
  const Json groups = rows.at(1).at("by_group");
  EXPECT_THAT(groups.at(0).at("algorithm").get<std::string>(), testing::Not(HasSubstr("weighted")));
  EXPECT_THAT(groups.at(1).at("algorithm").get<std::string>(), HasSubstr("weighted"));
  // A longer call pays for the tasks of a synthesised schedule.
  EXPECT_GT(rows.at(2).at("time_us").get<double>(), 3 * rows.at(3).at("time_us").get<double>());
  EXPECT_EQ(rows.at(3).at("by_group").at(1).at("algorithm"), "forest");
}

TEST_F(Predict, TheSimGridReferenceGivesTheClosedFormAndTheFastTimes) {
  // A ring of 4 sends 2 * 3/4 of 100 MB through each NIC, at 25 GB/s.
  EXPECT_NEAR(time_us("-t flat.yaml --op allreduce --bytes 100MB --algo ring --simulator simgrid"),
              6000, 6);
  for (const std::string call : {"--op allreduce --bytes 4MiB --algo stock",
                                 "--op alltoall --bytes 1MiB --ranks 0-1,8-9 --algo best",
                                 "--op allgather --bytes 1MiB --groups strided:8 --check"}) {
    const double reference = time_us("-t two.yaml --simulator simgrid " + call);
    EXPECT_NEAR(time_us("-t two.yaml --simulator fast " + call) / reference, 1, 1e-3) << call;
  }
}

TEST_F(Predict, BothSimulatorsReplayAStepAlike) {
  write("step.yaml",
        "{ranks: 16, steps: [{op: allreduce, bytes: 4MiB, stream: side}, {compute: 20us},"
        " {op: alltoall, bytes: 1MiB}]}");
  const auto step_ms = [&](const std::string& simulator) {
    const Ran ran = plait("replay step.yaml -t two.yaml --format json --simulator " + simulator);
    EXPECT_EQ(ran.status, 0) << ran.err;
    return ran.json().at("results").at(0).at("step_ms").get<double>();
  };
  EXPECT_NEAR(step_ms("fast") / step_ms("simgrid"), 1, 1e-3);
  const Ran refused = plait("replay step.yaml -t two.yaml --simulator slow");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("fast|simgrid"));
}

TEST_F(Predict, ADeadLinkIsAFailedJob) {
  write("dead.yaml", "{product: ideal, servers: 4, faults: [{nic: 2, down_at: 1ms}]}");
  const Ran ran = plait("predict -t dead.yaml --op allreduce --bytes 1KiB,1GiB --format json");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.err, HasSubstr("nic 2"));
  EXPECT_EQ(ran.json().at("results").size(), 1);
}

TEST_F(Predict, BadInputGetsOneMessageAndNoResults) {
  write("typo.yaml", "product: ideal\nserverz: 2\n");
  write("short.csv", "1,2\n");
  write("wide.yaml", "{product: ideal, servers: 4097}");
  write("wide.csv", repeated("1,", 4097));
  const std::string call = "-t flat.yaml --op allreduce --bytes 1KiB ";
  for (
      const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
          {"-t typo.yaml --op allreduce --bytes 1", "typo.yaml:2"},
          {"-t flat.yaml --op alreduce --bytes 1", "'allreduce'"},
          {"-t flat.yaml --op allreduce", "--bytes"},
          {"-t flat.yaml --op allreduce --bytes 1XiB", "--bytes: "},
          {"-t flat.yaml --op alltoallv", "--counts"},
          {"-t flat.yaml --op allgatherv --counts short.csv", "short.csv"},
          {"-t flat.yaml --op broadcast --bytes 8 --root 4", "root 4"},
          {"-t flat.yaml --op alltoall --bytes 1KiB --algo auto,rhd", "rhd"},
          {"-t flat.yaml --op allreduce --bytes 100GiB --check --algo ring --iters 9999",
           "--force"},
          {"-t two.yaml --op allgather --bytes 100GiB --buffsize 1 --exact --iters 999", "--force"},
          {call + "--algo rnig", "'ring'"},
          {call + "--ranks 0-4", "--ranks: "},
          {"-t flat.yaml --op allgatherv --counts short.csv --ranks 0-1 --ranks 1-3",
           "groups of 2 and of 3"},
          {"-t flat.yaml --op broadcast --bytes 8 --root 2 --ranks 1-3 --ranks 0-1", "root 2"},
          {"-t wide.yaml --op alltoallv --counts wide.csv", "at most 4096 ranks"},
          {call + "--groups consecutive:3", "--groups: "},
          {call + "--dtype hif8", "hif8"},
          {call + "--simulator slow", "'slow' is not one of fast|simgrid"},
          {"-t two.yaml --op allgather --bytes 100GiB --buffsize 1 --simulator simgrid --iters 999",
           "--force"},
          {call + "--iters 0", "--iters"},
          {call + "--tuning-file none.json", "none.json"}}) {
    const Ran ran = plait("predict " + arguments);
    EXPECT_EQ(ran.status, 2) << arguments;
    EXPECT_EQ(ran.out, "") << arguments;
    EXPECT_THAT(ran.err, HasSubstr(message));
    EXPECT_EQ(std::ranges::count(ran.err, '\n'), 1) << ran.err;
  }
}

}  // namespace
}  // namespace plait::cli
