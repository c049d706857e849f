plait_library(plait_verify
  SOURCES lowering.cpp
  USES plait_fabric)
