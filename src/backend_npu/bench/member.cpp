#include "backend_npu/bench/member.hpp"

#include <fmt/core.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <vector>

#include "backend_npu/bench/rank_processes.hpp"
#include "core/text/units.hpp"
#include "core/topology/cluster.hpp"

namespace plait::bench {
namespace {

/// How long rank 0 may go on printing once another rank has failed.
constexpr std::chrono::seconds time_to_report{2};

using Body = std::function<void(const Member&)>;

int number_in(const char* variable, int otherwise) {
  const char* value = std::getenv(variable);
  try {
    return value == nullptr ? otherwise : static_cast<int>(text::parse_whole(value, 0, most_ranks));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", variable, error.what()));
  }
}

void take_part(HcclComm comm, const Body& body) {
  const std::unique_ptr<void, HcclResult (*)(HcclComm)> owner(comm,
                                                              PLAIT_CANN_FUNCTION(HcclCommDestroy));
  std::uint32_t rank = 0;
  std::uint32_t ranks = 0;
  PLAIT_CANN(HcclGetRankId, comm, &rank);
  PLAIT_CANN(HcclGetRankSize, comm, &ranks);
  const Handle stream = create_stream();
  body({static_cast<Rank>(rank), static_cast<int>(ranks), comm, stream.get()});
}

void run_process(const char* table, Rank rank, const Body& body, HcclCommConfig config) {
  PLAIT_CANN(aclrtSetDevice, number_in("ASCEND_DEVICE_ID", number_in("DEVICE_ID", 0)));
  HcclComm comm = nullptr;
  PLAIT_CANN(HcclCommInitClusterInfoConfig, table, rank, &config, &comm);
  take_part(comm, body);
}

RankAssignment become_root(int devices) {
  std::uint32_t present = 0;
  PLAIT_CANN(aclrtGetDeviceCount, &present);
  if (devices == 0) devices = static_cast<int>(present);
  if (devices > static_cast<int>(present)) {
    throw InputError(
        fmt::format("{} devices are wanted, but this server has {}", devices, present));
  }
  RankAssignment first{.ranks = devices};
  PLAIT_CANN(aclrtSetDevice, 0);
  PLAIT_CANN(HcclGetRootInfo, &first.root);
  return first;
}

void run_assigned(const RankAssignment& assignment, const Body& body,
                  const HcclCommConfig& config) {
  const auto& [rank, ranks, root] = assignment;
  PLAIT_CANN(aclrtSetDevice, rank);
  HcclComm comm = nullptr;
  PLAIT_CANN(HcclCommInitRootInfoConfig, ranks, &root, rank, &config, &comm);
  take_part(comm, body);
}

void run_threads(int devices, const Body& body, const HcclCommConfig& config) {
  std::vector<std::future<void>> threads;
  for (RankAssignment next = become_root(devices); next.rank < next.ranks; ++next.rank)
    threads.push_back(std::async(std::launch::async, run_assigned, next, std::cref(body), config));
  for (auto& thread : threads) thread.get();
}

void run_processes(int devices, char** arguments, const Body& body, const HcclCommConfig& config) {
  if (is_started_rank()) return run_assigned(read_assignment(), body, config);
  const RankAssignment first = become_root(devices);
  RankProcesses others(arguments, first.ranks, first.root);
  // A rank that fails may leave the others waiting for it, so the program then ends without them.
  const auto end_program = [](const Error& error) {
    fmt::print(stderr, "plait-bench: {}\n", error.what());
    std::fflush(nullptr);
    std::_Exit(1);
  };
  std::promise<void> own_end;
  // Its destructor waits for the thread.
  [[maybe_unused]] const auto watcher = std::async(std::launch::async, [&] {
    try {
      others.wait();
    } catch (const Error& error) {
      own_end.get_future().wait_for(time_to_report);
      end_program(error);
    }
  });
  try {
    run_assigned(first, body, config);
  } catch (const Error& error) {
    end_program(error);
  }
  own_end.set_value();
}

}  // namespace

std::vector<float> Member::largest(std::vector<float> values) const {
  const std::size_t bytes = values.size() * sizeof(float);
  const Handle cells = allocate(bytes);
  PLAIT_CANN(aclrtMemcpy, cells.get(), bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
  PLAIT_CANN(HcclAllReduce, cells.get(), cells.get(), values.size(), HCCL_DATA_TYPE_FP32,
             HCCL_REDUCE_MAX, comm, stream);
  synchronise();
  PLAIT_CANN(aclrtMemcpy, values.data(), bytes, cells.get(), bytes, ACL_MEMCPY_DEVICE_TO_HOST);
  return values;
}

Seconds Member::time(int iterations, const std::function<void()>& enqueue) const {
  const Handle start = create_event();
  const Handle end = create_event();
  PLAIT_CANN(aclrtRecordEvent, start.get(), stream);
  for (int iteration = 0; iteration < iterations; ++iteration) enqueue();
  PLAIT_CANN(aclrtRecordEvent, end.get(), stream);
  synchronise();
  float milliseconds = 0;
  PLAIT_CANN(aclrtEventElapsedTime, &milliseconds, start.get(), end.get());
  return milliseconds / 1e3 / iterations;
}

void run_members(int devices, const Body& body, const HcclCommConfig* config, char** arguments) {
  HcclCommConfig chosen;
  HcclCommConfigInit(&chosen);
  if (config != nullptr) chosen = *config;
  const char* table = std::getenv("RANK_TABLE_FILE");
  const int rank = number_in("RANK_ID", -1);
  PLAIT_CANN(aclInit, nullptr);
  if (table != nullptr && rank >= 0) {
    run_process(table, rank, body, chosen);
  } else if (arguments != nullptr) {
    run_processes(devices, arguments, body, chosen);
  } else {
    run_threads(devices, body, chosen);
  }
  PLAIT_CANN(aclFinalize);
}

}  // namespace plait::bench
