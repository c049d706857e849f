plait_test(plait_planner_test SOURCES planner_test.cpp USES plait_trials LABELS quick)
