// Jobs as users start them: `plait run`, `plait env` and mpirun.
#include <gmock/gmock.h>

#include <algorithm>

#include "cli/run_plait.hpp"

namespace plait::cann {
namespace {

using cli::Ran;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* mpirun =
    "mpirun --allow-run-as-root --oversubscribe --mca btl self,vader --mca pml ob1 "
    "--mca oob_tcp_if_include lo -n 3 ";

std::vector<std::string> sorted_lines(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  std::ranges::sort(lines);
  return lines;
}

class Jobs : public cli::RunsPlait {
 protected:
  void SetUp() override {
    RunsPlait::SetUp();
    write("three.yaml", "{product: atlas-800t-a2, servers: [2, 1]}");
  }
  Ran run(const std::string& arguments) const {
    return shell("timeout 100 plait run -t three.yaml " + arguments);
  }
};

TEST_F(Jobs, EachProcessLearnsItsPlace) {
  const Ran ran =
      run("-n 3 -- sh -c 'echo $RANK_ID/$RANK_SIZE $RANK/$WORLD_SIZE $ASCEND_DEVICE_ID "
          "$LOCAL_RANK $MASTER_ADDR; test -s \"$RANK_TABLE_FILE\" -a $MASTER_PORT -gt 0'");
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_THAT(sorted_lines(ran.out), ElementsAre("0/3 0/3 0 0 127.0.0.1", "1/3 1/3 1 1 127.0.0.1",
                                                 "2/3 2/3 0 0 127.0.0.1"));
}

TEST_F(Jobs, ProcessesMeetAcrossServersAndTheirTimeIsWhatPredictSays) {
  const Ran ran = run("-n 3 --trace trace.json -- rank_program");
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_THAT(sorted_lines(ran.out), ElementsAre("rank 0 has 3", "rank 1 has 3", "rank 2 has 3"));
  ASSERT_THAT(ran.err, ContainsRegex("hccl_world_group +3 +allreduce +1 +4 B"));
  const double time = std::stod(ran.err.substr(ran.err.rfind(' ')));
  const Ran predicted = plait("predict -t three.yaml --op allreduce --bytes 4 --format json");
  EXPECT_NEAR(time, predicted.json().at("results")[0].at("time_us").get<double>(), 0.01);
  EXPECT_THAT(read("trace.json"),
              testing::AllOf(HasSubstr("calls on stream 0"), HasSubstr("\"wait for rank 2\"")));
}

TEST_F(Jobs, EveryProductsRankTableIsAccepted) {
  for (const std::string product : {"atlas-800", "atlas-800t-a3", "ascend-950"}) {
    const Ran ran = plait("run -t " + product + " -n 2 -- rank_program");
    EXPECT_THAT(sorted_lines(ran.out), ElementsAre("rank 0 has 1", "rank 1 has 1")) << ran.err;
  }
}

TEST_F(Jobs, TheLibraryIsToldTheProductOfARankTable) {
  const Ran ran =
      shell(R"(plait run -t atlas-800t-a3 -n 2 -- sh -c 'cat $RANK_TABLE_FILE >table$RANK'
    plait run -t table0 --product atlas-800t-a3 -n 2 -- rank_program)");
  EXPECT_THAT(sorted_lines(ran.out), ElementsAre("rank 0 has 1", "rank 1 has 1")) << ran.err;
}

TEST_F(Jobs, AnIgnoredErrorFailsTheJobOnlyOnRequest) {
  EXPECT_EQ(run("-n 2 --fail-on-error -- rank_program").status, 0);
  EXPECT_EQ(run("-n 2 -- rank_program ignores-acl").status, 0);
  for (const auto& [scenario, function] :
       {std::pair{"acl", "aclrtMemset"}, {"hccl", "HcclAllReduce"}}) {
    const Ran ran = run("-n 2 --fail-on-error -- rank_program ignores-" + std::string(scenario));
    EXPECT_EQ(ran.status, 1);
    EXPECT_THAT(ran.err, HasSubstr(function + std::string(" in process 1")));
  }
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_F(Jobs, RunningOutOfAddressSpaceNamesTheBufferAndTheLimit) {
  const Ran ran =
      shell("ulimit -v 3000000; HCCL_BUFFSIZE=600 plait run -t three.yaml -n 3 -- rank_program");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.err, testing::AllOf(HasSubstr("HCCL_BUFFSIZE"), HasSubstr("3000000 KiB")));
}
#endif

TEST_F(Jobs, BuffersOfDifferentSizesAreNamed) {
  EXPECT_THAT(run("-n 2 -- sh -c 'HCCL_BUFFSIZE=$((RANK + 1)) rank_program'").err,
              ContainsRegex("in the set-up for the first collective .*HCCL_BUFFSIZE=2"));
}

TEST_F(Jobs, ARankThatIsSlowToStartItsSecondProgramIsWaitedFor) {
  const Ran ran = run("-n 2 -- sh -c 'rank_program && sleep $((RANK_ID * 3)) && rank_program'");
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_THAT(ran.err, ContainsRegex("allreduce +2 +8 B"));
}

TEST_F(Jobs, BadUsageRunsNothing) {
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"-n 4 -- echo ran", "4 processes need as many NPUs"},
           {"--trace missing/trace.json -- echo ran", "missing/trace.json"},
           {"--trace . -- echo ran", "cannot write the trace to ."},
           {"--trace /dev/null -- echo ran", "cannot write the trace to /dev/null"},
           {"-- ./no-such-program", "cannot run './no-such-program'"}}) {
    const Ran ran = run(arguments);
    EXPECT_EQ(ran.status, 2);
    EXPECT_EQ(ran.out, "");
    EXPECT_THAT(ran.err, HasSubstr(message));
  }
}

