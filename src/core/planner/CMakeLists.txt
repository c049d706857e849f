plait_library(plait_planner SOURCES planner.cpp USES plait_algorithms)
