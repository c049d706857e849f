plait_test(plait_sim_test
  SOURCES job_test.cpp kernels_test.cpp machine_test.cpp network_test.cpp solver_test.cpp
  USES plait_kernels plait_planner plait_sim ${CMAKE_DL_LIBS}
  LABELS quick)

plait_test(plait_sim_property_test
  SOURCES
    deferred_updates_test.cpp faults_test.cpp lockstep_test.cpp reference_test.cpp scenarios.cpp
    shortcuts_test.cpp
  USES plait_planner plait_sim)
