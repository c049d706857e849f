/* One collective under SimGrid's MPI simulator, at its fastest: no byte is copied or reduced.
 * It runs without privatization, so all ranks share these statics, and only one runs at a time. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char* buffers;
static int ranks_done;

static void reduce_nothing(void* in, void* in_out, int* count, MPI_Datatype* type) {
  (void)in, (void)in_out, (void)count, (void)type;
}

/* Arguments: allreduce or alltoall, and the bytes of one rank's whole buffer. */
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (argc != 3) MPI_Abort(MPI_COMM_WORLD, 2);
  const size_t bytes = strtoull(argv[2], NULL, 10);
  const int count = (int)(bytes / sizeof(float));
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (buffers == NULL) buffers = SMPI_SHARED_MALLOC(2 * bytes);

  if (strcmp(argv[1], "alltoall") == 0) {
    MPI_Alltoall(buffers, count / ranks, MPI_FLOAT, buffers + bytes, count / ranks, MPI_FLOAT,
                 MPI_COMM_WORLD);
  } else {
    MPI_Op nothing;
    MPI_Op_create(reduce_nothing, 1, &nothing);
    /* With one buffer for both, SMPI spares each rank a copy of it. */
    MPI_Allreduce(buffers, buffers, count, MPI_FLOAT, nothing, MPI_COMM_WORLD);
    MPI_Op_free(&nothing);
  }

  if (++ranks_done == ranks) printf("%.9f\n", MPI_Wtime());
  MPI_Finalize();
  return 0;
}
