// plait-bench --compare, on the virtual CANN.
#include <gmock/gmock.h>

#include <sstream>
#include <vector>

#include "cli/run_plait.hpp"

namespace plait::npu {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* heading = "op,ranks,servers,dtype,bytes,plait_us,vendor_us,ratio\n";

class Compare : public cli::RunsPlait {
 protected:
  cli::Ran with_cann(const std::string& line) const {
    return shell("eval \"$(plait env)\"; " + line);
  }

  /// The figures of the first row, from the sixth column on.
  static std::vector<double> figures(const cli::Ran& ran) {
    EXPECT_EQ(ran.status, 0) << ran.err;
    std::istringstream lines(ran.out);
    std::string row;
    std::getline(lines, row);
    std::getline(lines, row);
    std::istringstream cells(row);
    std::vector<double> found;
    std::string cell;
    for (int column = 0; std::getline(cells, cell, ','); ++column) {
      if (column >= 5) found.push_back(std::stod(cell));
    }
    return found;
  }
};

TEST_F(Compare, GivesTheTimesOfBothLibrariesWhateverTheMode) {
  // Issued one by one, a short call is slower than the vendor's, so `auto` would forward it.
  const std::string bench =
      " PLAIT_ENGINE=host_ts plait-bench --op allreduce --bytes 4KiB --devices 4";
  const double ours = figures(shell("PLAIT_MODE=plait" + bench)).at(0);
  const double theirs = figures(shell("PLAIT_MODE=vendor" + bench)).at(0);
  ASSERT_GT(ours, 1.2 * theirs);
  for (const std::string mode : {"", "PLAIT_MODE=auto", "PLAIT_MODE=vendor"}) {
    const cli::Ran ran = shell(mode + bench + " --compare");
    EXPECT_THAT(ran.out, testing::StartsWith(heading));
    EXPECT_THAT(figures(ran), testing::ElementsAre(testing::DoubleNear(ours, 0.02 * ours),
                                                   testing::DoubleNear(theirs, 0.02 * theirs),
                                                   testing::DoubleNear(theirs / ours, 0.02)))
        << mode;
    EXPECT_THAT(ran.err, HasSubstr("geometric mean"));
  }
}

TEST_F(Compare, PaysForUnalignedSharesAsAPredictionDoes) {
  for (const std::string op : {"allgather", "reduce_scatter"}) {
    const std::string call = " --op " + op + " --bytes 8000032 --iters 1";
    const std::vector<double> measured = figures(shell("plait-bench --compare" + call));
    const Json rows = plait("predict -t atlas-800t-a2 --algo auto,stock --format json" + call)
                          .json()
                          .at("results");
    for (const int library : {0, 1}) {
      EXPECT_NEAR(measured.at(library) / rows[library].at("time_us").get<double>(), 1, 0.02) << op;
    }
  }
}

TEST_F(Compare, RunsWithAProcessForEachRank) {
  for (const std::string product : {"atlas-800t-a2", "atlas-800t-a3"}) {
    write("two.yaml", "{product: " + product + ", servers: [2, 2]}");
    const cli::Ran ran = plait(
        "run -t two.yaml -n 4 -- plait-bench --compare --op sendrecv,alltoall --bytes 1KiB --iters "
        "2");
    EXPECT_EQ(ran.status, 0) << ran.err;
    EXPECT_THAT(ran.out, testing::MatchesRegex(std::string(heading) +
                                               "sendrecv,4,2,fp32,1024(,[0-9.]+){3}\n"
                                               "alltoall,4,2,fp32,1024(,[0-9.]+){3}\n"));
  }
}

TEST_F(Compare, StartsAProcessForEachDeviceAndGivesTheTimesOfThreads) {
  const std::string bench = "plait-bench --compare --op allreduce --bytes 64KiB --devices 4";
  const cli::Ran ran =
      shell("PLAIT_LOG=info plait run -t atlas-800t-a2 -- " + bench + " --processes");
  EXPECT_THAT(figures(ran), testing::Pointwise(testing::DoubleNear(0.1), figures(shell(bench))));
  // libhccl.so announces itself once in each process.
  std::istringstream lines(ran.err);
  int processes = 0;
  for (std::string line; std::getline(lines, line);) {
    processes += line.find("the vendor's library is") == std::string::npos ? 0 : 1;
  }
  EXPECT_EQ(processes, 4) << ran.err;
}

// Without `plait run`, each process has a simulator of its own.
TEST_F(Compare, EndsWhenOneOfItsProcessesCannotJoin) {
  const cli::Ran ran = shell("timeout 60 plait-bench --compare --devices 2 --processes");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.err, HasSubstr("only under `plait run`"));
}

