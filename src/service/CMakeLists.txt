plait_library(plait_service
  SOURCES
    arguments.cpp budget.cpp check.cpp confidence.cpp critical_path.cpp groups.cpp
    host_resources.cpp memory.cpp placement.cpp plan.cpp predictor.cpp request.cpp result_rows.cpp sizes.cpp
    tracer.cpp tuner.cpp
  USES
    plait_json plait_planner plait_plugins plait_sim plait_synthesis plait_text plait_topology
    plait_trace plait_verify)
