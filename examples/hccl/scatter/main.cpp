// Scatter: the root holds 0 1 2 ..., and rank R receives R. Only the root needs a send buffer.
#include <numeric>

#include "../example.hpp"

int main() {
  on_every_device([](uint32_t rank, uint32_t ranks, HcclComm comm, aclrtStream stream) {
    const uint32_t root = 0;
    std::vector<float> values(ranks);
    std::iota(values.begin(), values.end(), 0.0F);
    void* send = rank == root ? to_device(values) : nullptr;
    void* recv = to_device({-1});

    CHECK(HcclScatter(send, recv, 1, HCCL_DATA_TYPE_FP32, root, comm, stream));
    CHECK(aclrtSynchronizeStream(stream));
    print_output(rank, recv, 1);

    if (rank == root) CHECK(aclrtFree(send));
    CHECK(aclrtFree(recv));
  });
}
