plait_test(cli_parts_test
  SOURCES command_line_test.cpp sweep_test.cpp table_test.cpp trace_test.cpp
  USES plait_cli_base
  LABELS quick)

# These run the command itself, through run_plait.hpp.
plait_test(plait_cli_test
  SOURCES
    deployed_test.cpp
    pictures_test.cpp
    predict_test.cpp
    topo_test.cpp
    tune_test.cpp
    usage_test.cpp
    variables_test.cpp
  USES plait_json plait_text)
target_compile_definitions(plait_cli_test PRIVATE PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>")
add_dependencies(plait_cli_test plait_cli)
