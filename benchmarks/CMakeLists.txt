find_package(benchmark REQUIRED)

# Benchmarks are built on request, by `cmake --build BUILD --target benchmarks`.
add_executable(plait_reduce_benchmark EXCLUDE_FROM_ALL reduce_benchmark.cpp)
target_link_libraries(plait_reduce_benchmark PRIVATE plait_kernels benchmark::benchmark_main)

add_executable(plait_diagnose_benchmark EXCLUDE_FROM_ALL diagnose_benchmark.cpp)
target_link_libraries(plait_diagnose_benchmark PRIVATE plait_diagnose plait_simulated_profile)

add_executable(plait_synthesise EXCLUDE_FROM_ALL synthesise.cpp)
target_link_libraries(plait_synthesise PRIVATE plait_service)

add_custom_target(benchmarks)
add_dependencies(benchmarks plait_cli plait_diagnose_benchmark plait_reduce_benchmark
  plait_synthesise)

add_subdirectory(npu)
