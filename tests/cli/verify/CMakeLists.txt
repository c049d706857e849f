plait_test(plait_verify_command_test SOURCES verify_command_test.cpp USES plait_json plait_text)
target_compile_definitions(plait_verify_command_test PRIVATE
  PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>"
  FAULTY_PLUGIN="$<TARGET_FILE:faulty_plugin>")
add_dependencies(plait_verify_command_test plait_cli faulty_plugin)
