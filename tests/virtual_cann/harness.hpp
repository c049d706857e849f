// Runs part of a test as an HCCL program, in a process and on a simulator of its own.
#pragma once

#include <gmock/gmock.h>
#include <hccl/hccl.h>
#include <plait_cann/simulator.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#define EXPECT_OK(call) EXPECT_EQ(static_cast<int>(call), 0) << plait::cann::recent_error()
#define ASSERT_OK(call) ASSERT_EQ(static_cast<int>(call), 0) << plait::cann::recent_error()
/// The call gives that result, and a message that holds that text.
#define EXPECT_REFUSED(call, result, text)                              \
  do {                                                                  \
    EXPECT_EQ(static_cast<int>(call), static_cast<int>(result));        \
    EXPECT_THAT(plait::cann::recent_error(), testing::HasSubstr(text)); \
  } while (false)

namespace plait::cann {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;
inline constexpr const char* two_npus = "{product: atlas-800t-a2, servers: [2]}";
inline constexpr const char* four_npus = "{product: atlas-800t-a2, servers: [4]}";

struct Job {
  std::string topology = two_npus;
  std::map<std::string, std::string> environment{};
};

/// Its working directory is empty. What fails there fails the test.
void run_program(const Job& job, const std::function<void()>& program);
/// Returns its status, as from waitpid.
int status_of(const Job& job, const std::function<void()>& program);

/// A thread for each device, which it has selected.
void on_each_device(const std::function<void(int device, int devices)>& body);

struct Member {
  int rank = 0;
  int size = 0;
  HcclComm comm = nullptr;
  aclrtStream stream = nullptr;

  aclError synchronize() const { return aclrtSynchronizeStream(stream); }
};
/// With a communicator of all devices, which is destroyed afterwards unless the body sets it null.
void with_communicator(const std::function<void(Member&)>& body);
void run_ranks(const Job& job, const std::function<void(Member&)>& body);

HcclComm sub_communicator(const Member& member, std::vector<uint32_t> ranks, uint64_t id);
std::string recent_error();
void write_file(const std::filesystem::path& path, const std::string& contents);
/// In microseconds, by events on the stream around what `enqueue` enqueues.
double time_on(aclrtStream stream, const std::function<void()>& enqueue);

template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<T>& values) : size_(values.size()) {
    EXPECT_OK(aclrtMalloc(&start_, bytes(), ACL_MEM_MALLOC_HUGE_FIRST));
    EXPECT_OK(aclrtMemcpy(start_, bytes(), values.data(), bytes(), ACL_MEMCPY_HOST_TO_DEVICE));
  }
  DeviceArray(std::size_t size, T value) : DeviceArray(std::vector<T>(size, value)) {}
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { aclrtFree(start_); }

  T* get() const { return static_cast<T*>(start_); }
  std::size_t bytes() const { return size_ * sizeof(T); }
  std::vector<T> values() const {
    std::vector<T> values(size_);
    EXPECT_OK(aclrtMemcpy(values.data(), bytes(), start_, bytes(), ACL_MEMCPY_DEVICE_TO_HOST));
    return values;
  }

 private:
  void* start_ = nullptr;
  std::size_t size_;
};

/// Device memory whose contents do not matter.
void* device_bytes(std::size_t size);

inline HcclResult sum(const Member& member, void* floats, uint64_t count) {
  return HcclAllReduce(floats, floats, count, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, member.comm,
                       member.stream);
}

}  // namespace plait::cann