TEST_F(Jobs, OneFailedRankEndsTheOthers) {
  const Ran ran = run("-n 2 -- sh -c 'test $RANK_ID = 0 || exit 3; sleep 1000; echo survived'");
  EXPECT_EQ(ran.status, 1);
  EXPECT_EQ(ran.out, "");
  EXPECT_THAT(ran.err, HasSubstr("rank 1 exited with status 3"));
}

TEST_F(Jobs, Report4ARankThatHasGoneIsNamed) {
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"-n 3 -- rank_program never-joins", "is still without rank 1"},
           {"-n 3 -- rank_program leaves", "waits for rank 1 in call 2 .* rank 1 has exited"},
           {"-- rank_program thread-never-joins", "is still without rank 1"},
           {"-- rank_program thread-leaves",
            "rank 0 waits for rank 1 in .* has no thread that runs"}}) {
    if (arguments.find("thread") != std::string::npos && !std::ifstream("/proc/self/syscall"))
      continue;
    const Ran ran = run(arguments);
    EXPECT_EQ(ran.status, 1);
    EXPECT_THAT(ran.err, ContainsRegex(message));
  }
}

// Every process of the job, the simulator included, holds the pipe open until it has ended.
TEST_F(Jobs, Report12AKilledJobLeavesNothingAndJobsNeverMeet) {
  const Ran ran = shell(R"(
    mkdir tmp; export TMPDIR=$PWD/tmp; mkfifo pipe
    plait run -t three.yaml -n 2 -- sh -c 'rank_program pauses; :' >pipe 2>&1 & job=$!
    { read line; read line; ls tmp | wc -l
      plait run -t three.yaml -n 3 -- rank_program 2>/dev/null | sort >first & other=$!
      plait run -t three.yaml -n 3 -- rank_program 2>/dev/null | sort >second; wait $other
      kill -KILL $job; timeout 30 cat >/dev/null; echo $?; } <pipe
    ls tmp)");
  EXPECT_EQ(ran.out, "1\n0\n") << ran.err;
  EXPECT_EQ(read("first"), "rank 0 has 3\nrank 1 has 3\nrank 2 has 3\n");
  EXPECT_EQ(read("second"), read("first"));
}

TEST_F(Jobs, TheSimulatorHangsUpOnAnotherUser) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  EXPECT_EQ(run("-- rank_program knocks").out, "open\nhung up\n");
}

TEST_F(Jobs, MpiRanksMeetWithOrWithoutTheLauncher) {
  for (const std::string prefix :
       {"plait run -t three.yaml -- ", "env PLAIT_TOPOLOGY=three.yaml "}) {
    const Ran ran = shell("timeout 100 " + prefix + mpirun + "rank_program mpi");
    EXPECT_EQ(ran.status, 0) << ran.err;
    EXPECT_THAT(sorted_lines(ran.out), ElementsAre("rank 0 has 1", "rank 0 has 4", "rank 1 has 1",
                                                   "rank 1 has 4", "rank 2 has 4"));
  }
}

TEST_F(Jobs, EnvAndSetEnvAgreeAndKeepAnOddPathAsText) {
  const Ran ran = shell(R"sh(
    prefix="it's \$(here)"; kit=$prefix/lib/plait/cann
    home=$(eval "$(plait env)"; echo "$ASCEND_HOME_PATH")
    mkdir -p "$prefix/bin" "$kit/libexec"; touch "$kit/libexec/plait-simulator"
    cp "$home/set_env.sh" "$kit"; cp "$home/../../../bin/plait" "$prefix/bin"
    export LD_LIBRARY_PATH=/before
    (eval "$("./$prefix/bin/plait" env)"; env) | grep -E '^(ASCEND|LD_LIB)' | sort >from_env
    bash -c '. "$0/set_env.sh"; env' "$kit" | grep -E '^(ASCEND|LD_LIB)' | sort >from_script)sh");
  EXPECT_THAT(read("from_env"), HasSubstr("/it's $(here)/lib/plait/cann/lib64:/before\n"))
      << ran.err;
  EXPECT_EQ(read("from_script"), read("from_env"));
}

}  // namespace
}  // namespace plait::cann
