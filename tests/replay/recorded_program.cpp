// Programs for `plait run --record`, each with a thread for each NPU. The argument names one. It
// prints the latest clock of any rank, in milliseconds.
#include <algorithm>
#include <map>
#include <mutex>

#include "../../examples/hccl/example.hpp"
#include "plait_cann/simulator.h"
#include "virtual_cann/runtime/compute.h"

namespace {

constexpr std::uint64_t most_elements = 1 << 18;
constexpr std::uint64_t gradients = 1 << 21;
constexpr HcclDataType fp32 = HCCL_DATA_TYPE_FP32;

struct Rank {
  std::uint32_t id = 0;
  std::uint32_t ranks = 0;
  HcclComm comm = nullptr;
  aclrtStream stream = nullptr;
  void* input = to_device(std::vector<float>(gradients));
  void* output = to_device(std::vector<float>(gradients));

  void compute(double operations) const {
    const PlaitSimCost cost{operations, 0, 0};
    CHECK(PlaitSimAddOperator(stream, "product", nullptr, 0, &cost));
  }
  void all_reduce(std::uint64_t count, aclrtStream on) const {
    CHECK(HcclAllReduce(input, output, count, fp32, HCCL_REDUCE_SUM, comm, on));
  }
};

void follow(aclrtStream later, aclrtStream earlier) {
  aclrtEvent event = nullptr;
  CHECK(aclrtCreateEvent(&event));
  CHECK(aclrtRecordEvent(event, earlier));
  CHECK(aclrtStreamWaitEvent(later, event));
}

void back_to_back(const Rank& rank) {
  for (const std::uint64_t count : {std::uint64_t{64}, most_elements}) {
    for (int call = 0; call < 10; ++call) rank.all_reduce(count, rank.stream);
    CHECK(aclrtSynchronizeStream(rank.stream));
    CHECK(PlaitSimSpendTime(1e-5 * rank.id));
  }
}

void gradients_aside(const Rank& rank) {
  aclrtStream side = nullptr;
  CHECK(aclrtCreateStream(&side));
  for (int step = 0; step < 2; ++step) {
    for (int layer = 0; layer < 4; ++layer) {
      for (int product = 0; product < 3; ++product) rank.compute(3e10);
      follow(side, rank.stream);
      rank.all_reduce(gradients, side);
    }
    follow(rank.stream, side);
    rank.compute(1e9);
    CHECK(aclrtSynchronizeStream(rank.stream));
  }
}

void pipeline(const Rank& rank) {
  for (int microbatch = 0; microbatch < 4; ++microbatch) {
    if (rank.id > 0)
      CHECK(HcclRecv(rank.output, most_elements, fp32, rank.id - 1, rank.comm, rank.stream));
    rank.compute(2e10);
    if (rank.id + 1 < rank.ranks)
      CHECK(HcclSend(rank.input, most_elements, fp32, rank.id + 1, rank.comm, rank.stream));
  }
}

void exchanges(const Rank& rank) {
  std::vector<std::uint64_t> sent(rank.ranks, std::uint64_t{1000} * (rank.id + 1));
  std::vector<std::uint64_t> received;
  std::vector<std::uint64_t> offsets;
  for (std::uint64_t peer = 0; peer < rank.ranks; ++peer) {
    received.push_back(1000 * (peer + 1));
    offsets.push_back(peer * (most_elements / rank.ranks));
  }
  std::vector<HcclSendRecvItem> ring{
      {HCCL_SEND, rank.input, most_elements, fp32, (rank.id + 1) % rank.ranks},
      {HCCL_RECV, rank.output, most_elements, fp32, (rank.id + rank.ranks - 1) % rank.ranks}};
  for (int round = 0; round < 3; ++round) {
    rank.compute(1e10 * (1 + (rank.id + round) % 3));
    CHECK(HcclAlltoAllV(rank.input, sent.data(), offsets.data(), fp32, rank.output, received.data(),
                        offsets.data(), fp32, rank.comm, rank.stream));
    CHECK(HcclBatchSendRecv(ring.data(), 2, rank.comm, rank.stream));
    CHECK(HcclBroadcast(rank.output, 4096, fp32, 1, rank.comm, rank.stream));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(const Rank&)> programs{{"back_to_back", back_to_back},
                                                              {"gradients_aside", gradients_aside},
                                                              {"pipeline", pipeline},
                                                              {"exchanges", exchanges}};
  if (argc != 2 || !programs.contains(argv[1])) return 2;
  std::mutex mutex;
  double latest = 0;
  on_every_device([&](std::uint32_t rank, std::uint32_t ranks, HcclComm comm, aclrtStream stream) {
    programs.at(argv[1])({rank, ranks, comm, stream});
    CHECK(aclrtSynchronizeStream(stream));
    double clock = 0;
    CHECK(PlaitSimGetTime(&clock));
    const std::scoped_lock lock(mutex);
    latest = std::max(latest, clock);
  });
  std::printf("clock %.9f\n", latest * 1e3);
}
