// `--algo deployed`, the field `library`, and the warning about faster engines.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

class Deployed : public RunsPlait {
 protected:
  Json rows_of(const std::string& line) const {
    const Ran ran = shell(line + " --format json");
    EXPECT_EQ(ran.status, 0) << line << '\n' << ran.err;
    return ran.json().at("results");
  }
  /// As "vendor on aiv".
  std::string runner(const std::string& line) const {
    const Json row = rows_of(line).at(0);
    return row.at("library").get<std::string>() + " on " + row.at("engine").get<std::string>();
  }

  const std::string short_call_ = "plait predict -t atlas-800t-a2 --op allreduce --bytes 4KiB ";
};

TEST_F(Deployed, IsTheResultOfAutoOrOfStock) {
  const Json rows = rows_of(
      "HCCL_OP_EXPANSION_MODE=AIV plait predict -t atlas-800t-a3 --op allreduce --bytes 4KiB,32MiB "
      "--algo stock,auto,deployed");
  ASSERT_EQ(rows.size(), 6);
  EXPECT_EQ(rows[0].at("library"), "vendor");
  EXPECT_EQ(rows[0].at("engine"), "aiv");
  EXPECT_EQ(rows[4].at("library"), "plait");
  for (const char* field : {"library", "algorithm", "engine", "time_us", "confidence"}) {
    EXPECT_EQ(rows[2].at(field), rows[0].at(field)) << field;
    EXPECT_EQ(rows[5].at(field), rows[4].at(field)) << field;
  }
}

TEST_F(Deployed, TheModeIsTheVendorsAndTheEngineIsPlaitsUnlessItIsAiv) {
  const std::string call = short_call_ + "--algo deployed ";
  EXPECT_EQ(runner(call), "plait on host");
  EXPECT_EQ(runner(call + "--expansion-mode AIV"), "vendor on aiv");
  EXPECT_EQ(runner("HCCL_OP_EXPANSION_MODE=AIV " + call + "--expansion-mode HOST"),
            "plait on host");
  EXPECT_EQ(runner(call + "--engine host_ts"), "vendor on host");
  EXPECT_EQ(runner(call + "--engine host_ts --prefer ring"), "plait on host_ts");
  EXPECT_EQ(runner(call + "--engine aiv"), "vendor on aiv");
  EXPECT_EQ(runner(call + "--engine aiv --prefer ring"), "plait on host");
  EXPECT_EQ(runner(short_call_ + "--algo stock --expansion-mode AIV --engine host_ts"),
            "vendor on host_ts");
  EXPECT_EQ(runner(short_call_ + "--expansion-mode AIV"), "plait on host");
}

TEST_F(Deployed, RefusesAModeThatTheProductLacks) {
  const Ran ran = shell("HCCL_OP_EXPANSION_MODE=CCU_MS " + short_call_ + "--algo deployed");
  EXPECT_EQ(ran.status, 2);
  EXPECT_EQ(ran.out, "");
  EXPECT_THAT(ran.err, testing::HasSubstr("HCCL_OP_EXPANSION_MODE is 'CCU_MS'"));
  EXPECT_EQ(runner("HCCL_OP_EXPANSION_MODE=CCU_MS " + short_call_), "plait on host");
}

TEST_F(Deployed, FollowsTheLibraryWhereASettingOrTheClusterRulesPlaitsPathOut) {
  const std::string call = " --op allreduce --bytes 32MiB --algo deployed --prefer ring ";
  const std::string on_a2 = "plait predict -t atlas-800t-a2" + call;
  const std::string on_a3 = "plait predict -t atlas-800t-a3" + call;
  EXPECT_EQ(runner(on_a2 + "--expansion-mode HOST_TS"), "plait on host_ts");
  EXPECT_EQ(runner("HCCL_OP_RETRY_ENABLE=L1:0,L2:1 " + on_a3), "vendor on aicpu");
  EXPECT_EQ(runner(on_a3 + "--retry-enable L1:0,L2:0"), "plait on aicpu");
  EXPECT_EQ(runner(on_a2 + "--retry-enable L1:1"), "plait on host");
  write("pods.yaml", "{product: ascend-950, servers: [2, 2], servers_per_pod: 1}");
  EXPECT_EQ(runner("plait predict -t pods.yaml" + call), "vendor on aicpu");
  EXPECT_EQ(runner("plait predict -t pods.yaml --ranks 0-1" + call), "plait on aicpu");
}

TEST_F(Deployed, ExplainsAndChecksAForwardedCall) {
  const Json row = rows_of(short_call_ + "--algo deployed --reduce prod --check --explain").at(0);
  EXPECT_EQ(row.at("library"), "vendor");
  EXPECT_EQ(row.at("check"), "passed");
  EXPECT_THAT(row.at("reason").get<std::string>(),
              testing::ContainsRegex("no primitive offers prod.*HCCL's rule"));
}

