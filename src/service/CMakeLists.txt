plait_library(plait_service
  SOURCES
    check.cpp confidence.cpp critical_path.cpp groups.cpp memory.cpp plan.cpp predictor.cpp
    sizes.cpp tracer.cpp tuner.cpp
  USES plait_planner plait_plugins plait_sim plait_text plait_topology plait_trace plait_verify)
