// The kernel, over primitives that only write down what they are asked.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hccl/hccl_comm.h>
#include <hccl/hccl_sym_win.h>

#include <functional>
#include <string>
#include <vector>

#include "backend_npu/kernel/interpreter.hpp"
#include "cann_abi/unpublished.hpp"

extern "C" unsigned PlaitRunProgramV3(const plait::program::Launch* launch);

namespace {

std::vector<std::string> issued;
HcclCommStatus status_of_communicator = HCCL_COMM_STATUS_READY;

template <class... Args>
int32_t note(std::string line, Args... args) {
  ((line += fmt::format(" {}", (std::uint64_t)args)), ...);
  issued.push_back(std::move(line));
  return 0;
}

}  // namespace

int32_t HcommAcquireComm(const char* commId) { return note(std::string("acquire ") + commId); }
HcclResult HcclCommGetStatus(const char*, HcclCommStatus* status) {
  *status = status_of_communicator;
  return HCCL_SUCCESS;
}
bool FindDispatcherByCommId(void** ctx, const char* commId) {
  *ctx = plait::program::pointer(77);
  return std::string(commId) == "world";
}
HcclResult SetDispatcherCtx(void* ctx) { return static_cast<HcclResult>(note("dispatcher", ctx)); }
HcclResult HcclSymWinGetPeerPointer(HcclCommSymWindow winHandle, size_t offset, uint32_t peerRank,
                                    void** ptr) {
  *ptr = plait::program::pointer(reinterpret_cast<std::uintptr_t>(winHandle) * peerRank + offset);
  return HCCL_SUCCESS;
}
int32_t HcommReleaseComm(const char*) { return note("release"); }
int32_t HcommBatchModeStart(const char*) { return note("start"); }
int32_t HcommBatchModeEnd(const char*) { return note("end"); }
int32_t HcommLocalCopyOnThread(ThreadHandle thread, void* dst, const void* src, uint64_t len) {
  return note("copy", thread, dst, src, len);
}
int32_t HcommLocalReduceOnThread(ThreadHandle, void*, const void*, uint64_t, HcommDataType,
                                 HcommReduceOp) {
  return note("reduce");
}
int32_t HcommWriteOnThread(ThreadHandle, ChannelHandle, void*, const void*, uint64_t) {
  return note("write");
}
int32_t HcommReadOnThread(ThreadHandle, ChannelHandle, void*, const void*, uint64_t) {
  return note("read");
}
int32_t HcommReadReduceOnThread(ThreadHandle, ChannelHandle, void*, const void*, uint64_t,
                                HcommDataType, HcommReduceOp) {
  return note("read_reduce");
}
int32_t HcommWriteReduceOnThread(ThreadHandle thread, ChannelHandle channel, void* dst,
                                 const void* src, uint64_t count, HcommDataType dataType,
                                 HcommReduceOp reduceOp) {
  return note("write_reduce", thread, channel, dst, src, count, dataType, reduceOp);
}
int32_t HcommThreadNotifyRecordOnThread(ThreadHandle thread, ThreadHandle dstThread,
                                        uint32_t dstNotifyIdx) {
  return note("record", thread, dstThread, dstNotifyIdx);
}
int32_t HcommThreadNotifyWaitOnThread(ThreadHandle thread, uint32_t notifyIdx, uint32_t timeOut) {
  return note("wait", thread, notifyIdx, timeOut);
}
int32_t HcommChannelNotifyRecordOnThread(ThreadHandle, ChannelHandle, uint32_t) {
  return note("channel_record");
}
int32_t HcommChannelNotifyWaitOnThread(ThreadHandle thread, ChannelHandle channel,
                                       uint32_t localNotifyIdx, uint32_t timeOut) {
  return note("channel_wait", thread, channel, localNotifyIdx, timeOut);
}

