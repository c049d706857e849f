find_package(Boost REQUIRED CONFIG)
find_package(Eigen3 REQUIRED NO_MODULE)

# The readers are a library of their own, so that the fuzzer need not build the simulator.
plait_library(plait_measurements
  SOURCES hccl_test_log.cpp launch_lines.cpp measurements.cpp shell_words.cpp
  USES plait_text plait_topology)

plait_library(plait_calibrate
  SOURCES advice.cpp coverage.cpp explanations.cpp fit.cpp least_squares.cpp local_fit.cpp
    measurement_simulator.cpp mismatch.cpp profile_rows.cpp row_plan.cpp test_runs.cpp
    topology_writer.cpp
  USES plait_measurements plait_profile plait_service
  PRIVATE Boost::headers Eigen3::Eigen)
