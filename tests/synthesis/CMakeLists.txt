plait_test(plait_forest_test SOURCES forest_test.cpp table_test.cpp USES plait_synthesis plait_trials)

plait_test(plait_degraded_test SOURCES degraded_test.cpp USES plait_json plait_text)
target_compile_definitions(plait_degraded_test PRIVATE PLAIT_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(plait_degraded_test plait_cli plait-bench)
