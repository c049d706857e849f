# Users build these with their Makefiles, as the tests do. This target is for editors and lint.
find_package(MPI REQUIRED COMPONENTS C)
add_library(hccl_examples OBJECT EXCLUDE_FROM_ALL mpi/main.cpp quick_start/main.cpp scatter/main.cpp)
target_compile_definitions(hccl_examples PRIVATE OMPI_SKIP_MPICXX)
target_link_libraries(hccl_examples PRIVATE plait_cann_abi MPI::MPI_C)
set_target_properties(hccl_examples PROPERTIES UNITY_BUILD OFF)
