// The library as a file, and the programs that ship with it.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::npu {
namespace {

using Programs = cli::RunsPlait;

const std::string with_toolkit = "eval \"$(plait env)\"; ";

TEST_F(Programs, TheLibraryExportsOnlyItsCInterface) {
  const std::string library = " \"$ASCEND_HOME_PATH/lib64/libhccl.so\"";
  const std::string dynamic = shell(with_toolkit + "readelf -d" + library).out;
  EXPECT_THAT(dynamic, testing::HasSubstr("soname: [libhccl.so]"));
  EXPECT_THAT(dynamic, testing::HasSubstr("library: [libhcomm.so]"));
  EXPECT_THAT(dynamic, testing::Not(testing::HasSubstr("simgrid")));
  EXPECT_EQ(shell(with_toolkit + "nm -D --defined-only -j" + library + " | grep -v ^Hccl").out,
            "PlaitCountForwardedCalls\nPlaitForwardCalls\nPlaitGetVersion\n");
  EXPECT_EQ(shell(with_toolkit + "nm -DuC" + library + " | grep -i plait").out, "");
}

TEST_F(Programs, EachHeaderStandsAloneInC99AndCpp11) {
  const cli::Ran ran = shell(
      with_toolkit +
      R"(cd "$ASCEND_HOME_PATH/include"; flags="-pedantic -Wall -Wextra -Werror -fsyntax-only -I."
      for header in acl/acl_rt.h acl/acl_prof.h hccl/*.h securec.h; do
        echo "#include <$header>" | cc -std=c99 $flags -x c - && echo "#include <$header>" | c++ -std=c++11 $flags -x c++ - || exit
      done)");
  EXPECT_EQ(ran.status, 0) << ran.err;
}

TEST_F(Programs, TheExamplesPrintWhatTheVendorsGuideShows) {
  std::string sums;
  std::string shares;
  for (int rank = 0; rank < 8; ++rank) {
    sums += fmt::format("rankId: {}, output: [ 0 8 16 24 32 40 48 56 ]\n", rank);
    shares += fmt::format("rankId: {0}, output: [ {0} ]\n", rank);
  }
  for (const auto& [example, expected] : {std::pair{"quick_start", sums}, {"scatter", shares}}) {
    const cli::Ran ran =
        shell(with_toolkit + fmt::format("cp -R \"$SOURCE/examples/hccl\" . && cd hccl/{} && make "
                                         "-sB CXXFLAGS=-O0 && make -s test | sort",
                                         example));
    EXPECT_EQ(ran.out, "Found 8 NPU device(s) available\n" + expected) << ran.err;
  }
}

TEST_F(Programs, TheQuickStartRunsInBatchesOnTwoServers) {
  const auto time_on = [&](const char* engine) {
    const cli::Ran ran = shell(
        with_toolkit +
        fmt::format(
            R"(cp -R "$SOURCE/examples/hccl" . && make -sC hccl/quick_start CXXFLAGS=-O0 && PLAIT_ENGINE={} \
        plait run -t "$SOURCE/topologies/a2-16.yaml" -n 16 -- hccl/quick_start/quick_start 2>log | sort -u -k3 &&
        awk '$3 == "allreduce" {{ print $NF }}' log >&2)",
            engine));
    EXPECT_THAT(ran.out,
                testing::MatchesRegex("rankId: [0-9]+, output: . 0 16 32 [0-9 ]* 240 .\n"));
    return std::stod(ran.err);
  };
  const cli::Ran predicted = plait(
      R"(predict -t "$SOURCE/topologies/a2-16.yaml" --op allreduce --bytes 64 --engine host --format csv | tail -1 | cut -d, -f8)");
  const double batched = std::stod(predicted.out);
  EXPECT_NEAR(time_on(""), batched, 0.02 * batched);
  EXPECT_GT(time_on("host_ts"), 1.5 * batched);
}

TEST_F(Programs, BenchWritesMeasurementsAcrossServers) {
  write("two.yaml", "{product: atlas-800t-a2, servers: [2, 2]}");
  const cli::Ran ran = plait(
      "run -t two.yaml -n 4 -- plait-bench --op allgather,sendrecv --bytes=4,1KiB --dtype fp16 "
      "--iters 2");
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_THAT(ran.out, testing::MatchesRegex("op,ranks,servers,dtype,bytes,time_us\n"
                                             "allgather,4,2,fp16,1024,[0-9.]+\n"
                                             "sendrecv,4,2,fp16,4,[0-9.]+\n"
                                             "sendrecv,4,2,fp16,1024,[0-9.]+\n"));
  EXPECT_THAT(ran.err, testing::HasSubstr("times are simulated"));
}

TEST_F(Programs, BenchTimesRepeatWhileTheRunsCompeteForProcessors) {
  const cli::Ran ran = shell(
      R"(for run in $(seq 10); do plait-bench --op allreduce,alltoall --bytes 64KiB --devices 4 --iters 3 >$run.csv & done
      wait; sort *.csv | uniq -c | awk '{print $1}')");
  EXPECT_EQ(ran.out, "10\n10\n10\n") << ran.err;
}

TEST_F(Programs, BenchFailsALibraryThatGivesWrongResults) {
  write("idle.c", "int HcclAllGather(void) { return 0; }");
  const cli::Ran ran = shell(
      with_toolkit +
      R"(cc -shared -fPIC idle.c -o libhccl.so -L"$ASCEND_HOME_PATH/lib64" -Wl,--no-as-needed -lhccl_vendor -lhcomm -lascendcl &&
      LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH plait-bench --op allgather --bytes 1KiB --devices 2)");
  EXPECT_EQ(ran.status, 1);
  EXPECT_EQ(ran.out, "op,ranks,servers,dtype,bytes,time_us\n");
  EXPECT_THAT(ran.err, testing::HasSubstr("allgather of 1024 bytes is wrong on rank 0"));
}

TEST_F(Programs, BenchRefusesBadUsage) {
  for (const char* arguments : {"--op alreduce", "--bytes", "--iters 0", "--fast", "--devices 9"}) {
    const cli::Ran ran = shell(fmt::format("plait-bench {}", arguments));
    EXPECT_EQ(ran.status, 2) << arguments;
    EXPECT_EQ(ran.out, "");
  }
}

}  // namespace
}  // namespace plait::npu
