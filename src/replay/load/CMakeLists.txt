# All readers, behind one class.
plait_library(plait_workloads
  SOURCES job_placement.cpp workload_file.cpp
  USES plait_model plait_profile plait_traces)
