// PLAIT_ACCUMULATE=fp32, on sums that rounding after each addition gets wrong.
#include <cstring>

#include "backend_npu/job.hpp"
#include "core/base/scalar_reduce.hpp"
#include "core/fabric/call.hpp"

namespace plait::npu {
namespace {

using AccurateSums = RunsJob;
using testing::HasSubstr;

constexpr const char* accurate = "PLAIT_ACCUMULATE=fp32 ";
constexpr const char* four_a2 = "{product: atlas-800t-a2, servers: [4]}";

// The four ranks have big, 1, -big and 1 in some order, where `big` is so large that the type loses
// a 1 beside it. The exact sum is 2, or 4 in the elements whose terms are doubled.
std::uint16_t term(DataType type, Rank rank, Count element) {
  const float big = type == DataType::bf16 ? 256 : 2048;
  const std::array terms{big, 1.0F, -big, 1.0F};
  const float value = terms.at((rank + element) % terms.size()) * (element % 3 == 0 ? 1.0F : 2.0F);
  return type == DataType::bf16 ? float_to_bf16(value) : float_to_fp16(value);
}

/// How many of this rank's results are not the exact sum.
Count wrong_sums(const Member& member, const Collective& call, bool in_place = false) {
  const Call own = Calls(call, member.ranks)(member.rank);
  std::vector<std::uint16_t> numbers(buffer_sizes(own, member.rank).input / 2);
  for (Count at = 0; at < numbers.size(); ++at) numbers[at] = term(call.type, member.rank, at);
  const Trial trial(member, call, in_place);
  trial.set_input(std::as_bytes(std::span(numbers)));
  trial.enqueue();
  const std::vector<std::byte> output = trial.output();
  const Count first = own.input.size() > 1 ? own.input.at(member.rank).offset / 2 : 0;
  Count wrong = 0;
  for (Count at = 0; at < output.size() / 2; ++at) {
    std::uint16_t bits = 0;
    std::memcpy(&bits, &output[2 * at], sizeof bits);
    const float sum = call.type == DataType::bf16 ? bf16_to_float(bits) : fp16_to_float(bits);
    if (sum != ((first + at) % 3 == 0 ? 2.0F : 4.0F)) ++wrong;
  }
  return wrong;
}

void every_sum_is_exact(const Member& member) {
  for (const DataType type : {DataType::bf16, DataType::fp16}) {
    for (const Op op : {Op::allreduce, Op::reduce_scatter, Op::reduce}) {
      EXPECT_EQ(wrong_sums(member, {op, 1031, type, ReduceOp::sum, 2}, type == DataType::fp16), 0U)
          << name(op) << ' ' << name(type);
    }
  }
  EXPECT_EQ(
      wrong_sums(member,
                 {.op = Op::reduce_scatterv, .type = DataType::bf16, .counts = {5, 0, 700, 31}}),
      0U);
}

TEST_F(AccurateSums, AreNotTheDefault) {
  run_ranks({four_a2}, [](const Member& member) {
    for (const DataType type : {DataType::bf16, DataType::fp16}) {
      EXPECT_GT(wrong_sums(member, {Op::allreduce, 1031, type}), 0U);
    }
  });
}

TEST_F(AccurateSums, OnA2AcrossServers) {
  run_ranks({"{product: atlas-800t-a2, servers: [2, 2]}", accurate, 4}, every_sum_is_exact);
}

TEST_F(AccurateSums, BetweenKernelsOnA3) {
  run_ranks({"{product: atlas-800t-a3, servers: [4]}", accurate}, every_sum_is_exact);
}

TEST_F(AccurateSums, BetweenKernelsOnThe950) {
  run_ranks({"{product: ascend-950, servers: [4]}", accurate}, every_sum_is_exact);
}

TEST_F(AccurateSums, OnTheVendorsOperators) {
  run_ranks({four_a2, std::string(accurate) + "PLAIT_MODE=vendor"}, every_sum_is_exact);
}

TEST_F(AccurateSums, OfMoreThanOnePiece) {
  run_ranks({four_a2, accurate}, [](const Member& member) {
    EXPECT_EQ(wrong_sums(member, {Op::allreduce, 8'400'001, DataType::bf16}, true), 0U);
    EXPECT_EQ(wrong_sums(member, {Op::reduce_scatter, 2'100'001, DataType::bf16}), 0U);
  });
}

TEST_F(AccurateSums, LeaveOtherCallsAlone) {
  const Ran ran =
      run_ranks({four_a2, std::string(accurate) + "PLAIT_LOG=info"}, [](const Member& member) {
        expect_right(member, {Op::allreduce, 100, DataType::bf16, ReduceOp::max});
        expect_right(member, {Op::allreduce, 100, DataType::fp32});
        expect_right(member, {Op::allgather, 100, DataType::bf16});
      });
  EXPECT_THAT(ran.err, testing::Not(HasSubstr("added on the host")));
}

TEST_F(AccurateSums, AreRefusedInACapture) {
  const Ran ran = run_ranks({four_a2, accurate}, [](const Member& member) {
    const Trial trial(member, {Op::allreduce, 100, DataType::bf16});
    PLAIT_CANN(aclmdlRICaptureBegin, member.stream, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL);
    EXPECT_EQ(result_of([&] { trial.enqueue(); }), HCCL_E_NOT_SUPPORT);
    aclmdlRI graph = nullptr;
    PLAIT_CANN(aclmdlRICaptureEnd, member.stream, &graph);
    PLAIT_CANN(aclmdlRIDestroy, graph);
  });
  EXPECT_THAT(ran.err, HasSubstr("adds on the host, which a captured stream cannot"));
}

TEST_F(AccurateSums, AreRefusedWhereEveryCallGoesToTheVendor) {
  const Ran ran =
      run_ranks({"{product: atlas-800, servers: [4]}", accurate}, [](const Member& member) {
        EXPECT_EQ(result_of([&] { Trial(member, {Op::allreduce, 100, DataType::fp16}).enqueue(); }),
                  HCCL_E_NOT_SUPPORT);
        expect_right(member, {Op::allreduce, 100, DataType::fp32});
      });
  EXPECT_THAT(ran.err, HasSubstr("PLAIT_ACCUMULATE=fp32 is not available, since"));
}

void expect_bad_setting(const Member& member) {
  EXPECT_EQ(result_of([&] { Trial(member, {Op::allreduce, 100}).enqueue(); }), HCCL_E_PARA);
}

TEST_F(AccurateSums, AnUnknownValueIsNamed) {
  const Ran ran = run_ranks({four_a2, "PLAIT_ACCUMULATE=fp64"}, expect_bad_setting);
  EXPECT_THAT(ran.err, HasSubstr("PLAIT_ACCUMULATE is 'fp64', but must be one of native, fp32"));
}

TEST_F(AccurateSums, AllRanksMustAskForThem) {
  const Ran ran = run_program({four_a2, "", 4}, [] {
    if (std::string_view(std::getenv("RANK_ID")) == "1") setenv("PLAIT_ACCUMULATE", "FP32", 1);
    bench::run_members(0, expect_bad_setting);
  });
  EXPECT_THAT(ran.err, HasSubstr("the ranks' settings differ: PLAIT_ACCUMULATE"));
}

}  // namespace
}  // namespace plait::npu
