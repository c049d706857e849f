set(backend ${PROJECT_SOURCE_DIR}/src/backend_npu)

plait_test(plait_npu_test
  SOURCES abi_test.cpp arguments_test.cpp batches_test.cpp program_test.cpp settings_test.cpp
          ${backend}/batches.cpp ${backend}/kernel/kernel.cpp ${backend}/settings.cpp
  USES plait_hccl_arguments plait_program plait_text
  LABELS quick)

# It tests for a weak symbol, which the test defines.
set_source_files_properties(${backend}/kernel/kernel.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

plait_test(plait_dispatcher_test
  SOURCES dispatcher_test.cpp ${backend}/dispatcher.cpp ${backend}/status.cpp
  USES plait_hccl_arguments
  LABELS quick)

add_library(stress_plugin MODULE stress_plugin.cpp)
set_target_properties(stress_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(stress_plugin PRIVATE Plait::plugin)

# These run HCCL programs on the virtual CANN. The first needs no launcher, so that little has to
# be built for ThreadSanitizer.
plait_test(plait_hccl_threads_test
  SOURCES calls_test.cpp destroy_test.cpp USES plait_bench_client LABELS threads)
target_link_options(plait_hccl_threads_test PRIVATE LINKER:--export-dynamic-symbol=HcommAcquireComm)
plait_test(plait_hccl_test
  SOURCES matrix_test.cpp modes_test.cpp programs_test.cpp
  USES plait_bench_client plait_planner plait_sim)
add_dependencies(plait_hccl_test plait_cli plait-bench)
plait_test(plait_beside_vendor_test
  SOURCES batched_launch_test.cpp channels_test.cpp link_variables_test.cpp mixed_calls_test.cpp
    vendor_mode_test.cpp
  USES plait_bench_client)
target_compile_definitions(plait_beside_vendor_test PRIVATE
  STRESS_PLUGIN="$<TARGET_FILE:stress_plugin>")
add_dependencies(plait_beside_vendor_test plait_cli stress_plugin)
plait_test(plait_memory_and_sums_test
  SOURCES accurate_sum_test.cpp symmetric_memory_test.cpp USES plait_bench_client)
add_dependencies(plait_memory_and_sums_test plait_cli)

foreach(test plait_hccl_threads_test plait_hccl_test plait_beside_vendor_test
        plait_memory_and_sums_test)
  target_compile_definitions(${test} PRIVATE PLAIT_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
    PLAIT_TOOLKIT="${PROJECT_BINARY_DIR}/${PLAIT_CANN_DIR}")
  add_dependencies(${test} hccl plait_virtual_cann)
endforeach()

plait_test(plait_bench_test SOURCES bench_test.cpp USES plait_json plait_text)
target_compile_definitions(plait_bench_test PRIVATE PLAIT_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(plait_bench_test plait_cli plait-bench)
