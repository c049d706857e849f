set(backend ${PROJECT_SOURCE_DIR}/src/backend_npu)

plait_test(plait_npu_test
  SOURCES abi_test.cpp arguments_test.cpp program_test.cpp settings_test.cpp
          ${backend}/kernel/kernel.cpp ${backend}/settings.cpp
  USES plait_hccl_arguments plait_program
  LABELS quick)

if(NOT TARGET plait_simulator)
  return()
endif()

plait_test(plait_hccl_test
  SOURCES calls_test.cpp matrix_test.cpp modes_test.cpp programs_test.cpp
  USES plait_bench_client plait_planner plait_sim plait_cli_base)
target_compile_definitions(plait_hccl_test PRIVATE PLAIT_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(plait_hccl_test plait_cli plait-bench)