namespace plait::program {
namespace {

struct Specimen {
  Header header{magic, version, HCOMM_DATA_TYPE_FP32, HCOMM_REDUCE_MAX, 2, 1, 4, 64, 64, 128, 3000};
  ThreadEntry threads[2]{{10, 2}, {11, 2}};
  ChannelEntry channel{20, 3, 128, 4000};
  Instruction copy{Code::copy, 0, Space::output, Space::input, 0, 0, 0, 64};
  Instruction record{Code::thread_record, 0, {}, {}, 1, 0, 0, 1};
  Instruction wait{Code::channel_wait, 1, {}, {}, 0, 0, 0, 2};
  Instruction write{Code::write_reduce, 1, Space::remote, Space::scratch, 0, 96, 8, 32};
};

Launch launch_of(const Specimen& specimen) {
  return {magic,
          version,
          reinterpret_cast<std::uintptr_t>(&specimen),
          sizeof specimen,
          1000,
          2000,
          99,
          60,
          0,
          "world"};
}

unsigned run(const Launch& launch) {
  issued.clear();
  return PlaitRunProgramV3(&launch);
}

TEST(Kernel, IssuesAProgramInOneBatchBetweenTheHostsNotifies) {
  const Specimen specimen;
  EXPECT_EQ(run(launch_of(specimen)), 0U);
  EXPECT_THAT(issued,
              testing::ElementsAre("acquire world", "start", "wait 10 0 60", "copy 10 2000 1000 64",
                                   "record 10 11 1", "channel_wait 11 20 2 60",
                                   "write_reduce 11 20 4096 3008 8 4 2", "record 10 99 0", "end",
                                   "release"));
}

TEST(Kernel, CopiesFromAPeersOutputOnlyThroughAWindow) {
  Specimen specimen;
  specimen.copy = {Code::copy, 0, Space::output, Space::peer_output, 5, 16, 16, 48};
  Launch launch = launch_of(specimen);
  EXPECT_NE(run(launch), 0U);
  EXPECT_THAT(issued, testing::IsEmpty());

  launch.window = 10'000;
  launch.window_offset = 200;
  EXPECT_EQ(run(launch), 0U);
  EXPECT_THAT(issued, testing::Contains("copy 10 2016 50216 48"));

  specimen.copy.to_space = Space::peer_output;
  EXPECT_NE(run(launch), 0U);
}

TEST(Kernel, OnA3SelectsItsDispatcherWithoutTheLock) {
  const Specimen specimen;
  Launch launch = launch_of(specimen);
  launch.has_dispatcher = 1;
  EXPECT_EQ(run(launch), 0U);
  EXPECT_EQ(issued.front(), "dispatcher 77");
  EXPECT_EQ(issued.back(), "end");

  launch.communicator[0] = 'x';
  EXPECT_NE(run(launch), 0U);
  EXPECT_THAT(issued, testing::IsEmpty());
}

// The vendor's kernel_launch.cc gives 301 for that.
TEST(Kernel, IssuesNothingOnASuspendedCommunicator) {
  const Specimen specimen;
  status_of_communicator = HCCL_COMM_STATUS_SUSPENDING;
  EXPECT_EQ(run(launch_of(specimen)), 301U);
  status_of_communicator = HCCL_COMM_STATUS_READY;
  EXPECT_THAT(issued, testing::ElementsAre("acquire world", "release"));
}

TEST(Kernel, SkipsACopyOntoItself) {
  const Specimen specimen;
  Launch launch = launch_of(specimen);
  launch.output = launch.input;
  EXPECT_EQ(run(launch), 0U);
  EXPECT_THAT(issued, testing::Not(testing::Contains(testing::StartsWith("copy"))));
}

TEST(Kernel, IssuesNothingOfAnUnsoundProgram) {
  const std::vector<std::pair<std::function<void(Specimen&)>, const char*>> faults{
      {[](auto& p) { p.header.magic = 0; }, "not a program"},
      {[](auto& p) { ++p.header.version; }, "another version"},
      {[](auto& p) { p.header.threads = 0; }, "too few"},
      {[](auto& p) { p.header.instructions = ~0U; }, "size disagrees"},
      {[](auto& p) { p.header.scratch = ~0ULL; }, "wraps"},
      {[](auto& p) { p.channel.remote = ~0ULL; }, "wraps"},
      {[](auto& p) { p.header.type = HCOMM_DATA_TYPE_INT128; }, "no such reduction"},
      {[](auto& p) { p.header.reduction = 4; }, "no such reduction"},
      {[](auto& p) { p.copy.code = Code{10}; }, "unknown"},
      {[](auto& p) { p.copy.thread = 2; }, "thread that is not there"},
      {[](auto& p) { p.copy.to = 1; }, "outside its buffer"},
      {[](auto& p) { p.copy.from = ~0ULL; }, "outside its buffer"},
      {[](auto& p) { p.copy.from_space = Space{5}; }, "outside its buffer"},
      {[](auto& p) { p.copy.amount = 0; }, "no bytes"},
      {[](auto& p) { p.copy.to_space = Space::input; }, "writes to the input"},
      {[](auto& p) { p.copy.to_space = Space::remote; }, "wrong side"},
      {[](auto& p) { p.record.other = 2; }, "thread that is not there"},
      {[](auto& p) { p.record.amount = 0; }, "beyond its thread's"},
      {[](auto& p) { p.record.amount = 2; }, "beyond its thread's"},
      {[](auto& p) { p.record.code = Code::thread_wait; }, "another's notify"},
      {[](auto& p) { p.wait.amount = 3; }, "beyond its channel's"},
      {[](auto& p) { p.write.other = 1; }, "channel that is not there"},
      {[](auto& p) { p.write.to = 100; }, "outside its buffer"},
      {[](auto& p) { p.write.from = 2; }, "splits elements"}};
  for (const auto& [plant, cause] : faults) {
    Specimen specimen;
    plant(specimen);
    View view{};
    EXPECT_THAT(decode(&specimen, sizeof specimen, view), testing::HasSubstr(cause));
    EXPECT_NE(run(launch_of(specimen)), 0U) << cause;
    EXPECT_THAT(issued, testing::IsEmpty()) << cause;
  }
}

TEST(Kernel, IssuesNothingOfAnUnsoundLaunch) {
  const Specimen specimen;
  const std::vector<std::function<void(Launch&)>> faults{[](auto& l) { ++l.version; },
                                                         [](auto& l) { l.program = 0; },
                                                         [](auto& l) { ++l.program; },
                                                         [](auto& l) { l.program_bytes = 8; },
                                                         [](auto& l) { l.output = 0; },
                                                         [](auto& l) { memset(l.communicator, 'x', sizeof l.communicator); }};
  for (const auto& plant : faults) {
    Launch launch = launch_of(specimen);
    plant(launch);
    EXPECT_NE(run(launch), 0U);
    EXPECT_THAT(issued, testing::IsEmpty());
  }
  EXPECT_NE(PlaitRunProgramV3(nullptr), 0U);
}

}  // namespace
}  // namespace plait::program
