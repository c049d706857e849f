/* This folder presents Debian's Open MPI as the MPI_HOME that the vendor's Makefiles expect. They
 * are written for MPICH and link -lmpi alone, which leaves no room for Open MPI's old C++ bindings.
 */
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX
#endif
#include <openmpi/mpi.h>