TEST_F(Deployed, EachGroupHasItsOwnLibrary) {
  write("two.yaml", "{product: atlas-800t-a2, servers: 2}");
  // The vendor has no vector kernel for uneven servers.
  const Json row = rows_of(
                       "plait predict -t two.yaml --op allreduce --bytes 256KiB --algo deployed "
                       "--expansion-mode AIV --ranks 0-3 --ranks 4-13 --check")
                       .at(0);
  EXPECT_EQ(row.at("by_group").at(0).at("library"), "vendor");
  EXPECT_EQ(row.at("by_group").at(1).at("library"), "plait");
  EXPECT_EQ(row.at("last_group"), 1);
  EXPECT_EQ(row.at("library"), "plait");
  EXPECT_EQ(row.at("check"), "passed");
}

TEST_F(Deployed, TheLibraryFollowsAllOtherColumnsOfCsv) {
  EXPECT_THAT(shell(short_call_ + "--algo stock --check --format csv").out,
              testing::MatchesRegex(
                  "op,ranks,bytes,dtype,requested,algorithm,engine,time_us,algbw_GBps,busbw_GBps,"
                  "bound_us,bottleneck,approximate,low_us,high_us,validated,confidence,check,"
                  "library\n.*,passed,vendor\n"));
  EXPECT_THAT(shell(short_call_ + "--algo stock --report r.html").out,
              testing::ContainsRegex("library +algorithm.*vendor +hccl-star"));
  EXPECT_THAT(read("r.html"), testing::ContainsRegex("vendor +hccl-star"));
}

TEST_F(Deployed, AReplaySplitsItsTrafficByLibrary) {
  write("step.yaml",
        "{ranks: 16, steps: [{op: allreduce, bytes: 4KiB}, {op: allreduce, bytes: 32MiB}]}");
  const std::string setting = " -t atlas-800t-a3 --expansion-mode AIV --algo ";
  const Json calls =
      rows_of("plait predict --op allreduce --bytes 4KiB,32MiB" + setting + "deployed");
  const double forwarded = calls.at(0).at("time_us").get<double>();
  const double total = forwarded + calls.at(1).at("time_us").get<double>();

  const Json steps = rows_of("plait replay step.yaml" + setting + "deployed,stock,auto");
  EXPECT_NEAR(steps.at(0).at("step_ms").get<double>() * 1e3, total, 0.01);
  EXPECT_NEAR(steps.at(0).at("vendor_percent").get<double>(), 100 * forwarded / total, 0.01);
  EXPECT_EQ(steps.at(0).at("library"), "plait");
  const Json traffic = steps.at(0).at("traffic");
  ASSERT_EQ(traffic.size(), 2);
  EXPECT_EQ(traffic[1].at("library"), "vendor");
  EXPECT_NEAR(traffic[1].at("time_ms").get<double>() * 1e3, forwarded, 0.01);
  EXPECT_EQ(steps.at(1).at("library"), "vendor");
  EXPECT_EQ(steps.at(2).at("vendor_percent"), 0);
}

TEST_F(Deployed, OneWarningNamesTheSizesAtWhichAnotherEngineIsTwiceAsFast) {
  const std::string call = "plait predict -t atlas-800t-a2 --op allreduce --bytes 4KiB,64KiB,1GiB ";
  const Json host = rows_of(call + "--algo stock");
  const Json aiv = rows_of(call + "--algo stock --engine aiv");
  const auto factor = [&](int size) {
    return host.at(size).at("time_us").get<double>() / aiv.at(size).at("time_us").get<double>();
  };
  ASSERT_LT(factor(2), 2);
  EXPECT_EQ(
      shell(call + "--algo stock").err,
      fmt::format("plait: warning: the vendor's library would be {:.1f} to {:.1f} times as fast "
                  "for 4 KiB to 64 KiB with HCCL_OP_EXPANSION_MODE=AIV\n",
                  std::min(factor(0), factor(1)), std::max(factor(0), factor(1))));
  EXPECT_EQ(shell(call + "--algo ring,deployed --expansion-mode AIV").err, "");
  // The vendor has no vector kernel for Reduce.
  EXPECT_EQ(plait("predict -t atlas-800t-a2 --op reduce --bytes 4KiB").err, "");
}

TEST_F(Deployed, ATuningTableIsTheSameInEveryMode) {
  const std::string tune = " plait tune -t atlas-800t-a2 --ranks 0-1 --op allreduce --bytes 4KiB";
  const std::string usual = shell(tune).out;
  EXPECT_THAT(usual, testing::HasSubstr("allreduce"));
  EXPECT_EQ(shell("HCCL_OP_EXPANSION_MODE=AIV" + tune).out, usual);
}

}  // namespace
}  // namespace plait::cli
