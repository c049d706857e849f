plait_test(plait_planner_test
  SOURCES choice_test.cpp planner_test.cpp shared_wire_test.cpp USES plait_trials LABELS quick)
plait_test(plait_deployment_test SOURCES deployment_test.cpp USES plait_trials LABELS quick)
