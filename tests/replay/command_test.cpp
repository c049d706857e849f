// `plait replay` and `plait run --record`, as users call them.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "../cli/run_plait.hpp"
#include "chakra_writer.hpp"
#include "core/text/words.hpp"

namespace plait::cli {
namespace {

using testing::HasSubstr;
using testing::Not;

class ReplayCommand : public RunsPlait {
 protected:
  void SetUp() override {
    RunsPlait::SetUp();
    write("flat.yaml", "{product: ideal, servers: 8, network: {latency: 0}}");
    write("step.yaml", "{ranks: 2, steps: [{compute: 3ms}, {op: allreduce, bytes: 25MB}]}");
  }

  Json rows_of(const std::string& arguments) const {
    const Ran ran = plait("replay " + arguments + " --format json");
    EXPECT_EQ(ran.status, 0) << ran.err;
    return ran.json().at("results");
  }
  double step_ms(const std::string& arguments) const {
    return rows_of(arguments).at(0).at("step_ms");
  }

  void write_trace(const std::string& prefix, int ranks) const {
    for (int rank = 0; rank < ranks; ++rank) {
      write(fmt::format("{}.{}.et", prefix, rank),
            replay::chakra_file({{.id = 0, .microseconds = 3000},
                                 {1,
                                  replay::WrittenNode::collective,
                                  {0},
                                  0,
                                  {{"comm_type", 0}, {"comm_size", 25'000'000}}}}));
    }
  }
};

TEST_F(ReplayCommand, TellsEachKindFromItsContentAndPrintsItsStep) {
  shell("mkdir trace");
  write_trace("trace/job", 2);
  write("a", "DATA\n1\nlayer -1 3000000 NONE 0 0 NONE 0 0 ALLREDUCE 25000000 0\n");
  write("b",
        "comm_type,comm_group,msg_size,_elapsed_time\ncomputation,,,3000000\nall_reduce,dp_group,"
        "25000000,\nepoch_end,,0,\n");
  for (const std::string workload : {"step.yaml", "trace", "trace/job.1.et", "a", "b"}) {
    EXPECT_NEAR(step_ms(workload + " --data 8 -t flat.yaml --algo ring"), 3 + 2 * 7 / 8.0, 1e-3)
        << workload;
    ASSERT_EQ(plait("replay " + workload + " --data 4 --print-step >printed").status, 0);
    EXPECT_NEAR(step_ms("printed -t flat.yaml --algo ring"), 3 + 2 * 3 / 4.0, 1e-3) << workload;
  }
  EXPECT_EQ(shell("cat step.yaml | plait replay /dev/stdin -t flat.yaml").status, 0);
}

TEST_F(ReplayCommand, SaysWhatAForeignFileIs) {
  shell("mkdir empty two; gzip <step.yaml >packed; : >nothing; head -c 999 /dev/zero >zeros");
  write_trace("two/a", 1);
  write_trace("two/b", 1);
  write("torch.json", R"({"schema": "1.0.2-chakra.0.0.4", "pid": 1, "nodes": []})");
  write("notes.txt", "Buy more NPUs");
  write("page.et", "<html>Not found</html>");
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"empty", "neither Ascend profiles nor Chakra traces"},
           {"two", "not the traces of two ranks of one job"},
           {"packed", "unpack it first"},
           {"nothing", "the file is empty"},
           {"zeros", "this is not a step file"},
           {"torch.json", "chakra_converter"},
           {"notes.txt", "this is not a step file"},
           {"page.et", "cut short"},
           {"flat.yaml", "it goes after -t"},
           {"missing", "cannot read"},
           {"step.yaml --set A=1", "for models and launch scripts"},
           {"step.yaml step.yaml --ranks 0-1 --ranks 1-2", "cannot share rank 1"},
           {"step.yaml step.yaml --data 5", "the workloads before it leave 3"}}) {
    const Ran ran = plait("replay " + arguments + " -t flat.yaml");
    EXPECT_EQ(ran.status, 2) << arguments;
    EXPECT_THAT(ran.err, HasSubstr(cause));
  }
}

TEST_F(ReplayCommand, ReportsEachJobAloneAndTogether) {
  write("narrow.yaml",
        "{product: ideal, servers: 4, network: {latency: 0, servers_per_leaf: 2, oversubscription: "
        "2}}");
  write("send.yaml", "{ranks: 2, steps: [{op: sendrecv, bytes: 25MB}]}");
  EXPECT_NEAR(rows_of("send.yaml send.yaml -t narrow.yaml").at(1).at("slowdown"), 1, 1e-3);
  const Json crossing = rows_of("send.yaml send.yaml -t narrow.yaml --ranks 0,2 --ranks 1,3").at(1);
  EXPECT_NEAR(crossing.at("alone_ms"), 1, 1e-3);
  EXPECT_NEAR(crossing.at("step_ms"), 2, 1e-3);
}

