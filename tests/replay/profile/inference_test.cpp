// What is inferred from a profile's records: groups, sizes, waits and dependencies.
#include "core/topology/load.hpp"
#include "profile_files.hpp"
#include "replay/replay.hpp"
#include "replay/step_graph.hpp"

namespace plait::replay::profile {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(CallNames, GiveOperatorGroupAndCounter) {
  const CallName call =
      parse_call_name("hcom_reduceScatter__097_6_1@5862276114690318097").value_or(CallName{});
  EXPECT_EQ(call.op, Op::reduce_scatter);
  EXPECT_EQ(call.group, 5862276114690318097U);
  EXPECT_EQ(call.counter, 6);
  EXPECT_FALSE(call.is_old_style);
  EXPECT_TRUE(parse_call_name("hcom_receive__822_0").value_or(CallName{}).receives);
  EXPECT_EQ(parse_call_name("hcom_allReduce_AicpuKernel_503_1_1").value_or(CallName{}).engine,
            Engine::aicpu);
  EXPECT_FALSE(parse_call_name("Total Op Info"));
  EXPECT_FALSE(parse_call_name("MatmulAllReduceMc2AicpuKernel_503_1_1"));
}

TEST(CallNames, IdsAreTheProfilersHashOfTheGroupsName) {
  // This pair is from a real profile.
  EXPECT_EQ(group_id("group_name_5"), 5862276114690318097U);
}

class Inference : public ProfileFiles {
 protected:
  /// Each link is as "0-1" and its kind.
  void write_links(Rank rank, const std::string& name,
                   const std::vector<std::pair<std::string, std::string>>& links) const {
    std::string json;
    for (const auto& [ends, kind] : links) {
      json += fmt::format(
          R"json({}"{}": {{"Transport Type": "{}", "Transit Size(MB)": 1, "Transit Time(ms)": 1}})json",
          json.empty() ? "" : ",", ends, kind);
    }
    write_output(rank, "communication_matrix.json",
                 fmt::format(R"({{"step1": {{"collective": {{"{}": {{{}}}}}}}}})", name, json));
  }

  /// On links of this rate and no latency, so that times have a closed form.
  Seconds replayed(const std::string& bandwidth) const {
    const Cluster cluster = parse_cluster(
        "{product: ideal, npus_per_server: 4, mesh: {latency: 0, bandwidth: " + bandwidth + "}}");
    const auto workload = std::make_shared<const Workload>(workload_of(step_of(load())));
    return Replay(workload, cluster, {}).run().step;
  }
};

TEST_F(Inference, SizesFollowFromTheBytesMoved) {
  for (const Rank rank : {0, 1, 2, 3}) {
    write_calls(rank, {{"allReduce__007_0_1@5007", 0, 1, 6},
                       {"allGather__007_1_1@5007", 1, 1, 6},
                       {"reduceScatter__007_2_1@5007", 2, 1, 1, 2},
                       {"alltoall__007_3_1@5007", 3, 1, 9},
                       {"broadcast__007_4_1@5007", 4, 1, rank == 0 ? 0 : 2.048}});
  }
  std::vector<Bytes> sizes;
  for (const MeasuredCall& call : load().calls) sizes.push_back(call.bytes);
  EXPECT_THAT(sizes, ElementsAre(4'000'000, 8'000'000, 4'000'000, 12'000'000, 2'048'000));
}

TEST_F(Inference, TheProfilerOf2023OmitsReductions) {
  for (const Rank rank : {0, 1, 2, 3}) {
    write_calls(rank, {{"allReduce__007_0@5007", 0, 1, 3},
                       {"allGather__007_1@5007", 1, 1, 6},
                       {"reduceScatter__007_2@5007", 2, 1}});
  }
  const Profile profile = load();
  EXPECT_EQ(profile.calls.at(0).bytes, 4'000'000);
  EXPECT_EQ(profile.calls.at(2).bytes, 8'000'000);
  EXPECT_THAT(profile.notes, Contains(HasSubstr("as large as the allgather")));
}

TEST_F(Inference, LinksShowMembersThatWereNotProfiled) {
  write_calls(5, {{"allGather__007_0_1@5007", 0, 1, 3}});
  write_links(5, "allgather-total@5007",
              {{"1-1", "LOCAL"}, {"1-0", "HCCS"}, {"1-2", "HCCS"}, {"1-3", "HCCS"}});
  EXPECT_THAT(load().groups.at(0).members, ElementsAre(4, 5, 6, 7));
  EXPECT_EQ(load().calls.at(0).bytes, 4'000'000);
  EXPECT_THAT(load().notes, Contains(HasSubstr("taken to be [4-7]")));

  write_calls(5, {{"allGather__007_0_1@5007", 0, 1, 0, 3}});
  write_links(5, "allgather-total@5007", {{"0-0", "LOCAL"}, {"0-1", "RDMA"}});
  EXPECT_THAT(load().groups.at(0).members, ElementsAre(5, 13));
}

TEST_F(Inference, MetadataGivesMembersAndRoles) {
  write_calls(2, {{"allGather__097_0_1@5862276114690318097", 0, 1, 3}});
  write(home(2) + "profiler_metadata.json",
        R"({"distributed_args": {"world_size": 16},
            "parallel_group_info": {"group_name_5": {"group_name": "dp_cp", "global_ranks": [2, 6]}}})");
  const Profile profile = load();
  EXPECT_EQ(profile.ranks, 16);
  EXPECT_THAT(profile.groups.at(0).members, ElementsAre(2, 6));
  EXPECT_EQ(profile.groups.at(0).name, "data");
}

