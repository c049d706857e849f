find_package(Eigen3 REQUIRED NO_MODULE)

plait_library(plait_calibrate
  SOURCES fit.cpp least_squares.cpp measurement_simulator.cpp measurements.cpp topology_writer.cpp
  USES plait_service
  PRIVATE Eigen3::Eigen)
