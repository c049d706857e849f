plait_library(plait_trials SOURCES trials.cpp USES plait_planner plait_sim plait_verify GTest::gtest)
target_include_directories(plait_trials PUBLIC ${PROJECT_SOURCE_DIR}/tests)
