// Calls on buffers that are registered with HcclCommSymWinRegister, through both libraries.
#include <hccl/hccl_sym_win.h>

#include "backend_npu/job.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait::npu {
namespace {

using SymmetricMemory = RunsJob;
using testing::HasSubstr;

constexpr const char* two_cards = "{product: atlas-800t-a3, servers: [4]}";
constexpr const char* logged_plait = "PLAIT_MODE=plait PLAIT_ALGO=grid PLAIT_LOG=info";

/// Physical memory that is mapped to reserved addresses, as symmetric memory must be.
class Mapping {
 public:
  explicit Mapping(Bytes size) : size_(size) {
    aclrtPhysicalMemProp kind{};
    int device = 0;
    PLAIT_CANN(aclrtGetDevice, &device);
    kind.location.id = device;
    PLAIT_CANN(aclrtReserveMemAddress, &start_, size, 0, nullptr, 1);
    PLAIT_CANN(aclrtMallocPhysical, &physical_, size, &kind, 0);
    PLAIT_CANN(aclrtMapMem, start_, size, 0, physical_, 0);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    PLAIT_CANN_FUNCTION(aclrtUnmapMem)(start_);
    PLAIT_CANN_FUNCTION(aclrtFreePhysical)(physical_);
    PLAIT_CANN_FUNCTION(aclrtReleaseMemAddress)(start_);
  }

  char* at(Bytes offset) const { return static_cast<char*>(start_) + offset; }
  HcclCommSymWindow register_with(const Member& member) const {
    HcclCommSymWindow window = nullptr;
    PLAIT_CANN(HcclCommSymWinRegister, member.comm, start_, size_, &window, 1);
    return window;
  }

