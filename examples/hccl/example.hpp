// What the HCCL examples share: error checks, and a rank for each device.
// They use only the vendor's C interface and C++11, so they build against a real CANN too.
#pragma once

#include <acl/acl.h>
#include <hccl/hccl.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call) check((call), #call)

inline void check(int result, const char* call) {
  if (result == 0) return;
  std::fprintf(stderr, "%s failed with %d\n", call, result);
  std::_Exit(1);  // The other ranks may be waiting for this one.
}

inline void* to_device(const std::vector<float>& values) {
  const size_t bytes = values.size() * sizeof(float);
  void* memory = nullptr;
  CHECK(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  CHECK(aclrtMemcpy(memory, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  return memory;
}

inline void print_output(uint32_t rank, const void* memory, size_t count) {
  std::vector<float> values(count);
  const size_t bytes = count * sizeof(float);
  CHECK(aclrtMemcpy(values.data(), bytes, memory, bytes, ACL_MEMCPY_DEVICE_TO_HOST));
  std::ostringstream text;
  for (const float value : values) text << value << ' ';
  std::printf("rankId: %u, output: [ %s]\n", rank, text.str().c_str());
}

using RankBody =
    std::function<void(uint32_t rank, uint32_t ranks, HcclComm comm, aclrtStream stream)>;

inline void run_rank(HcclComm comm, const RankBody& body) {
  uint32_t rank = 0;
  uint32_t ranks = 0;
  aclrtStream stream = nullptr;
  CHECK(HcclGetRankId(comm, &rank));
  CHECK(HcclGetRankSize(comm, &ranks));
  CHECK(aclrtCreateStream(&stream));
  body(rank, ranks, comm, stream);
  CHECK(HcclCommDestroy(comm));
  CHECK(aclrtDestroyStream(stream));
}

inline void run_thread_for_each_device(const RankBody& body) {
  uint32_t devices = 0;
  CHECK(aclrtGetDeviceCount(&devices));
  std::printf("Found %u NPU device(s) available\n", devices);

  // The root describes itself once, and every rank joins with that description.
  HcclRootInfo root;
  CHECK(aclrtSetDevice(0));
  CHECK(HcclGetRootInfo(&root));

  std::vector<std::thread> threads;
  threads.reserve(devices);
  for (uint32_t rank = 0; rank < devices; ++rank) {
    threads.emplace_back([&, rank] {
      HcclComm comm = nullptr;
      CHECK(aclrtSetDevice(static_cast<int32_t>(rank)));
      CHECK(HcclCommInitRootInfo(devices, &root, rank, &comm));
      run_rank(comm, body);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// A launcher gives each device a process of its own, and sets these variables. Several servers need
// that. Without one, the ranks are threads.
inline void on_every_device(const RankBody& body) {
  const char* table = std::getenv("RANK_TABLE_FILE");
  const char* rank = std::getenv("RANK_ID");
  const char* device = std::getenv("ASCEND_DEVICE_ID");
  CHECK(aclInit(nullptr));
  if (table != nullptr && rank != nullptr && device != nullptr) {
    HcclComm comm = nullptr;
    CHECK(aclrtSetDevice(std::stoi(device)));
    CHECK(HcclCommInitClusterInfo(table, static_cast<uint32_t>(std::stoi(rank)), &comm));
    run_rank(comm, body);
  } else {
    run_thread_for_each_device(body);
  }
  CHECK(aclFinalize());
}
