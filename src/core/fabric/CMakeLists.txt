plait_library(plait_fabric
  SOURCES call.cpp fabric.cpp schedule.cpp slice.cpp
  USES plait_base)
