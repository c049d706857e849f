plait_test(plait_planner_test SOURCES planner_test.cpp USES plait_trials LABELS quick)
plait_test(plait_deployment_test SOURCES deployment_test.cpp USES plait_trials LABELS quick)