 private:
  Bytes size_;
  void* start_ = nullptr;
  aclrtDrvMemHandle physical_ = nullptr;
};

void enqueue_sum_or_gather(const Member& member, const Collective& call, void* input,
                           void* output) {
  constexpr HcclDataType type = HCCL_DATA_TYPE_FP32;
  const auto [rank, ranks, comm, stream] = member;
  if (call.op == Op::allgather) {
    PLAIT_CANN(HcclAllGather, input, output, call.count, type, comm, stream);
  } else if (call.op == Op::allreduce) {
    PLAIT_CANN(HcclAllReduce, input, output, call.count, type, HCCL_REDUCE_SUM, comm, stream);
  } else {
    PLAIT_CANN(HcclReduceScatter, input, output, call.count, type, HCCL_REDUCE_SUM, comm, stream);
  }
}

std::vector<std::byte> download(const void* from, Bytes size) {
  std::vector<std::byte> bytes(size);
  PLAIT_CANN(aclrtMemcpy, bytes.data(), size, from, size, ACL_MEMCPY_DEVICE_TO_HOST);
  return bytes;
}

/// Runs the call at `start`, checks its output, and returns whether its input is still there.
bool run_at(const Member& member, char* start, const Collective& call, bool in_place = false) {
  const verify::Reference reference(call, member.ranks);
  const auto [input_size, output_size] = reference.sizes(member.rank);
  Overlay places{0, input_size};
  if (in_place) places = *in_place_overlay(Calls(call, member.ranks)(member.rank), member.rank);
  std::vector<std::byte> input(input_size);
  std::vector<std::byte> junk(output_size);
  reference.fill(member.rank, input, junk);
  PLAIT_CANN(aclrtMemcpy, start + places.input, input_size, input.data(), input_size,
             ACL_MEMCPY_HOST_TO_DEVICE);
  enqueue_sum_or_gather(member, call, start + places.input, start + places.output);
  member.synchronise();
  EXPECT_EQ(reference.mismatch(member.rank, download(start + places.output, output_size)),
            std::nullopt)
      << name(call.op) << (in_place ? " in place" : "");
  return download(start + places.input, input_size) == input;
}

// The second offset reuses the first one's plan.
TEST_F(SymmetricMemory, PlaitsCallsAreRightAtAnyOffsetAndKeepTheirInput) {
  const Job job{"{product: atlas-800t-a3, servers: [4, 4]}", logged_plait, 8};
  const Ran ran = run_ranks(job, [](const Member& member) {
    const Mapping memory(2 * MiB);
    HcclCommSymWindow window = memory.register_with(member);
    for (const Op op : {Op::allreduce, Op::allgather, Op::reduce_scatter}) {
      EXPECT_TRUE(run_at(member, memory.at(0), {op, 10'001}));
      run_at(member, memory.at(4096), {op, 10'001}, true);
    }
    PLAIT_CANN(HcclCommSymWinDeregister, window);
    run_at(member, memory.at(0), {Op::allreduce, 10'001});
  });
  EXPECT_EQ(occurrences(ran.err, "in symmetric memory runs grid"), 3 * 8);
  EXPECT_EQ(occurrences(ran.err, "bytes runs grid"), 8);
}

TEST_F(SymmetricMemory, TheVendorsReductionsOverwriteTheirInput) {
  run_ranks({two_cards, "PLAIT_MODE=vendor"}, [](const Member& member) {
    const Mapping memory(8 * MiB);
    const Collective scatter{Op::reduce_scatter, 140'001};
    EXPECT_TRUE(run_at(member, memory.at(0), scatter));
    memory.register_with(member);
    EXPECT_FALSE(run_at(member, memory.at(0), scatter));
    EXPECT_FALSE(run_at(member, memory.at(512), {Op::allreduce, 600'001}));
    run_at(member, memory.at(0), {Op::allgather, 140'001}, true);
  });
}

// Prints the time of a second call on rank 0, as the column time_us of a prediction.
void print_time_of_allgather(const Member& member) {
  const Mapping memory(8 * MiB);
  memory.register_with(member);
  const Collective call{Op::allgather, MiB / sizeof(float)};
  run_at(member, memory.at(0), call);
  const bench::Handle start = bench::create_event();
  const bench::Handle end = bench::create_event();
  PLAIT_CANN(aclrtRecordEvent, start.get(), member.stream);
  enqueue_sum_or_gather(member, call, memory.at(0), memory.at(MiB));
  PLAIT_CANN(aclrtRecordEvent, end.get(), member.stream);
  member.synchronise();
  float milliseconds = 0;
  PLAIT_CANN(aclrtEventElapsedTime, &milliseconds, start.get(), end.get());
  if (member.rank == 0) fmt::print("\"time_us\": {}\n", milliseconds * 1e3);
}

double time_in(const Ran& ran) {
  constexpr std::string_view key = "\"time_us\":";
  return std::stod(ran.out.substr(ran.out.find(key) + key.size()));
}

class SymmetricTime : public RunsJob {
 protected:
  void expect_as_predicted(const std::string& environment, const std::string& algorithm) {
    const double measured = time_in(run_ranks({two_cards, environment}, print_time_of_allgather));
    const std::string predict =
        "plait predict -t topology.yaml --op allgather --bytes 4MiB --format json --algo " +
        algorithm;
    EXPECT_NEAR(measured, time_in(shell(predict + " --symmetric")), 0.01);
    EXPECT_LT(measured, time_in(shell(predict)));
  }
};

TEST_F(SymmetricTime, OfPlaitIsAsPredicted) { expect_as_predicted(logged_plait, "grid"); }
TEST_F(SymmetricTime, OfTheVendorIsAsPredicted) {
  expect_as_predicted("PLAIT_MODE=vendor", "stock");
}

TEST_F(SymmetricMemory, AutoKeepsOtherCallsAndLeavesAnAlltoAllToTheVendor) {
  const Ran ran =
      run_ranks({two_cards, "PLAIT_MODE=auto PLAIT_LOG=info"}, [](const Member& member) {
        const Mapping memory(2 * MiB);
        memory.register_with(member);
        expect_right(member, {Op::allreduce, 1'000'000});
        PLAIT_CANN(HcclAlltoAll, memory.at(0), 100, HCCL_DATA_TYPE_FP32, memory.at(MiB), 100,
                   HCCL_DATA_TYPE_FP32, member.comm, member.stream);
        member.synchronise();
      });
  EXPECT_EQ(occurrences(ran.err, "4000000 bytes runs"), 4);
  EXPECT_EQ(occurrences(ran.err, "only its AlltoAll uses symmetric memory"), 4);
}

TEST_F(SymmetricMemory, RanksWhoseBuffersLieDifferentlyAreNamed) {
  const Ran ran = run_ranks({two_cards, logged_plait}, [](const Member& member) {
    const Mapping memory(2 * MiB);
    memory.register_with(member);
    char* const start = memory.at(member.rank == 2 ? 512 : 0);
    EXPECT_NE(result_of([&] { run_at(member, start, {Op::allgather, 64}); }), HCCL_SUCCESS);
  });
  EXPECT_THAT(ran.err, HasSubstr("the output at byte 768 of window 0 on rank 2"));
}

TEST_F(SymmetricMemory, AWindowIsTheWholeMappingAndOnlyAKernelReachesItsPeers) {
  run_ranks({two_cards}, [](const Member& member) {
    const Mapping memory(4 * MiB);
    HcclCommSymWindow window = nullptr;
    PLAIT_CANN(HcclCommSymWinRegister, member.comm, memory.at(4096), 64, &window, 1);
    HcclCommSymWindow enclosing = nullptr;
    std::size_t offset = 0;
    const auto get = [&](Bytes start, Bytes size) {
      return PLAIT_CANN_FUNCTION(HcclCommSymWinGet)(member.comm, memory.at(start), size, &enclosing,
                                                    &offset);
    };
    EXPECT_EQ(get(3 * MiB, MiB), HCCL_SUCCESS);
    EXPECT_EQ(enclosing, window);
    EXPECT_EQ(offset, 3 * MiB);
    EXPECT_EQ(get(3 * MiB, MiB + 1), HCCL_E_NOT_FOUND);
    void* peer = nullptr;
    EXPECT_EQ(PLAIT_CANN_FUNCTION(HcclSymWinGetPeerPointer)(window, 0, 1, &peer),
              HCCL_E_NOT_SUPPORT);
    PLAIT_CANN(HcclCommSymWinDeregister, window);
    EXPECT_EQ(get(0, 64), HCCL_E_NOT_FOUND);
    EXPECT_EQ(PLAIT_CANN_FUNCTION(HcclCommSymWinDeregister)(window), HCCL_E_PARA);
  });
}

TEST_F(SymmetricMemory, ABadRegistrationIsRefusedWithItsCause) {
  const auto refusals = [](const Member& member) {
    const auto result = [&](void* start, Bytes size, std::uint32_t flag = 1) {
      HcclCommSymWindow window = nullptr;
      return PLAIT_CANN_FUNCTION(HcclCommSymWinRegister)(member.comm, start, size, &window, flag);
    };
    const Mapping memory(member.rank == 3 ? 4 * MiB : 2 * MiB);
    EXPECT_EQ(result(bench::allocate(4096).get(), 4096), HCCL_E_PARA);
    EXPECT_EQ(result(memory.at(0), 0), HCCL_E_PARA);
    EXPECT_EQ(result(memory.at(0), 64, 0), HCCL_E_PARA);
    EXPECT_EQ(result(memory.at(0), 8 * MiB), HCCL_E_PARA);
    EXPECT_EQ(result(memory.at(0), 64), HCCL_E_PARA);
    EXPECT_NE(result(Mapping(2 * GiB).at(0), 64), HCCL_SUCCESS);
  };
  const Ran ran = run_program({two_cards}, [&] {
    HcclCommConfig config;
    HcclCommConfigInit(&config);
    config.hcclSymWinMaxMemSizePerRank = 1;
    bench::run_members(0, refusals, &config);
  });
  for (const char* cause : {"must stem from aclrtMallocPhysical", "the size is 0", "must be 1",
                            "rank 3 has 4194304", "hcclSymWinMaxMemSizePerRank allows 1 GiB"}) {
    EXPECT_THAT(ran.err, HasSubstr(cause));
  }
}

TEST_F(SymmetricMemory, ARegistrationThatARankLeavesOutIsReported) {
  const Ran ran = run_ranks({two_cards}, [](const Member& member) {
    if (member.rank == 1) return;
    EXPECT_NE(result_of([&] { Mapping(2 * MiB).register_with(member); }), HCCL_SUCCESS);
  });
  EXPECT_THAT(ran.err, HasSubstr("waits for all ranks to call HcclCommSymWinRegister"));
}

}  // namespace
}  // namespace plait::npu
