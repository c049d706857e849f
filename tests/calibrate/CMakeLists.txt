plait_test(plait_calibrate_test
  SOURCES command_test.cpp fit_test.cpp launch_lines_test.cpp measurements_test.cpp safety_test.cpp
  USES plait_calibrate)
target_compile_definitions(plait_calibrate_test PRIVATE PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>")
add_dependencies(plait_calibrate_test plait_cli)
