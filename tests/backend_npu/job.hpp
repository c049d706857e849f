// Runs part of a test as an HCCL program on the virtual CANN.
#pragma once

#include <dlfcn.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstdio>
#include <functional>
#include <numeric>
#include <string>

#include "backend_npu/bench/trial.hpp"
#include "cli/run_plait.hpp"

namespace plait::npu {

using bench::Member;
using bench::Trial;
using cli::Ran;

struct Job {
  std::string topology = "{product: atlas-800t-a2, servers: [2]}";
  /// Shell assignments.
  std::string environment{};
  /// With none, one process has a thread for each device.
  int processes = 0;
};

class RunsJob : public cli::RunsPlait {
 protected:
  /// The job's processes are this very test again, and end within this call. So a test has one job.
  Ran run_program(const Job& job, const std::function<void()>& program) {
    if (std::getenv("PLAIT_TEST_IN_JOB") != nullptr) {
      program();
      const int status = HasFailure() ? 1 : 0;
      TearDown();
      std::exit(status);
    }
    write("topology.yaml", job.topology);
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    const std::string launcher =
        job.processes == 0 ? "env PLAIT_TOPOLOGY=topology.yaml"
                           : fmt::format("plait run -t topology.yaml -n {} --", job.processes);
    Ran ran =
        shell(fmt::format(
            "PLAIT_TEST_IN_JOB=1 LD_LIBRARY_PATH='" PLAIT_TOOLKIT "/lib64' {} timeout 300 {} '{}' "
            "--gtest_brief=1 --gtest_filter={}.{}",
            job.environment, launcher, std::filesystem::read_symlink("/proc/self/exe").string(),
            test.test_suite_name(), test.name()));
    EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
    return ran;
  }

  /// For what a test prepares for its job, which the job's processes need not repeat.
  void prepare(const std::string& line) const {
    if (std::getenv("PLAIT_TEST_IN_JOB") != nullptr) return;
    const Ran ran = shell(line);
    EXPECT_EQ(ran.status, 0) << ran.err;
  }

  Ran run_ranks(const Job& job, const std::function<void(const Member&)>& body) {
    return run_program(job, [&] { bench::run_members(0, body); });
  }
};

inline void expect_right(const Member& member, const Collective& collective,
                         bool in_place = false) {
  const Trial trial(member, collective, in_place);
  trial.enqueue();
  EXPECT_EQ(trial.mismatch(), std::nullopt)
      << name(collective.op) << " of " << collective.count << " " << name(collective.type)
      << (in_place ? " in place" : "") << " on rank " << member.rank;
}

/// libhcomm.so's own function, which leaves libhccl.so unaware of the call.
#define PLAIT_HCOMM_FUNCTION(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libhcomm.so", RTLD_LAZY | RTLD_NOLOAD), #name))

/// Runs `enqueue` while the member's stream stands still.
inline void behind_held_stream(const Member& member, const std::function<void()>& enqueue) {
  const bench::Handle other = bench::create_stream();
  aclrtEvent gate = nullptr;
  PLAIT_CANN(aclrtCreateEventWithFlag, &gate, ACL_EVENT_SYNC);
  PLAIT_CANN(aclrtStreamWaitEvent, member.stream, gate);
  enqueue();
  PLAIT_CANN(aclrtRecordEvent, gate, other.get());
  member.synchronise();
  PLAIT_CANN(aclrtDestroyEvent, gate);
}

/// A communicator of the same ranks, which the caller destroys.
inline Member duplicate(const Member& member, std::uint64_t id) {
  std::vector<std::uint32_t> ranks(member.ranks);
  std::iota(ranks.begin(), ranks.end(), 0);
  HcclCommConfig config;
  HcclCommConfigInit(&config);
  HcclComm parent = member.comm;
  Member copy = member;
  PLAIT_CANN(HcclCreateSubCommConfig, &parent, member.ranks, ranks.data(), id, member.rank, &config,
             &copy.comm);
  return copy;
}

inline int occurrences(const std::string& text, const std::string& part) {
  int found = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

/// The HcclResult that `calls` ends with.
inline int result_of(const std::function<void()>& calls) {
  try {
    calls();
    return HCCL_SUCCESS;
  } catch (const bench::CallFailed& failure) {
    return failure.result();
  }
}

}  // namespace plait::npu
