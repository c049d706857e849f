#include <gmock/gmock.h>

#include <set>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

using testing::HasSubstr;
using testing::Not;

class Pictures : public RunsPlait {
 protected:
  struct Timeline {
    std::set<std::string> names;
    double end_us = 0;
  };

  /// The names of its ranks, tracks and spans.
  Timeline timeline(const std::string& file) const {
    Timeline found;
    const Json trace = Json::parse(read(file));
    for (const Json& event : trace.at("traceEvents")) {
      if (event.at("name").get<std::string>().ends_with("_name"))
        found.names.insert(event.at("args").at("name").get<std::string>());
      if (event.at("ph") != "X") continue;
      found.names.insert(event.at("name").get<std::string>());
      found.end_us =
          std::max(found.end_us, event.at("ts").get<double>() + event.at("dur").get<double>());
    }
    return found;
  }
};

TEST_F(Pictures, AReportDrawsEachRangeAndAPredictionWarnsOfUnalignedShares) {
  const std::string predict = "predict -t atlas-800t-a2 --op reduce_scatter --algo stock --bytes ";
  const Ran aligned = plait(predict + "16MiB,32MiB --report r.html");
  ASSERT_EQ(aligned.status, 0) << aligned.err;
  EXPECT_THAT(aligned.err, Not(HasSubstr("unaligned")));
  // Two sizes give four corners.
  EXPECT_THAT(read("r.html"),
              testing::ContainsRegex(R"(class="range" points="([0-9.]+,[0-9.]+ ){4}")"));
  EXPECT_THAT(plait(predict + "10MB").err, HasSubstr("multiple of 512 bytes, for 10002432 in all"));
}

TEST_F(Pictures, ATraceCoversThePredictedTimeOnEachRank) {
  write("mesh.yaml", "{product: ideal, npus_per_server: 8}");
  const Ran ran = plait(
      "predict -t mesh.yaml --ranks 2,5,7 --op allreduce --bytes 1MiB --algo mesh "
      "--trace t.json --format json");
  ASSERT_EQ(ran.status, 0) << ran.err;
  const Timeline trace = timeline("t.json");
  EXPECT_THAT(trace.names, testing::IsSupersetOf({"rank 2", "rank 5", "rank 7", "lane 0", "lane 1",
                                                  "wait for rank 7"}));
  EXPECT_NEAR(trace.end_us, ran.json().at("results").at(0).at("time_us").get<double>(), 0.01);
}

TEST_F(Pictures, ATraceShowsTheRunUntilAFaultStopsIt) {
  write("t.yaml", "{product: atlas-800t-a2, faults: [{link: [0, 1], down_at: 1ms}]}");
  write("step.yaml", "{ranks: 8, steps: [{op: allreduce, bytes: 256MiB, algo: ring}]}");
  for (const std::string command :
       {"predict --op allreduce --bytes 256MiB --algo ring", "replay step.yaml"}) {
    const Ran ran = shell("rm -f t.json; plait " + command + " -t t.yaml --trace t.json");
    EXPECT_EQ(ran.status, 1) << command;
    EXPECT_THAT(ran.err, HasSubstr("t.json shows the run until then"));
    EXPECT_THAT(timeline("t.json").names, testing::Contains(testing::EndsWith("lane 0")));
  }
}

TEST_F(Pictures, AReplayComparesTopologiesAndTracesTheLast) {
  write("slow.yaml", "{product: atlas-800t-a2, servers: 2, network: {bandwidth: 25Gb/s}}");
  const Ran ran = plait(
      "replay $SOURCE/examples/replay/overlap.yaml -t $SOURCE/topologies/a2-16.yaml -t slow.yaml "
      "--trace t.json --trace-ranks 9 --format json");
  ASSERT_EQ(ran.status, 0) << ran.err;
  const Json rows = ran.json().at("results");
  EXPECT_DOUBLE_EQ(rows.at(0).at("compute_ms").get<double>(), 12);
  EXPECT_GT(rows.at(1).at("exposed_ms").get<double>(),
            2 * rows.at(0).at("exposed_ms").get<double>());
  const Timeline trace = timeline("t.json");
  EXPECT_THAT(trace.names, testing::IsSupersetOf({"rank 9", "main", "gradients", "gradients lane 0",
                                                  "compute", "allreduce on data"}));
  EXPECT_FALSE(trace.names.contains("rank 0"));
  EXPECT_NEAR(trace.end_us, rows.at(1).at("step_ms").get<double>() * 1e3, 0.01);
}

TEST_F(Pictures, AReplayWarnsOfAStreamThatLooksMisspelt) {
  write("step.yaml",
        "ranks: 1\nsteps:\n- {compute: 1ms, stream: side}\n- {compute: 1ms, stream: mian}");
  EXPECT_EQ(plait("replay step.yaml -t ideal").err,
            "plait: warning: step.yaml:4: 'mian' is a new stream; did you mean 'main'?\n");
}

TEST_F(Pictures, ChromiumShowsTheReportWithNamesAsText) {
  const std::string name = "<img src=x>&amp;.yaml";
  write(name, "{product: ideal, servers: 4, network: {latency: 0}}");
  ASSERT_EQ(plait("predict -t '" + name +
                  "' --op allreduce --bytes 1MiB:4MiB --algo ring,auto --report r.html")
                .status,
            0);
  const Ran page = shell(
      "timeout 120 chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
      "--user-data-dir=profile --dump-dom r.html");
  ASSERT_EQ(page.status, 0) << page.err;
  EXPECT_THAT(page.out, HasSubstr("&lt;img src=x&gt;&amp;amp;.yaml"));
  for (const char* outside : {"<img", "<script", "<link", "url(http"}) {
    EXPECT_THAT(page.out, Not(HasSubstr(outside)));
  }
  // With no latency, a ring keeps every NIC busy from start to end.
  for (const char* part : {"Bus bandwidth", "</i>bound", "8 of 8", "<td>nic ", "</meter>100%",
                           "roce transfer 100.0%", "class=\"topology\"><svg"}) {
    EXPECT_THAT(page.out, HasSubstr(part));
  }
}

}  // namespace
}  // namespace plait::cli
