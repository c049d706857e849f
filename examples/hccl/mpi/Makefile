ifndef MPI_HOME
$(error MPI_HOME is not set: on the virtual CANN, it is $$ASCEND_HOME_PATH/mpi)
endif

PROGRAM := allreduce
LAUNCHER := "$$MPI_HOME/bin/mpirun" -n 8
MPI_FLAGS := -isystem "$$MPI_HOME/include" -L"$$MPI_HOME/lib" -lmpi
include ../example.mk