TEST_F(Inference, AWaitForAnUnprofiledRankIsNotTheCallsOwn) {
  write_calls(0, {{"allGather__007_0_1@5007", 0, 50, 20, 0, 1}});
  const MeasuredCall call = load().calls.at(0);
  EXPECT_NEAR(call.own, 1e-3, 0.3e-3);
  EXPECT_THAT(call.own + call.absent_wait, is_ms(50));
  EXPECT_NEAR(replayed("2GB/s"), call.absent_wait + 10e-3, 1e-6);
}

TEST_F(Inference, AtLevel0ACallTooFastForTwoRanksHasMore) {
  // 100 MB in 2 ms is more than one link of 20 GB/s carries, and in 6 ms it is not.
  for (const auto& [time, members] : {std::pair(2000, 8), std::pair(6000, 2)}) {
    for (const Rank rank : {0, 1}) {
      write_output(
          rank, "trace_view.json",
          fmt::format(R"([{{"name": "hcom_allReduce__007_0_1", "ph": "X", "ts": 5, "dur": {},
                                    "args": {{"data_type": "FP32", "count": 25000000}}}}])",
                      time));
    }
    EXPECT_EQ(load_profile(path(), {.cluster = load_cluster("atlas-800t-a2")}).ranks, members);
  }
}

TEST_F(Inference, ClocksAreAlignedOnTheEndsOfCalls) {
  write_calls(0, {{"allGather__007_0_1@5007", 0, 5, 4}});
  write_calls(1, {{"allGather__007_0_1@5007", 1003, 2, 4}});
  const Profile profile = load();
  EXPECT_THAT(profile.calls.at(0).own, is_ms(2));
  EXPECT_THAT(profile.timelines.at(1).begin, is_ms(3));
  EXPECT_THAT(profile.notes, Contains(HasSubstr("differ by up to 1 s")));
}

TEST_F(Inference, MessagesOnOneCommunicatorMatchByTime) {
  // The counters differ between the ends, and only the receivers show the bytes.
  write_calls(0, {{"send__007_0_1@5007", 1, 1}, {"send__007_1_1@5007", 3, 2}});
  write_calls(1, {{"receive__007_0_1@5007", 0, 2, 1},
                  {"send__007_1_1@5007", 3, 1},
                  {"receive__007_2_1@5007", 4, 1, 3}});
  write_calls(2, {{"receive__007_0_1@5007", 0, 4, 2}});
  const Profile profile = load();
  std::vector<std::tuple<Rank, Rank, Bytes>> messages;
  for (const MeasuredCall& call : profile.calls) {
    const std::vector<Rank>& members = profile.group_of(call).members;
    const Message& message = call.collective.messages.at(0);
    messages.emplace_back(members[message.from], members[message.to], call.bytes);
  }
  EXPECT_THAT(messages, ElementsAre(std::tuple(0, 1, 1'000'000), std::tuple(1, 2, 2'000'000),
                                    std::tuple(0, 1, 3'000'000)));
}

TEST_F(Inference, ABlockingCallIsPredictedAndNotCopied) {
  write_calls(0, {{"allGather__007_0_1@5007", 1, 5, 4}});
  write_calls(1, {{"allGather__007_0_1@5007", 4, 2, 4}});
  write_output(0, "kernel_details.csv", kernels_csv({{0, 1}, {6, 3}}));
  write_output(1, "kernel_details.csv", kernels_csv({{0, 4}, {6, 1}}));
  EXPECT_THAT(load().measured, is_ms(9));
  EXPECT_THAT(replayed("2GB/s"), is_ms(4 + 2 + 3));
  EXPECT_THAT(replayed("8GB/s"), is_ms(4 + 0.5 + 3));
}

TEST_F(Inference, ComputeGoesOnBesideAnOverlappedCall) {
  // The call runs from 1 to 5 ms. The ranks compute until 3 ms, and then wait for it.
  for (const Rank rank : {0, 1}) {
    write_calls(rank, {{"allGather__007_0_1@5007", 1, 4, 4}});
    write_output(rank, "kernel_details.csv", kernels_csv({{0, 1}, {1, 2}, {5, 1}}));
  }
  EXPECT_THAT(replayed("1GB/s"), is_ms(6));
  EXPECT_THAT(replayed("0.5GB/s"), is_ms(1 + 8 + 1));
  EXPECT_THAT(replayed("8GB/s"), is_ms(3 + 1));
}

TEST_F(Inference, TheLastWholeStepIsChosen) {
  for (const Rank rank : {0, 1}) {
    const auto calls = [](double start, double size) {
      return step_json({{"allGather__007_0_1@5007", start, 1, size},
                        {"allGather__007_1_1@5007", start + 1, 1, size}});
    };
    write_output(rank, "communication.json",
                 fmt::format(R"({{"step3": {}, "step4": {}, "step5": {}}})", calls(0, 1),
                             calls(10, 2), step_json({{"allGather__007_4_1@5007", 20, 1, 3}})));
  }
  EXPECT_EQ(load().step, 4);
  EXPECT_EQ(load().calls.at(0).bytes, 4'000'000);
  EXPECT_EQ(load("", 3).calls.at(0).bytes, 2'000'000);
  EXPECT_THAT(error_of("", 9), HasSubstr("no step 9; it has 3-5"));
}

TEST_F(Inference, ContradictoryOrdersAreRefused) {
  write_calls(0, {{"allGather__007_0_1@5007", 0, 1, 1}, {"allGather__008_0_1@5008", 2, 1, 1}});
  write_calls(1, {{"allGather__008_0_1@5008", 0, 1, 1}, {"allGather__007_0_1@5007", 2, 1, 1}});
  EXPECT_THAT(error_of(), HasSubstr("contradict"));
}

}  // namespace
}  // namespace plait::replay::profile
