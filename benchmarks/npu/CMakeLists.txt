add_library(plait_idle_cann SHARED idle_cann.cpp)
target_link_libraries(plait_idle_cann PUBLIC plait_cann_abi)
set_target_properties(plait_idle_cann PROPERTIES OUTPUT_NAME hcomm LIBRARY_OUTPUT_DIRECTORY idle)
add_library(plait_idle_runtime SHARED ${PROJECT_BINARY_DIR}/src/backend_npu/empty.c)
set_target_properties(plait_idle_runtime PROPERTIES OUTPUT_NAME ascendcl LIBRARY_OUTPUT_DIRECTORY idle)

# Loaded first, these two take the place of the libraries that lie beside libhccl.so.
add_executable(plait_call_benchmark call_overhead.cpp)
target_link_libraries(plait_call_benchmark PRIVATE
  -Wl,--no-as-needed plait_idle_cann plait_idle_runtime hccl benchmark::benchmark)
target_link_options(plait_call_benchmark PRIVATE LINKER:--allow-shlib-undefined)
add_test(NAME repeated_calls_do_not_allocate COMMAND plait_call_benchmark --benchmark_min_time=0.001)
add_dependencies(benchmarks plait_call_benchmark)

add_executable(plait_sums_benchmark accurate_sums.cpp)
target_link_libraries(plait_sums_benchmark PRIVATE plait_bench_client)
add_dependencies(benchmarks plait_sums_benchmark)
