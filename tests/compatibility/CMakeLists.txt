plait_test(plait_compatibility_test SOURCES released_files_test.cpp USES plait_json plait_text)
target_compile_definitions(plait_compatibility_test PRIVATE
  PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>")
add_dependencies(plait_compatibility_test plait_cli)
