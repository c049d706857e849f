plait_test(model_formats_test
  SOURCES configuration_test.cpp flags_test.cpp shell_test.cpp
  USES plait_model
  LABELS quick)

plait_test(model_step_test
  SOURCES memory_test.cpp search_test.cpp timing_test.cpp traffic_test.cpp
  USES plait_model plait_replay
  LABELS quick)

plait_test(plan_command_test SOURCES plan_command_test.cpp USES plait_json plait_text)
target_compile_definitions(plan_command_test PRIVATE PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>")
add_dependencies(plan_command_test plait_cli)
