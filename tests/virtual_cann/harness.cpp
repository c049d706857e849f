#include "virtual_cann/harness.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <thread>

namespace plait::cann {

int status_of(const Job& job, const std::function<void()>& program) {
  constexpr unsigned seconds_allowed = 120;
  std::string folder = std::filesystem::temp_directory_path() / "plait-test-XXXXXX";
  EXPECT_NE(mkdtemp(folder.data()), nullptr);
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(seconds_allowed);
    std::filesystem::current_path(folder);
    write_file("topology.yaml", job.topology);
    setenv("PLAIT_TOPOLOGY", "topology.yaml", 1);
    setenv("PLAIT_LOG", "off", 0);
    unsetenv("ASCEND_HOME_PATH");
    for (const auto& [name, value] : job.environment) setenv(name.c_str(), value.c_str(), 1);
    const testing::TestResult& result =
        *testing::UnitTest::GetInstance()->current_test_info()->result();
    const int failures_before = result.total_part_count();
    program();
    std::fflush(nullptr);
    _exit(result.total_part_count() > failures_before ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  std::filesystem::remove_all(folder);
  return status;
}

void run_program(const Job& job, const std::function<void()>& program) {
  EXPECT_EQ(status_of(job, program), 0) << "on " << job.topology;
}

void on_each_device(const std::function<void(int, int)>& body) {
  uint32_t devices = 0;
  ASSERT_OK(aclrtGetDeviceCount(&devices));
  std::vector<std::jthread> threads;
  threads.reserve(devices);
  for (int device = 0; std::cmp_less(device, devices); ++device) {
    threads.emplace_back([&, device] {
      ASSERT_OK(aclrtSetDevice(device));
      body(device, static_cast<int>(devices));
    });
  }
}

void with_communicator(const std::function<void(Member&)>& body) {
  HcclRootInfo root;
  ASSERT_OK(aclrtSetDevice(0));
  ASSERT_OK(HcclGetRootInfo(&root));
  on_each_device([&](int device, int devices) {
    Member member{device, devices};
    ASSERT_OK(HcclCommInitRootInfo(devices, &root, device, &member.comm));
    ASSERT_OK(aclrtCreateStream(&member.stream));
    body(member);
    if (member.comm != nullptr) {
      EXPECT_OK(HcclCommDestroy(member.comm));
    }
    EXPECT_OK(aclrtDestroyStream(member.stream));
  });
}

void run_ranks(const Job& job, const std::function<void(Member&)>& body) {
  run_program(job, [&] { with_communicator(body); });
}

HcclComm sub_communicator(const Member& member, std::vector<uint32_t> ranks, uint64_t id) {
  HcclCommConfig config;
  HcclCommConfigInit(&config);
  HcclComm parent = member.comm;
  HcclComm made = nullptr;
  const auto position = std::ranges::find(ranks, member.rank) - ranks.begin();
  EXPECT_OK(
      HcclCreateSubCommConfig(&parent, ranks.size(), ranks.data(), id, position, &config, &made));
  return made;
}

std::string recent_error() {
  const char* message = aclGetRecentErrMsg();
  return message != nullptr ? message : "";
}

void write_file(const std::filesystem::path& path, const std::string& contents) {
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << contents;
}

double time_on(aclrtStream stream, const std::function<void()>& enqueue) {
  aclrtEvent start = nullptr;
  aclrtEvent end = nullptr;
  EXPECT_OK(aclrtCreateEvent(&start));
  EXPECT_OK(aclrtCreateEvent(&end));
  EXPECT_OK(aclrtRecordEvent(start, stream));
  enqueue();
  EXPECT_OK(aclrtRecordEvent(end, stream));
  EXPECT_OK(aclrtSynchronizeStream(stream));
  float milliseconds = 0;
  EXPECT_OK(aclrtEventElapsedTime(&milliseconds, start, end));
  return milliseconds * 1e3;
}

void* device_bytes(std::size_t size) {
  void* start = nullptr;
  EXPECT_OK(aclrtMalloc(&start, size, ACL_MEM_MALLOC_HUGE_FIRST));
  return start;
}

}  // namespace plait::cann
