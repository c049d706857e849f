// An ordinary HCCL program, for the tests of jobs of several processes. Its argument picks what it
// does. It prints a line for each rank, and exits with 1 if a call fails.
#include <hccl/hccl.h>
#include <mpi.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

void check(int result) {
  if (result != 0) _exit(1);
}

int number_in(const char* variable) { return std::stoi(std::getenv(variable)); }

class Participant {
 public:
  Participant(int rank, int device) : rank_(rank) {
    const auto value = static_cast<float>(rank);
    check(aclrtSetDevice(device));
    check(aclrtCreateStream(&stream_));
    check(aclrtMalloc(&data_, sizeof value, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMemcpy(data_, sizeof value, &value, sizeof value, ACL_MEMCPY_HOST_TO_DEVICE));
  }

  void join(const HcclRootInfo& root, int ranks) {
    check(HcclCommInitRootInfo(ranks, &root, rank_, &comm_));
  }
  void join(const char* table) { check(HcclCommInitClusterInfo(table, rank_, &comm_)); }
  void sum() {
    check(HcclAllReduce(data_, data_, 1, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm_, stream_));
  }
  /// As a program that checks no result: once where the runtime refuses, and once libhccl.so.
  void ignore_error(bool of_hccl) {
    if (of_hccl)
      HcclAllReduce(nullptr, data_, 1, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm_, stream_);
    if (!of_hccl) aclrtMemset(data_, 1, 0, 2);
  }
  void send(int peer) { check(HcclSend(data_, 1, HCCL_DATA_TYPE_FP32, peer, comm_, stream_)); }
  void receive(int peer) { check(HcclRecv(data_, 1, HCCL_DATA_TYPE_FP32, peer, comm_, stream_)); }

  void print() {
    float value = 0;
    check(aclrtSynchronizeStream(stream_));
    check(aclrtMemcpy(&value, sizeof value, data_, sizeof value, ACL_MEMCPY_DEVICE_TO_HOST));
    std::printf("rank %d has %g\n", rank_, value);
    std::fflush(stdout);
  }

 private:
  int rank_;
  aclrtStream stream_ = nullptr;
  void* data_ = nullptr;
  HcclComm comm_ = nullptr;
};

// Under `plait run -n`.
void run_process(const std::string& scenario) {
  const int rank = number_in("RANK_ID");
  if (rank == 1 && scenario == "never-joins") return;
  Participant self(rank, number_in("ASCEND_DEVICE_ID"));
  self.join(std::getenv("RANK_TABLE_FILE"));
  self.sum();
  self.print();
  if (rank == 1 && scenario.starts_with("ignores-")) self.ignore_error(scenario == "ignores-hccl");
  if (scenario == "pauses") pause();
  if (scenario != "leaves" || rank == 1) return;
  self.sum();
  self.print();
}

// The second thread gives up, before or after joining, and the main thread waits for both.
void run_threads(bool joins) {
  HcclRootInfo root;
  check(aclrtSetDevice(0));
  check(HcclGetRootInfo(&root));
  std::vector<std::jthread> threads;
  for (const int rank : {0, 1}) {
    threads.emplace_back([&, rank] {
      if (rank == 1 && !joins) return;
      Participant self(rank, rank);
      self.join(root, 2);
      if (rank == 1) return;
      self.sum();
      self.print();
    });
  }
}

// Rank 2 waits in MPI_Barrier while ranks 0 and 1 exchange data.
void run_mpi() {
  int rank = 0;
  int ranks = 0;
  uint32_t devices = 0;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  check(aclrtGetDeviceCount(&devices));
  Participant self(rank, rank % static_cast<int>(devices));
  HcclRootInfo root;
  if (rank == 0) check(HcclGetRootInfo(&root));
  MPI_Bcast(&root, sizeof root, MPI_CHAR, 0, MPI_COMM_WORLD);
  self.join(root, ranks);
  if (rank == 0) self.receive(1);
  if (rank == 1) self.send(0);
  if (rank < 2) self.print();
  MPI_Barrier(MPI_COMM_WORLD);
  self.sum();
  self.print();
  MPI_Finalize();
}

// Calls at its own job's socket as its owner, and then as the user "nobody".
void knock() {
  const std::string name = "plait-" + std::to_string(geteuid()) + "-" + std::getenv("PLAIT_JOB");
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(&address.sun_path[1], name.size());
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  std::array<pollfd, 2> calls{};
  for (pollfd& call : calls) {
    if (&call == &calls.back()) check(setuid(65534));
    call = {socket(AF_UNIX, SOCK_STREAM, 0), POLLIN};
    check(connect(call.fd, reinterpret_cast<const sockaddr*>(&address), length));
  }
  poll(calls.data(), calls.size(), 20'000);
  for (const pollfd& call : calls) std::puts((call.revents & POLLHUP) != 0 ? "hung up" : "open");
}

}  // namespace

int main(int argc, char** argv) {
  const std::string scenario = argc > 1 ? argv[1] : "";
  if (scenario == "mpi") {
    run_mpi();
  } else if (scenario == "knocks") {
    knock();
  } else if (scenario.starts_with("thread-")) {
    run_threads(scenario == "thread-leaves");
  } else {
    run_process(scenario);
  }
}
