plait_test(plait_op_test SOURCES example_operator_test.cpp package_test.cpp USES plait_json plait_text)
target_compile_definitions(plait_op_test PRIVATE PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>")
add_dependencies(plait_op_test plait_cli)
