// Which library serves a call, and that all ranks agree on it.
#include "backend_npu/job.hpp"

namespace plait::npu {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using Modes = RunsJob;

const Collective small_sum{Op::allreduce, 100};
const Collective long_sum{Op::allreduce, 100, DataType::int64};
const Collective ring_of_two{.op = Op::batch_sendrecv, .messages = {{0, 1, 5}, {1, 0, 7}}};

void one_of_each(const Member& member) {
  for (const Collective& collective :
       {small_sum, long_sum, ring_of_two, Collective{Op::sendrecv, 9}})
    expect_right(member, collective);
}

/// Sets a variable in the process of rank 1 alone.
std::function<void()> with_rank_one(const char* variable, const char* value,
                                    const std::function<void(const Member&)>& body) {
  return [=] {
    if (std::string_view(std::getenv("RANK_ID")) == "1") setenv(variable, value, 1);
    bench::run_members(0, body);
  };
}

void expect_refusal(const Member& member) {
  const Trial trial(member, small_sum);
  for (int call = 0; call < 2; ++call) EXPECT_EQ(result_of([&] { trial.enqueue(); }), HCCL_E_PARA);
}

TEST_F(Modes, PlaitIsTheDefaultOnTheVirtualCann) {
  const Job job{.environment = "PLAIT_LOG=info ASCEND_HOME_PATH='" PLAIT_TOOLKIT "'"};
  const std::string log = run_ranks(job, one_of_each).err;
  EXPECT_THAT(log, ContainsRegex("Plait [0-9.]+ on virtual CANN 9"));
  EXPECT_THAT(log, HasSubstr("rank 1: HcclAllReduce of 400 bytes runs"));
  EXPECT_THAT(log, HasSubstr("rank 1: HcclAllReduce of 800 bytes runs"));
  EXPECT_THAT(log, HasSubstr("rank 1: HcclBatchSendRecv of 48 bytes runs"));
  EXPECT_THAT(log, HasSubstr("rank 1: HcclRecv goes to the vendor"));
}

TEST_F(Modes, VendorForwardsEverything) {
  const std::string log =
      run_ranks({.environment = "PLAIT_LOG=info PLAIT_MODE=vendor"}, one_of_each).err;
  EXPECT_THAT(log, HasSubstr("HcclAllReduce goes to the vendor: PLAIT_MODE is vendor"));
  EXPECT_THAT(log, Not(HasSubstr("bytes runs")));
}

TEST_F(Modes, AutoForwardsWhatTheVendorDoesBetter) {
  const std::string log =
      run_ranks({.environment = "PLAIT_LOG=info PLAIT_MODE=auto PLAIT_ENGINE=host_ts"}, one_of_each)
          .err;
  EXPECT_THAT(log, HasSubstr("of 400 bytes goes to the vendor: it is expected to be faster"));
  EXPECT_THAT(log, HasSubstr("of 800 bytes goes to the vendor: no primitive offers sum of int64"));
  EXPECT_THAT(log, HasSubstr("HcclBatchSendRecv goes to the vendor: it is a point-to-point call"));
}

TEST_F(Modes, AutoTakesOnePathThoughEachRankKnowsOnlyItsOwnCounts) {
  run_ranks({"{product: atlas-800t-a2, servers: [2, 2]}", "PLAIT_MODE=auto"},
            [](const Member& member) {
              Collective skewed{.op = Op::alltoallv, .counts = std::vector<Count>(16)};
              expect_right(member, skewed);
              skewed.counts[3] = 4'000'000;
              expect_right(member, skewed);
            });
}

TEST_F(Modes, The910IsTheVendors) {
  const Ran ran = run_ranks({"{product: atlas-800, servers: [2]}", "PLAIT_LOG=info"}, one_of_each);
  EXPECT_THAT(ran.err, HasSubstr("Ascend910A offers no primitives"));
}

TEST_F(Modes, ACapturedCallIsTheVendors) {
  const Ran ran = run_ranks({.environment = "PLAIT_LOG=info"}, [](const Member& member) {
    const Trial trial(member, small_sum);
    aclmdlRI graph = nullptr;
    PLAIT_CANN(aclmdlRICaptureBegin, member.stream, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL);
    trial.enqueue();
    PLAIT_CANN(aclmdlRICaptureEnd, member.stream, &graph);
    PLAIT_CANN(aclmdlRIExecuteAsync, graph, member.stream);
    EXPECT_EQ(trial.mismatch(), std::nullopt);
    PLAIT_CANN(aclmdlRIDestroy, graph);
  });
  EXPECT_THAT(ran.err, HasSubstr("its stream is being captured"));
}

TEST_F(Modes, TheFirstCollectiveGoesAfterACapturedOne) {
  run_ranks({}, [](const Member& member) {
    const Trial captured(member, {Op::allreduce, 100'000});
    const Trial eager(member, small_sum);
    aclmdlRI graph = nullptr;
    PLAIT_CANN(aclmdlRICaptureBegin, member.stream, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL);
    captured.enqueue();
    PLAIT_CANN(aclmdlRICaptureEnd, member.stream, &graph);
    PLAIT_CANN(aclmdlRIExecuteAsync, graph, member.stream);
    eager.enqueue();
    EXPECT_EQ(captured.mismatch(), std::nullopt);
    EXPECT_EQ(eager.mismatch(), std::nullopt);
  });
}

/// With a vendor whose AllReduce takes any arguments, and gives `accepted`.
class LenientVendor : public RunsJob {
 protected:
  static constexpr int accepted = HCCL_E_CCE;

  void run_in(const std::string& mode, const std::function<void(const Member&)>& body) {
    write("vendor.c", fmt::format("int HcclAllReduce(void) {{ return {}; }}", accepted));
    prepare("cc -shared -fPIC vendor.c -o vendor.so -L'" PLAIT_TOOLKIT
            "/lib64' -Wl,--no-as-needed -lhccl_vendor");
    run_ranks({.environment = "PLAIT_VENDOR_HCCL=vendor.so PLAIT_MODE=" + mode}, body);
  }

  static int sum_at(const Member& member, int offset, HcclDataType type) {
    const bench::Handle memory = bench::allocate(64);
    char* const buffer = static_cast<char*>(memory.get()) + offset;
    return PLAIT_CANN_FUNCTION(HcclAllReduce)(buffer, buffer, 1, type, HCCL_REDUCE_SUM, member.comm,
                                              member.stream);
  }
};

TEST_F(LenientVendor, InAutoGetsOnlyWhatEveryRankRefuses) {
  run_in("auto", [](const Member& member) {
    EXPECT_EQ(sum_at(member, 1, HCCL_DATA_TYPE_FP32), HCCL_E_PARA);
    EXPECT_EQ(sum_at(member, 0, HCCL_DATA_TYPE_FP64), accepted);
    PLAIT_CANN(HcclGroupStart);
    EXPECT_EQ(sum_at(member, 0, HCCL_DATA_TYPE_FP64), HCCL_SUCCESS);
    EXPECT_EQ(PLAIT_CANN_FUNCTION(HcclGroupEnd)(), accepted);
  });
}

TEST_F(LenientVendor, InItsOwnModeGetsWhatOneRankRefuses) {
  run_in("vendor", [](const Member& member) {
    EXPECT_EQ(sum_at(member, member.rank, HCCL_DATA_TYPE_FP32), accepted);
  });
}

TEST_F(Modes, GraphModeKeepsEveryArgument) {
  write("vendor.c",
        "int HcclAlltoAllVGraphMode(long a, long b, long c, long d, long e, long f, long g, long h,"
        "long i, long j, long k, long l, long m, long n, long o) { return a + g + o; }");
  prepare("cc -shared -fPIC vendor.c -o vendor.so");
  run_program({.environment = "PLAIT_VENDOR_HCCL=vendor.so"}, [] {
    const auto call = [](const char* function) {
      return reinterpret_cast<int (*)(...)>(bench::need_symbol(function))(
          1L, 0L, 0L, 0L, 0L, 0L, 2L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 16L);
    };
    EXPECT_EQ(call("HcclAlltoAllVGraphMode"), 19);
    EXPECT_EQ(call("HcclAllReduceGraphMode"), HCCL_E_NOT_SUPPORT);
  });
}

constexpr const char* copy_without_vendor =
    "cp -RL '" PLAIT_TOOLKIT "/lib64' . && rm lib64/libhccl_vendor.so && ln -s '" PLAIT_TOOLKIT
    "/libexec' .";

TEST_F(Modes, WithoutTheVendorsLibraryABadSettingIsStillNamed) {
  prepare(copy_without_vendor);
  const Ran ran =
      run_ranks({.environment = "PLAIT_MODE=fastest LD_LIBRARY_PATH=$PWD/lib64"}, expect_refusal);
  EXPECT_THAT(ran.err, HasSubstr("PLAIT_MODE is 'fastest'"));
}

TEST_F(Modes, WithoutTheVendorsLibraryWeServeEverything) {
  prepare(copy_without_vendor);
  const Ran ran = run_ranks(
      {.environment = "PLAIT_LOG=info PLAIT_MODE=auto LD_LIBRARY_PATH=$PWD/lib64"}, one_of_each);
  EXPECT_THAT(ran.err, HasSubstr("the vendor's library is none"));
  EXPECT_THAT(ran.err, HasSubstr("HcclSend of 36 bytes runs"));
}

TEST_F(Modes, ABadSettingOnOneRankFailsAll) {
  const Ran ran =
      run_program({.processes = 2}, with_rank_one("PLAIT_MODE", "fastest", expect_refusal));
  EXPECT_THAT(ran.err,
              HasSubstr("PLAIT_MODE is 'fastest', but must be one of plait, vendor, auto"));
  EXPECT_THAT(ran.err, HasSubstr("rank 1 has a bad setting"));
}

TEST_F(Modes, IfOneRankLacksTheKernelAllUseTheVendor) {
  prepare(
      "config=broken/opp/vendors/plait/aicpu/config; mkdir -p $config; echo {} "
      ">$config/libplait_aicpu_kernel.json");
  const Ran ran = run_program({"{product: ascend-950, servers: [2]}", "PLAIT_LOG=info", 2},
                              with_rank_one("ASCEND_OPP_PATH", "broken/opp", one_of_each));
  EXPECT_THAT(ran.err, HasSubstr("rank 0 uses the vendor's library, as all ranks do, because of "
                                 "rank 1: the AICPU kernel does not load"));
  EXPECT_THAT(ran.err, Not(HasSubstr("bytes runs")));
}

TEST_F(Modes, CheckedCallsFailBeforeTheyRun) {
  const Ran ran = run_ranks({.environment = "PLAIT_CHECK_CALLS=1"}, [](const Member& member) {
    expect_right(member, small_sum);
    const Trial odd(member, {Op::reduce, 100, member.rank == 0 ? DataType::fp32 : DataType::int32});
    EXPECT_EQ(result_of([&] { odd.enqueue(); }), HCCL_E_PARA);
    expect_right(member, small_sum);
  });
  EXPECT_THAT(ran.err,
              HasSubstr("collective 2: the data type is 'fp32' on rank 0 but 'int32' on rank 1"));
}

struct Difference {
  const char* variable;
  const char* value;
  const char* message;
};

class DifferentSettings : public RunsJob, public testing::WithParamInterface<Difference> {};

TEST_P(DifferentSettings, FailOnEveryRank) {
  const Ran ran = run_program({.processes = 2},
                              with_rank_one(GetParam().variable, GetParam().value, expect_refusal));
  EXPECT_THAT(ran.err, HasSubstr(GetParam().message));
}

INSTANTIATE_TEST_SUITE_P(
    Variables, DifferentSettings,
    testing::Values(Difference{"PLAIT_MODE", "vendor",
                               "PLAIT_MODE is 'plait' on rank 0 but 'vendor' on rank 1"},
                    Difference{"HCCL_ALGO", "level0:NA;level1:ring",
                               "HCCL_ALGO is '' on rank 0 but 'level0:NA;level1:ring' on rank 1"},
                    Difference{"HCCL_DETERMINISTIC", "strict", "but 'strict' on rank 1"}),
    [](const auto& difference) { return difference.param.variable; });

}  // namespace
}  // namespace plait::npu
