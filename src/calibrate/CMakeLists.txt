find_package(Eigen3 REQUIRED NO_MODULE)

plait_library(plait_calibrate
  SOURCES fit.cpp least_squares.cpp measurements.cpp model.cpp topology_writer.cpp
  USES plait_api
  PRIVATE Eigen3::Eigen)
