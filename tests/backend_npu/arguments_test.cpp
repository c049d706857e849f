// The expected results are those of HCCL's API reference.
#include "cann_abi/operators/arguments.hpp"

#include <gtest/gtest.h>

#include <array>
#include <functional>

namespace plait::hccl {
namespace {

alignas(16) std::array<char, 64> sent{};
alignas(16) std::array<char, 64> received{};
constexpr std::array<std::uint64_t, 4> ones{1, 1, 1, 1};
constexpr std::array<std::uint64_t, 4> zeros{};
constexpr std::array<std::uint64_t, 2> spread{6, 2};

PlaitCall sound(HcclCMDType op) {
  return {.op = op,
          .type = HCCL_DATA_TYPE_FP32,
          .root = 1,
          .count = 1,
          .send = sent.data(),
          .recv = received.data(),
          .send_counts = ones.data(),
          .send_displs = spread.data(),
          .recv_counts = ones.data(),
          .recv_displs = spread.data(),
          .recv_count = 1,
          .recv_type = HCCL_DATA_TYPE_FP32};
}

HcclResult verdict(const PlaitCall& call, const Caller& caller) {
  try {
    check_arguments(call, caller);
    return HCCL_SUCCESS;
  } catch (const HcclError& failure) {
    return failure.result();
  }
}

TEST(Arguments, GetHcclsResults) {
  struct Case {
    HcclCMDType op;
    std::function<void(PlaitCall&)> change;
    HcclResult expected;
  };
  const std::vector<Case> cases{
      {HCCL_CMD_ALLREDUCE, [](auto& c) { c.send = c.recv; }, HCCL_SUCCESS},
      {HCCL_CMD_ALLREDUCE, [](auto& c) { c.send = nullptr; }, HCCL_E_PTR},
      {HCCL_CMD_ALLREDUCE, [](auto& c) { c.count = 0x7FFFFFFFF; }, HCCL_SUCCESS},
      {HCCL_CMD_ALLREDUCE, [](auto& c) { c.count = 0x800000000; }, HCCL_E_PARA},
      {HCCL_CMD_ALLREDUCE, [](auto& c) { c.send = sent.data() + 2; }, HCCL_E_PARA},
      {HCCL_CMD_ALLREDUCE, [](auto& c) { c.reduction = HCCL_REDUCE_RESERVED; }, HCCL_E_NOT_SUPPORT},
      {HCCL_CMD_ALLGATHER, [](auto& c) { c.send = sent.data() + 2; }, HCCL_SUCCESS},
      {HCCL_CMD_ALLGATHER, [](auto& c) { c.type = HCCL_DATA_TYPE_RESERVED; }, HCCL_E_NOT_SUPPORT},
      {HCCL_CMD_ALLGATHER, [](auto& c) { c.type = HCCL_DATA_TYPE_HIF8; }, HCCL_E_NOT_SUPPORT},
      {HCCL_CMD_BROADCAST, [](auto& c) { c.root = 2; }, HCCL_E_PARA},
      {HCCL_CMD_REDUCE, [](auto& c) { c.recv = nullptr; }, HCCL_E_PTR},
      {HCCL_CMD_SCATTER, [](auto& c) { c.send = nullptr; }, HCCL_SUCCESS},
      {HCCL_CMD_SCATTER, [](auto& c) { c.send = nullptr, c.root = 0; }, HCCL_E_PTR},
      {HCCL_CMD_ALLGATHER_V, [](auto& c) { c.count = 2; }, HCCL_E_PARA},
      {HCCL_CMD_ALLGATHER_V, [](auto& c) { c.recv_displs = nullptr; }, HCCL_E_PTR},
      {HCCL_CMD_REDUCE_SCATTER_V, [](auto& c) { c.send = c.recv; }, HCCL_E_PARA},
      {HCCL_CMD_ALLTOALL, [](auto& c) { c.recv_count = 2; }, HCCL_E_PARA},
      {HCCL_CMD_ALLTOALL, [](auto& c) { c.send = c.recv; }, HCCL_E_PARA},
      {HCCL_CMD_ALLTOALLV, [](auto& c) { c.recv = nullptr; }, HCCL_E_PTR},
      {HCCL_CMD_ALLTOALLV,
       [](auto& c) { c.send = c.recv = nullptr, c.send_counts = c.recv_counts = zeros.data(); },
       HCCL_SUCCESS},
      {HCCL_CMD_ALLTOALLVC, [](auto& c) { c.send_counts = nullptr; }, HCCL_E_PTR},
      {HCCL_CMD_SEND, [](auto& c) { c.root = 0; }, HCCL_E_NOT_SUPPORT},
      {HCCL_CMD_RECEIVE, [](auto& c) { c.root = 2; }, HCCL_E_PARA},
      {HCCL_CMD_BATCH_SEND_RECV, [](auto& c) { c.item_count = 1; }, HCCL_E_PTR}};
  for (const Case& each : cases) {
    PlaitCall call = sound(each.op);
    each.change(call);
    EXPECT_EQ(verdict(call, {.rank = 0, .ranks = 2, .chip = Chip::a2}), each.expected)
        << "case " << &each - cases.data();
  }
}

TEST(Arguments, EachProductReducesItsOwnTypes) {
  const auto accepted = [](Chip chip, HcclCMDType op, HcclReduceOp reduction) {
    std::string types;
    for (int type = 0; type <= HCCL_DATA_TYPE_FP8E8M0; ++type) {
      PlaitCall call = sound(op);
      call.type = static_cast<HcclDataType>(type);
      call.reduction = reduction;
      if (verdict(call, {0, 2, chip}) == HCCL_SUCCESS)
        types += std::string(name(static_cast<DataType>(type))) + " ";
    }
    return types;
  };
  EXPECT_EQ(accepted(Chip::ascend910, HCCL_CMD_ALLREDUCE, HCCL_REDUCE_SUM),
            "int8 int32 fp16 fp32 int64 ");
  EXPECT_EQ(accepted(Chip::a2, HCCL_CMD_ALLREDUCE, HCCL_REDUCE_MAX),
            "int8 int16 int32 fp16 fp32 int64 bf16 ");
  EXPECT_EQ(accepted(Chip::a3, HCCL_CMD_REDUCE, HCCL_REDUCE_PROD), "int8 int32 fp16 fp32 int64 ");
  EXPECT_EQ(accepted(Chip::ascend950, HCCL_CMD_ALLREDUCE, HCCL_REDUCE_SUM),
            "int8 int16 int32 fp16 fp32 int64 uint64 fp64 bf16 ");
  EXPECT_EQ(accepted(Chip::a2, HCCL_CMD_REDUCE_SCATTER_V, HCCL_REDUCE_SUM),
            "int8 int16 int32 fp16 fp32 bf16 ");
  EXPECT_EQ(accepted(Chip::a2, HCCL_CMD_REDUCE_SCATTER_V, HCCL_REDUCE_PROD), "");
}

TEST(Arguments, UnevenSharesNeedALayoutThatTheProductServes) {
  const PlaitCall call = sound(HCCL_CMD_ALLGATHER_V);
  EXPECT_EQ(verdict(call, {0, 2, Chip::a2, 2, true}), HCCL_SUCCESS);
  EXPECT_EQ(verdict(call, {0, 2, Chip::a2, 2, false}), HCCL_E_NOT_SUPPORT);
  EXPECT_EQ(verdict(call, {0, 2, Chip::a3, 2, true}), HCCL_E_NOT_SUPPORT);
  EXPECT_EQ(verdict(call, {0, 2, Chip::ascend910}), HCCL_E_NOT_SUPPORT);
}

TEST(Arguments, OnlyAFixedCountOfZeroSkipsTheChecks) {
  EXPECT_TRUE(has_no_count({.op = HCCL_CMD_ALLREDUCE}));
  EXPECT_TRUE(has_no_count({.op = HCCL_CMD_BATCH_SEND_RECV}));
  EXPECT_FALSE(has_no_count({.op = HCCL_CMD_ALLGATHER_V}));
  EXPECT_FALSE(has_no_count({.op = HCCL_CMD_BARRIER}));
  EXPECT_FALSE(check_arguments(
      {.op = HCCL_CMD_ALLGATHER_V, .recv_counts = zeros.data(), .recv_displs = zeros.data()},
      {0, 2}));
}

TEST(Arguments, CallsKeepTheCallersAddresses) {
  EXPECT_EQ(to_call(sound(HCCL_CMD_ALLGATHER_V), 2, 0).output.at(0),
            (Slice{Region::output, 24, 4}));

  const std::array<HcclSendRecvItem, 2> items{
      {{HCCL_SEND, sent.data() + 40, 3, HCCL_DATA_TYPE_INT16, 1},
       {HCCL_SEND, sent.data() + 8, 1, HCCL_DATA_TYPE_INT64, 0}}};
  const PlaitCall batch{.op = HCCL_CMD_BATCH_SEND_RECV, .item_count = 2, .items = items.data()};
  EXPECT_EQ(bases_of(batch).input, sent.data() + 8);
  EXPECT_EQ(to_call(batch, 2, 0).parcels.at(0).slice, (Slice{Region::input, 32, 6}));
}

}  // namespace
}  // namespace plait::hccl
