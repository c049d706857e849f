// AllReduce: every rank starts with 0 1 2 ..., and ends with the sums over all ranks.
#include <numeric>

#include "../example.hpp"

int main() {
  on_every_device([](uint32_t rank, uint32_t ranks, HcclComm comm, aclrtStream stream) {
    std::vector<float> values(ranks);
    std::iota(values.begin(), values.end(), 0.0F);
    void* send = to_device(values);
    void* recv = to_device(std::vector<float>(ranks));

    CHECK(HcclAllReduce(send, recv, ranks, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm, stream));
    CHECK(aclrtSynchronizeStream(stream));
    print_output(rank, recv, ranks);

    CHECK(aclrtFree(send));
    CHECK(aclrtFree(recv));
  });
}
