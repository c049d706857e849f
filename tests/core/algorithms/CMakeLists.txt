plait_library(plait_trials SOURCES trials.cpp USES plait_planner plait_sim plait_verify GTest::gtest)
target_include_directories(plait_trials PUBLIC ${PROJECT_SOURCE_DIR}/tests)

plait_test(plait_algorithms_test
  SOURCES closed_form_test.cpp matrix_test.cpp property_test.cpp realign_test.cpp striped_test.cpp
  USES plait_trials rapidcheck)
plait_test(plait_grid_test SOURCES grid_test.cpp USES plait_trials)
