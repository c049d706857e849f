// Runs HcclAllGatherCustom on every NPU, with a thread for each, and checks the result.
// Usage: custom_allgather_aicpu [ELEMENTS], where each rank gives one for each NPU by default.
#include <acl/acl.h>
#include <hccl/hccl.h>
#include <hccl_custom_allgather.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

using Values = std::vector<int32_t>;

// A rank that went on alone would leave the others waiting.
void require(int status, const char* call) {
  if (status == 0) return;
  std::fprintf(stderr, "%s gave %d\n", call, status);
  std::fflush(stdout);
  std::_Exit(1);
}
#define REQUIRE(call) require(call, #call)

// The rank's id at first. Later values differ, so that a misplaced piece shows.
int32_t value_at(uint32_t rank, uint32_t ranks, size_t index) {
  return static_cast<int32_t>(index - index % ranks + rank);
}

void show(uint32_t rank, const char* what, const Values& values) {
  if (values.size() > 256) return;
  std::string line;
  for (const int32_t value : values) line += std::to_string(value) + " ";
  std::printf("rankId: %u, %s: [ %s]\n", rank, what, line.c_str());
}

void run_rank(const HcclRootInfo* root, uint32_t rank, uint32_t ranks, size_t count) {
  REQUIRE(aclrtSetDevice(static_cast<int32_t>(rank)));
  HcclComm comm = nullptr;
  aclrtStream stream = nullptr;
  REQUIRE(HcclCommInitRootInfo(ranks, root, rank, &comm));
  REQUIRE(aclrtCreateStream(&stream));

  Values input(count);
  Values output(count * ranks);
  for (size_t index = 0; index < count; ++index) input[index] = value_at(rank, ranks, index);
  show(rank, "input", input);

  const size_t share = count * sizeof(int32_t);
  const size_t whole = share * ranks;
  void* send = nullptr;
  void* receive = nullptr;
  REQUIRE(aclrtMalloc(&send, share, ACL_MEM_MALLOC_HUGE_FIRST));
  REQUIRE(aclrtMalloc(&receive, whole, ACL_MEM_MALLOC_HUGE_FIRST));
  REQUIRE(aclrtMemcpy(send, share, input.data(), share, ACL_MEMCPY_HOST_TO_DEVICE));
  // Twice, since a notify that one call leaves in doubt shows only in the next.
  for (int call = 0; call < 2; ++call) {
    REQUIRE(HcclAllGatherCustom(send, receive, count, HCCL_DATA_TYPE_INT32, comm, stream));
  }
  REQUIRE(aclrtSynchronizeStream(stream));
  REQUIRE(aclrtMemcpy(output.data(), whole, receive, whole, ACL_MEMCPY_DEVICE_TO_HOST));

  show(rank, "output", output);
  for (size_t index = 0; index < output.size(); ++index) {
    const bool wrong = output[index] != value_at(index / count, ranks, index % count);
    require(wrong ? 1 : 0, "Checking the output");
  }
  REQUIRE(aclrtFree(send));
  REQUIRE(aclrtFree(receive));
  REQUIRE(HcclCommDestroy(comm));
  REQUIRE(aclrtDestroyStream(stream));
  REQUIRE(aclrtResetDevice(static_cast<int32_t>(rank)));
}

}  // namespace

int main(int argc, char** argv) {
  uint32_t ranks = 0;
  REQUIRE(aclInit(nullptr));
  REQUIRE(aclrtGetDeviceCount(&ranks));
  std::printf("Found %u NPU device(s) available\n", ranks);
  const size_t count = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : ranks;

  HcclRootInfo root;
  REQUIRE(aclrtSetDevice(0));
  REQUIRE(HcclGetRootInfo(&root));
  std::vector<std::thread> threads;
  threads.reserve(ranks);
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    threads.emplace_back(run_rank, &root, rank, ranks, count);
  }
  for (std::thread& thread : threads) thread.join();
  REQUIRE(aclrtResetDevice(0));
  REQUIRE(aclFinalize());
  std::printf("All %u outputs are right\n", ranks);
}
