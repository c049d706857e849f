# A benchmark uses it too.
plait_library(plait_simulated_profile SOURCES simulated_profile.cpp USES plait_service)
target_include_directories(plait_simulated_profile PUBLIC ${PROJECT_SOURCE_DIR}/tests)

plait_test(diagnose_test
  SOURCES command_test.cpp findings_test.cpp
  USES plait_diagnose plait_simulated_profile)
target_compile_definitions(diagnose_test PRIVATE PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>")
add_dependencies(diagnose_test plait_cli)
