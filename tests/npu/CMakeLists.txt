set(backend ${PROJECT_SOURCE_DIR}/src/backend_npu)

plait_test(plait_npu_test
  SOURCES abi_test.cpp arguments_test.cpp program_test.cpp settings_test.cpp
          ${backend}/kernel/kernel.cpp ${backend}/settings.cpp
  USES plait_hccl_arguments plait_program
  LABELS quick)

# These two run HCCL programs on the virtual CANN. The first needs no launcher, so that little has to
# be built for ThreadSanitizer.
plait_test(plait_hccl_threads_test
  SOURCES calls_test.cpp destroy_test.cpp USES plait_bench_client LABELS threads)
target_link_options(plait_hccl_threads_test PRIVATE LINKER:--export-dynamic-symbol=HcommAcquireComm)
plait_test(plait_hccl_test
  SOURCES matrix_test.cpp modes_test.cpp programs_test.cpp
  USES plait_bench_client plait_planner plait_sim)
add_dependencies(plait_hccl_test plait_cli plait-bench)

foreach(test plait_hccl_threads_test plait_hccl_test)
  target_compile_definitions(${test} PRIVATE PLAIT_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
    PLAIT_TOOLKIT="${PROJECT_BINARY_DIR}/${PLAIT_CANN_DIR}")
  add_dependencies(${test} hccl plait_virtual_cann)
endforeach()
