add_library(plait_test_kernel MODULE test_kernel.cpp)

# Each test is a threaded program with a simulator of its own.
plait_test(plait_cann_test
  SOURCES
    batch_test.cpp clock_test.cpp communicator_test.cpp diagnosis_test.cpp harness.cpp
    kernel_test.cpp primitives_test.cpp runtime_test.cpp
    capture_test.cpp compute_test.cpp timeout_test.cpp
  USES hccl hcomm ascendcl fmt::fmt Threads::Threads
  LABELS threads)
target_compile_definitions(plait_cann_test PRIVATE
  PLAIT_TEST_KERNEL="$<TARGET_FILE:plait_test_kernel>")
add_dependencies(plait_cann_test plait_test_kernel plait_virtual_cann)

find_package(MPI REQUIRED COMPONENTS C)
add_executable(rank_program rank_program.cpp)
target_compile_definitions(rank_program PRIVATE OMPI_SKIP_MPICXX HCOMM_WEAK_SYMBOL=)
target_link_libraries(rank_program PRIVATE hccl hcomm ascendcl MPI::MPI_C Threads::Threads)

plait_test(plait_run_test SOURCES run_test.cpp USES plait_json plait_text)
target_compile_definitions(plait_run_test PRIVATE PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>")
add_dependencies(plait_run_test plait_cli rank_program)
