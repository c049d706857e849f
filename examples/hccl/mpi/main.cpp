// AllReduce with a process for each NPU. MPI only hands the root's description to the other ranks.
#include <mpi.h>

#include "../example.hpp"

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  CHECK(MPI_Init(&argc, &argv));
  CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  CHECK(MPI_Comm_size(MPI_COMM_WORLD, &ranks));

  uint32_t devices = 0;
  CHECK(aclInit(nullptr));
  CHECK(aclrtGetDeviceCount(&devices));
  CHECK(aclrtSetDevice(rank % static_cast<int>(devices)));

  HcclRootInfo root;
  if (rank == 0) CHECK(HcclGetRootInfo(&root));
  CHECK(MPI_Bcast(&root, sizeof root, MPI_CHAR, 0, MPI_COMM_WORLD));
  HcclComm comm = nullptr;
  aclrtStream stream = nullptr;
  CHECK(HcclCommInitRootInfo(ranks, &root, rank, &comm));
  CHECK(aclrtCreateStream(&stream));

  void* buffer = to_device({1, static_cast<float>(rank)});
  CHECK(HcclAllReduce(buffer, buffer, 2, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm, stream));
  CHECK(aclrtSynchronizeStream(stream));
  print_output(rank, buffer, 2);

  CHECK(aclrtFree(buffer));
  CHECK(HcclCommDestroy(comm));
  CHECK(aclrtDestroyStream(stream));
  CHECK(aclFinalize());
  CHECK(MPI_Finalize());
}
