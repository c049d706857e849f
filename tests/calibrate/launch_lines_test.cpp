// The expected values are what MPICH, Open MPI, Slurm and hccl_test's getopt_long make of each
// line.
#include <gmock/gmock.h>

#include "calibrate/row_plan.hpp"
#include "cli/run_plait.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/load.hpp"
#include "plait/error.hpp"

namespace plait::calibrate {
namespace {

std::string one_result() { return "\ndata_size | aveg_time | alg_bandwidth\n1048576 | 100 | 10\n"; }

Measurement row_after(const std::string& lines, const Defaults& defaults = {}) {
  return parse_measurements(lines + one_result(), "no/such/folder/log", defaults).back();
}

struct LaunchForm {
  std::string name;
  std::string lines;
};

std::string name_of_form(const testing::TestParamInfo<LaunchForm>& info) { return info.param.name; }

class SameLaunch : public testing::TestWithParam<LaunchForm> {};

TEST_P(SameLaunch, IsAnAllGatherOfEightRanksOnTwoServers) {
  const Measurement row = row_after(GetParam().lines);
  EXPECT_EQ(row.op, Op::allgather);
  EXPECT_EQ(row.ranks, 8);
  EXPECT_EQ(row.servers, 2);
}

INSTANTIATE_TEST_SUITE_P(
    Forms, SameLaunch,
    testing::ValuesIn(std::vector<LaunchForm>{
        {"Wrapper", R"(mpirun -n 8 ./run.sh "./all_gather_test -n 50 -p 4")"},
        {"CurledQuotes", "mpirun -n 8 ./run.sh \u201C./all_gather_test -p 4\u201D"},
        {"NestedQuotes", R"(ssh -n a "bash -c 'cd /t && mpirun -np 8 all_gather_test -p 4'")"},
        {"Continued", "mpirun -np 8 \\\n  ${HOME}/bin/all_gather_test \\ \n> -p 4"},
        {"Attached", "mpiexec.hydra --np=8 all_gather_test -p4>log"},
        {"LongOptions", "mpirun\t-c 8\tall_gather_test --iters 3 --npus=4 2>&1 | tee reduce_test"},
        {"Prompt", "[root@a bin]# nice -n 5 mpirun -n 8 numactl -N 1 ./all_gather_test -p 4"},
        {"PerNode", "mpirun -n 8 -ppn 4 all_gather_test"},
        {"MapBy", "mpirun -n 8 --map-by ppr:4:node all_gather_test"},
        {"Hosts", "mpirun -H a:4,b:4 all_gather_test"},
        {"HostsWithoutSlots", "mpirun -hosts a,b -n 8 all_gather_test"},
        {"Slurm", "srun -N 2 -c 16 --ntasks-per-node=4 all_gather_test"},
        {"TwoPrograms", "mpirun -n 4 -host a all_gather_test : -n 4 -host b all_gather_test"},
        {"Variables", "N=8; ARGS='-p 4'\nmpirun -n ${N} all_gather_test $ARGS -d ${T:-fp16}"},
        {"ScriptThatEchoes", "mpirun -n 8 ./run.sh\n+ ./all_gather_test -p 4"},
        {"AfterABuild", "c++ -c a.cc -o reduce_test\nmpirun -n 8 all_gather_test -p 4"},
        {"TitleBelow", "mpirun -n 8 all_gather_test -p 4\n=== all_gather_test ==="}}),
    name_of_form);

class SameVariables : public testing::TestWithParam<LaunchForm> {};

TEST_P(SameVariables, SetTheModeAndTheBuffer) {
  const Measurement row = row_after(GetParam().lines, {.engine = Engine::host});
  EXPECT_EQ(row.settings->expansion_mode, "AIV");
  EXPECT_EQ(row.settings->buffer_size, Bytes{64} << 20);
  EXPECT_EQ(row.engine, std::nullopt);
}

std::string aiv() { return "HCCL_OP_EXPANSION_MODE=AIV"; }
std::string plain_launch() { return "mpirun -n 2 all_reduce_test"; }

INSTANTIATE_TEST_SUITE_P(
    Forms, SameVariables,
    testing::ValuesIn(std::vector<LaunchForm>{
        {"OpenMpi", "mpirun -x " + aiv() + " -x HCCL_BUFFSIZE=64 -n 2 all_reduce_test"},
        {"Mpich", "mpirun -genv HCCL_BUFFSIZE 64 -env " + aiv() + " -n 2 all_reduce_test"},
        {"Slurm", "srun --export=ALL," + aiv() + ",HCCL_BUFFSIZE=64 -n2 all_reduce_test"},
        {"Prefix", "$ HCCL_BUFFSIZE=64 env " + aiv() + " " + plain_launch()},
        {"Exported", "a:~ # export HCCL_BUFFSIZE=\"64\" " + aiv() + "\na:~ # " + plain_launch()},
        {"Forwarded",
         "export " + aiv() + " # fast\nHCCL_BUFFSIZE=64\nmpirun -x HCCL_BUFFSIZE -n 2 reduce_test"},
        {"InWrapper",
         "mpirun -n 2 sh -c 'export HCCL_BUFFSIZE=64; " + aiv() + " ./all_reduce_test'"},
        {"Accelerator",
         "HCCL_OP_EXPANSION_MODE=AI_CPU HCCL_BUFFSIZE=64 " + plain_launch() + " -a aiv"}}),
    name_of_form);

class NoMode : public testing::TestWithParam<LaunchForm> {};

TEST_P(NoMode, ReachesTheNextRun) {
  EXPECT_EQ(row_after(GetParam().lines + "\n" + plain_launch()).settings->expansion_mode, "");
}

INSTANTIATE_TEST_SUITE_P(Forms, NoMode,
                         testing::ValuesIn(std::vector<LaunchForm>{
                             {"Comment", "# export " + aiv()},
                             {"Unset", "export " + aiv() + "\nunset HCCL_OP_EXPANSION_MODE"},
                             {"EarlierPrefix", aiv() + " " + plain_launch() + one_result()},
                             {"EarlierTracedPrefix",
                              "+ " + aiv() + "\n+ " + plain_launch() + one_result()}}),
                         name_of_form);

TEST(LaunchLine, GivesTheOptionsOfTheCall) {
  const Measurement row = row_after(
      "HCCL_ALGO=\"level0:NA;level1:ring\" HCCL_DETERMINISTIC=true mpirun -n 4 reduce_test "
      "--op=max -r 3 --data fp16 -n 5 -z 0");
  const GroupPlan group = plan_for(parse_cluster("product: atlas-800t-a2"), row).groups.front();
  EXPECT_EQ(group.collective.reduction, ReduceOp::max);
  EXPECT_EQ(group.collective.root, 3);
  EXPECT_EQ(group.collective.type, DataType::fp16);
  EXPECT_EQ(row.iterations, 5);
  EXPECT_EQ(row.settings->hccl_algo, "level0:NA;level1:ring");
  EXPECT_EQ(row.settings->determinism, Determinism(1));
  EXPECT_EQ(row.settings->unmodelled, "");
}

TEST(LaunchLine, LeavesAnUnknownCountToTheFlags) {
  EXPECT_EQ(row_after("mpirun -n $NP all_reduce_test -p $P", {.ranks = 4}).ranks, 4);
  EXPECT_EQ(
      parse_measurements(plain_launch() + "\ndata_size|\n[1,0]<stdout>:64 | 9 | 1", "m")[0].bytes,
      64);
}

std::string members_after(const std::string& servers, const std::string& lines) {
  const Cluster cluster = parse_cluster("product: atlas-800t-a2\nservers: " + servers);
  return text::format_ranks(plan_for(cluster, row_after(lines)).groups.front().team.members());
}

TEST(Placement, OfUnevenRanksFollowsTheTopologyOrTheHosts) {
  EXPECT_EQ(members_after("[8, 7]", "mpirun -n 15 all_reduce_test -p 8"), "0-14");
  EXPECT_EQ(members_after("[8, 7]", "mpirun -n 15 all_reduce_test -p 7"), "0-14");
  EXPECT_EQ(members_after("[4, 4]", "mpirun -n 8 all_reduce_test"), "0-7");
  EXPECT_EQ(members_after("2", "mpirun -n 12 all_reduce_test -p 8"), "0-11");
  EXPECT_EQ(members_after("2", "mpirun -n 7 -ppn 4 all_reduce_test"), "0-3,8-10");
  EXPECT_EQ(members_after("2", "mpirun -H a:3,b:5 -n 7 all_reduce_test"), "0-2,8-11");
  EXPECT_EQ(members_after("1", "HCCL_TEST_USE_DEVS=4,6 " + plain_launch()), "4,6");
}

class Hostfile : public cli::RunsPlait {};

TEST_F(Hostfile, BesideTheLogGivesTheRanksOfEachServer) {
  const std::string log = std::string(text::trim(shell("pwd").out)) + "/run.log";
  for (const char* hosts : {"# rack 1\r\n10.0.0.1:3\r\n10.0.0.2:2\r\n",
                            "a slots=3 max_slots=8\nb\tslots=2", "a\na\na\nb\nb\n"}) {
    write("hosts", hosts);
    const Measurement row =
        parse_measurements("mpirun -f /etc/mpi/hosts all_reduce_test" + one_result(), log).front();
    EXPECT_EQ(row.ranks, 5) << hosts;
    EXPECT_THAT(row.settings->ranks_by_server, testing::ElementsAre(3, 2)) << hosts;
  }
}

TEST(LaunchLine, IsRefusedWithItsCause) {
  const Cluster pod = parse_cluster("product: atlas-800t-a3\nservers: 2");
  for (const auto& [lines, message] : std::vector<std::pair<std::string, std::string>>{
           {"\nmpirun -n 2 \\\n all_reduce_test -a aivv",
            "log:2: hccl_test's -a: unknown accelerator"},
           {"HCCL_BUFFSIZE=1G " + plain_launch(), "log:1: HCCL_BUFFSIZE: "},
           {"mpirun -n $N all_reduce_test", "give --ranks"},
           {"HCCL_OP_EXPANSION_MODE=aiv " + plain_launch(), "it must be HOST"},
           {"mpirun -H a:2,b:2,c:2 all_reduce_test", "'servers: [2, 2, 2]'"},
           {"HCCL_INTER_HCCS_DISABLE=TRUE " + plain_launch() + " -p 1", "servers_per_pod: 1"}}) {
    const auto plan = [&, text = lines] { plan_for(pod, row_after(text)); };
    EXPECT_THAT(plan, testing::ThrowsMessage<InputError>(testing::HasSubstr(message)));
  }
}

}  // namespace
}  // namespace plait::calibrate