TEST_F(ReplayCommand, KeepsTheReleasedColumnsOfCsv) {
  EXPECT_THAT(
      plait("replay step.yaml -t flat.yaml --traffic --format csv").out,
      testing::StartsWith(
          "topology,algorithm,step_ms,compute_ms,exposed_ms,exposed_percent,approximate,traffic,"
          "library,vendor_percent,low_ms,high_ms,confidence,"));
}

TEST_F(ReplayCommand, TablesFitInto120Columns) {
  const std::string name(90, 'x');
  write(name, "{product: atlas-800t-a2, servers: 2}");
  for (const std::string& command :
       {"replay $SOURCE/examples/replay/overlap.yaml --algo auto,stock,deployed -t "
        "$SOURCE/topologies/a2-16.yaml -t " +
            name,
        "predict --op allreduce --bytes 1KiB,1GiB --algo auto,stock -t " + name}) {
    const Ran ran = plait(command);
    EXPECT_THAT(ran.out, HasSubstr("\nconfidence")) << ran.err;
    for (const std::string_view line : text::split(ran.out, '\n'))
      EXPECT_LE(line.size(), 120) << line;
  }
}

TEST_F(ReplayCommand, ThePageConcludesAndShowsNamesAsText) {
  write("<img src=x>.yaml",
        "{product: ideal, servers: 8, network: {latency: 0, bandwidth: 12.5GB/s}}");
  ASSERT_EQ(
      plait("replay step.yaml -t '<img src=x>.yaml' -t flat.yaml --algo ring --report page.html")
          .status,
      0);
  const std::string page = read("page.html");
  EXPECT_THAT(page, HasSubstr("The shortest step is that of flat: 4 ms"));
  EXPECT_THAT(page, HasSubstr("That is 20.0% less than &lt;img src=x&gt; takes."));
  EXPECT_THAT(page, Not(HasSubstr("<img")));
}

struct RecordedCase {
  const char* program;
  const char* variables;
  const char* topology;
};

class Record : public ReplayCommand, public testing::WithParamInterface<RecordedCase> {};

TEST_P(Record, ReplaysToTheProgramsOwnClock) {
  const auto& [program, variables, topology] = GetParam();
  write("t.yaml", topology);
  const Ran ran = shell(fmt::format("{} plait run -t t.yaml --record run.yaml -- {} {}", variables,
                                    PLAIT_RECORDED_PROGRAM, program));
  ASSERT_EQ(ran.status, 0) << ran.err;
  const double clock = std::stod(ran.out.substr(ran.out.rfind(' ')));
  const Json row = rows_of("run.yaml -t t.yaml").at(0);
  EXPECT_NEAR(row.at("measured_ms").get<double>() / clock, 1, 1e-6);
  EXPECT_NEAR(row.at("step_ms").get<double>() / clock, 1, 0.01) << read("run.yaml");
}

constexpr const char* four_of_a2 = "{product: atlas-800t-a2, servers: [4]}";
constexpr const char* two_by_two = "{product: atlas-800t-a2, servers: [2, 2]}";

INSTANTIATE_TEST_SUITE_P(
    Programs, Record,
    testing::Values(RecordedCase{"back_to_back", "", four_of_a2},
                    RecordedCase{"back_to_back", "PLAIT_MODE=vendor", two_by_two},
                    RecordedCase{"gradients_aside", "", "{product: atlas-800t-a3, servers: [4]}"},
                    RecordedCase{"pipeline", "", two_by_two},
                    RecordedCase{"exchanges", "", four_of_a2}),
    [](const auto& one) { return fmt::format("{}_{}", one.param.program, one.index); });

TEST_F(ReplayCommand, ARecordingOfFourRanksPredictsSixteen) {
  write("four.yaml", four_of_a2);
  for (const char* topology : {"four.yaml", "$SOURCE/topologies/a2-16.yaml"}) {
    const char* file = topology[0] == 'f' ? "small" : "large";
    ASSERT_EQ(plait(fmt::format("run -t {} --record {} -- {} gradients_aside", topology, file,
                                PLAIT_RECORDED_PROGRAM))
                  .status,
              0);
  }
  const std::string on_sixteen = " -t $SOURCE/topologies/a2-16.yaml";
  const double real = rows_of("large" + on_sixteen).at(0).at("measured_ms");
  EXPECT_NEAR(step_ms("small --data 16" + on_sixteen) / real, 1, 0.02);
  EXPECT_GT(std::abs(step_ms("small" + on_sixteen) / real - 1), 0.02);
}

TEST_F(ReplayCommand, AFailedRunLeavesTheOldRecording) {
  write("run.yaml", "old");
  EXPECT_EQ(plait("run -t flat.yaml --record run.yaml -- false").status, 1);
  EXPECT_THAT(plait("run -t flat.yaml --record run.yaml -- true").err,
              HasSubstr("nothing to record"));
  EXPECT_EQ(read("run.yaml"), "old");
  EXPECT_EQ(plait("run -t flat.yaml --record no/run.yaml -- touch ran").status, 2);
  EXPECT_NE(shell("test -e ran").status, 0);
}

}  // namespace
}  // namespace plait::cli
