plait_test(cli_parts_test
  SOURCES command_line_test.cpp progress_test.cpp sweep_test.cpp table_test.cpp trace_test.cpp
  USES plait_cli_base
  LABELS quick)

# These run the command itself, through run_plait.hpp.
plait_test(plait_cli_test
  SOURCES
    deployed_test.cpp
    order_test.cpp
    pictures_test.cpp
    platform_test.cpp
    predict_test.cpp
    topo_test.cpp
    tune_test.cpp
    usage_test.cpp
    variables_test.cpp
  USES plait_json plait_text)
target_compile_definitions(plait_cli_test PRIVATE PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>")
add_dependencies(plait_cli_test plait_cli time_platform)

# It has SimGrid load a platform file, and knows nothing of Plait.
add_executable(time_platform time_platform.cpp)
target_include_directories(time_platform SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR})
target_link_libraries(time_platform PRIVATE ${SIMGRID_LIBRARY})
target_compile_options(time_platform PRIVATE -O0)
set_target_properties(time_platform PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
target_compile_definitions(plait_cli_test PRIVATE PLAIT_TIME_PLATFORM="$<TARGET_FILE:time_platform>")