TEST_F(Compare, GivesNoRatioForACallThatPlaitHandsToTheVendor) {
  // An AICPU kernel cannot multiply.
  const std::string bench =
      "PLAIT_TOPOLOGY=atlas-800t-a3 plait-bench --compare --devices 2 --bytes 1KiB --reduce prod ";
  const cli::Ran some = shell(bench + "--op allreduce,allgather");
  EXPECT_EQ(some.status, 0) << some.err;
  EXPECT_THAT(some.out, testing::MatchesRegex(std::string(heading) +
                                              "allreduce,2,1,fp32,1024,,[0-9.]+,\n"
                                              "allgather,2,1,fp32,1024(,[0-9.]+){3}\n"));
  EXPECT_THAT(some.err, HasSubstr("handed 1 of the calls to the vendor"));

  const cli::Ran all = shell(bench + "--op allreduce");
  EXPECT_EQ(all.status, 1);
  EXPECT_THAT(all.err, HasSubstr("Nothing was compared"));
}

TEST_F(Compare, CatchesAWrongResultOfTheVendors) {
  write("idle.c", "int HcclReduceScatter(void) { return 0; }");
  const cli::Ran ran = with_cann(
      R"(cc -shared -fPIC idle.c -o idle.so -L"$ASCEND_HOME_PATH/lib64" -Wl,--no-as-needed -lhccl_vendor &&
      PLAIT_VENDOR_HCCL=idle.so plait-bench --compare --op reduce_scatter,allgather --bytes 1KiB --devices 2)");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.out, testing::MatchesRegex(std::string(heading) + "allgather,[^\n]*\n"));
  EXPECT_THAT(ran.err, HasSubstr("The vendor's reduce_scatter of 1024 bytes is wrong on rank 0"));
  EXPECT_THAT(ran.err, Not(HasSubstr("Plait's reduce_scatter")));
}

TEST_F(Compare, CatchesAWrongResultOfPlaits) {
  // The virtual CANN's vendor library does not go through the primitives.
  write("idle.c", "int HcommLocalCopyOnThread(void) { return 0; }");
  const cli::Ran ran = with_cann(
      R"(cc -shared -fPIC idle.c -o idle.so && ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 \
      LD_PRELOAD=$PWD/idle.so plait-bench --compare --op allgather,barrier --bytes 1KiB --devices 2)");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.out, testing::MatchesRegex(std::string(heading) + "barrier,[^\n]*\n"));
  EXPECT_THAT(ran.err, HasSubstr("Plait's allgather of 1024 bytes is wrong on rank 0"));
  EXPECT_THAT(ran.err, Not(HasSubstr("The vendor's allgather")));
}

TEST_F(Compare, RefusesToCompareTheVendorWithItself) {
  const cli::Ran ran = with_cann(
      R"(ln -s "$ASCEND_HOME_PATH/lib64/libhccl_vendor.so" libhccl.so &&
      LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH plait-bench --compare)");
  EXPECT_EQ(ran.status, 2);
  EXPECT_EQ(ran.out, "");
  EXPECT_THAT(ran.err, HasSubstr("LD_LIBRARY_PATH"));
}

}  // namespace
}  // namespace plait::npu
